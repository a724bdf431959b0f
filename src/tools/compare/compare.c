#include "analysis/compare/compare.h"
#include "tools/call_scope.h"
#include "tools/rows.h"

#include <math.h>

enum { FUNCTION_BYTES = 100 };

static const Column columns[] = {
    {"name", CELL_TEXT},
    {"verdict", CELL_TEXT},
    {"measure", CELL_TEXT},
    {"change_percent", CELL_REAL, UNIT_PERCENT},
    {"low_percent", CELL_REAL, UNIT_PERCENT},
    {"high_percent", CELL_REAL, UNIT_PERCENT},
    {"impact_percent", CELL_REAL, UNIT_PERCENT},
    {"base_per_call_ns", CELL_INTEGER, UNIT_NS},
    {"new_per_call_ns", CELL_INTEGER, UNIT_NS},
    {"base_count", CELL_INTEGER},
    {"new_count", CELL_INTEGER},
    {"base_self_ns", CELL_INTEGER, UNIT_NS},
    {"new_self_ns", CELL_INTEGER, UNIT_NS},
    {"self_change_ns", CELL_INTEGER, UNIT_NS},
    {"function", CELL_TEXT},
};

static void write_per_call(Rows *rows, const CallTimes *times, Measure measure)
{
    double ns = measure == MEASURE_MEDIAN ? times->median : times->mean;
    rows_int(rows, times->count ? llround(ns) : ABSENT);
}

static void write_zone(Rows *rows, const Comparison *comparison, const ZoneChange *zone)
{
    const Change *change = &zone->change;
    rows_text(rows, zone->name);
    rows_text(rows, verdict_name(zone->verdict));
    rows_text(rows, measure_name(change->measure));
    const double fractions[] = {change->change, change->low, change->high,
                                change->impact_ns / comparison->reference_ns};
    for (size_t i = 0; i < COUNT_OF(fractions); i++)
        rows_rounded(rows, 100 * fractions[i], 1);
    write_per_call(rows, zone->base, change->measure);
    write_per_call(rows, zone->later, change->measure);
    rows_int(rows, zone->base->count);
    rows_int(rows, zone->later->count);
    rows_int(rows, zone->base->self_ns);
    rows_int(rows, zone->later->self_ns);
    rows_int(rows, zone->later->self_ns - zone->base->self_ns);
    rows_excerpt(rows, zone->function, FUNCTION_BYTES);
}

static void write_summary(Call *call, const Comparison *comparison)
{
    Json *json = call->reply;
    const size_t *verdicts = comparison->verdicts;
    const char *verdict = verdicts[VERDICT_FASTER] ? "improvement" : "no_change";
    if (verdicts[VERDICT_SLOWER] || !comparison->matched)
        verdict = comparison->matched ? "regression" : "nothing_in_common";
    json_string(json, "verdict", verdict);
    json_bool(json, "regressed", verdicts[VERDICT_SLOWER] > 0);
    json_number(json, "threshold_percent", arg_number(call, "threshold_percent"));
    json_object(json, "zones");
    for (Verdict i = 0; i < VERDICT_COUNT; i++)
        json_int(json, verdict_name(i), (int64_t)verdicts[i]);
    json_end_object(json);
    json_int(json, "base_self_ns", comparison->base_self_ns);
    json_int(json, "new_self_ns", comparison->new_self_ns);
    json_rounded(json, "work_ratio", comparison->work_ratio, 3);
    json_string(json, "work_unit", comparison->work_is_frames ? "frames" : "calls");
}

static bool base_scope(Call *call, Scope *scope)
{
    const char *id = arg_string(call, "base_instance_id");
    bool has_from = arg_given(call, "base_from_ns"), has_to = arg_given(call, "base_to_ns");
    if (!id && !has_from && !has_to)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "there is nothing to compare with: give base_instance_id, or base_from_ns and "
                    "base_to_ns for another time range of the same instance");
    const Trace *trace = id ? call_hold_trace(call, id) : call->trace;
    if (!trace || !call_scope(call, trace, scope))
        return false;
    scope->filter.range = (TimeRange){has_from ? arg_integer(call, "base_from_ns") : INT64_MIN,
                                      has_to ? arg_integer(call, "base_to_ns") : INT64_MAX};
    return scope->filter.range.from < scope->filter.range.to ||
           fail(call->error, ERROR_INVALID_ARGUMENT, "base_from_ns must be less than base_to_ns");
}

/* Else a gate would pass on a capture that recorded nothing. */
static bool check_both_have_zones(Call *call, const Comparison *comparison)
{
    bool in_base = false, in_new = false;
    for (size_t i = 0; i < comparison->zones.count; i++) {
        in_base |= comparison->zones.items[i].base->count > 0;
        in_new |= comparison->zones.items[i].later->count > 0;
    }
    return (in_base && in_new) ||
           fail(call->error, ERROR_INVALID_ARGUMENT,
                "the %s side has no finished zone to compare: check its capture and filters",
                in_base ? "new" : "base");
}

static bool run(Call *call)
{
    Scope base, later;
    Comparison comparison;
    if (!base_scope(call, &base) || !call_scope(call, call->trace, &later) ||
        !compare_scopes(&base, &later, arg_number(call, "threshold_percent") / 100, &comparison) ||
        !check_both_have_zones(call, &comparison))
        return false;
    write_summary(call, &comparison);
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t i = 0; i < comparison.zones.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_zone(&rows, &comparison, &comparison.zones.items[i]);
    rows_end(&rows);
    return true;
}

const Tool compare_tool = {
    .name = "compare",
    .title = "Compare two runs",
    .description =
        "What regressed or improved in instance_id against a base: another instance, or another "
        "time range. Zones match by name and function, and are judged on self time per call and "
        "on their number of calls. A zone is slower or faster only if the change is above the "
        "threshold, clear of noise (low_percent to high_percent) and at least 1% of the busiest "
        "thread's time (impact_percent).",
    .flags = TOOL_READS_TRACE | TOOL_CAN_BE_TASK,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"base_instance_id", ARG_STRING,
             .help = "The earlier run; by default the same instance"},
            {"base_from_ns", ARG_INTEGER, .help = "Like from_ns, for the base"},
            {"base_to_ns", ARG_INTEGER, .help = "Like to_ns, for the base"},
            {"threshold_percent", ARG_NUMBER, "The least change in a zone that counts",
             .fallback = "10", .max = 1e6},
            ARGS_FILTER,
            ARGS_PAGE,
            ARG_ASYNC("false"),
            {0},
        },
    .run = run,
};
