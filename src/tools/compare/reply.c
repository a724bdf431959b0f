#include "tools/compare/reply.h"

#include "tools/rows.h"

#include <math.h>

enum { FUNCTION_BYTES = 100, NAME_BYTES = 200, OTHER_ROWS = 10 };

static const char *const verdict_names[] = {"slower",    "faster",     "added",    "removed",
                                            "uncertain", "negligible", "unchanged"};
static const char *const why_names[] = {NULL,         "cpu",   "blocked", "machine",
                                        "core_speed", "noise", "one_run", "moved"};

static const char *verdict_name(Subject subject, Verdict verdict)
{
    if (subject == SUBJECT_MEMORY && verdict <= VERDICT_FASTER)
        return verdict == VERDICT_SLOWER ? "larger" : "smaller";
    return verdict_names[verdict];
}

static bool is_judged(const Comparison *comparison, Subject subject)
{
    return comparison->subjects[subject].is_on[BASE_SIDE] &&
           comparison->subjects[subject].is_on[NEW_SIDE];
}

static void write_whole(Rows *rows, double value)
{
    rows_int(rows, fabs(value) < 0x1p63 ? llround(value) : ABSENT);
}

/* clang-format off */
#define VERDICT_COLUMNS \
    {"verdict", CELL_TEXT}, \
    {"measure", CELL_TEXT}, \
    {"change_percent", CELL_REAL, UNIT_PERCENT}, \
    {"low_percent", CELL_REAL, UNIT_PERCENT}, \
    {"high_percent", CELL_REAL, UNIT_PERCENT}, \
    {"impact_percent", CELL_REAL, UNIT_PERCENT}
/* clang-format on */

static void write_verdict(Rows *rows, const ItemChange *row)
{
    const Change *change = &row->change;
    rows_text(rows, verdict_name(row->item->subject, change->verdict));
    rows_text(rows, measure_name(change->measure));
    const double fractions[] = {difference_change(&change->difference),
                                difference_low(&change->difference),
                                difference_high(&change->difference), row->impact_share};
    for (size_t i = 0; i < COUNT_OF(fractions); i++)
        rows_rounded(rows, isfinite(fractions[i]) ? 100 * fractions[i] : NAN, 1);
}

/* The time of the call that the measure is about, and else of the mean call. */
static double per_call(const ItemChange *row, Side side)
{
    const Difference *difference = &row->change.difference;
    if (row->item->subject == SUBJECT_FUNCTIONS)
        return NAN;
    if (row->change.measure >= MEASURE_CALLS)
        return row->sides[side].total_ns / row->sides[side].count;
    return side == BASE_SIDE ? difference->base : difference->later;
}

static void write_main_table(Call *call, const Comparison *comparison, Subject subject,
                             bool by_text)
{
    static const Column columns[] = {
        {"name", CELL_TEXT},
        VERDICT_COLUMNS,
        {"base_per_call_ns", CELL_INTEGER, UNIT_NS},
        {"new_per_call_ns", CELL_INTEGER, UNIT_NS},
        {"base_count", CELL_INTEGER},
        {"new_count", CELL_INTEGER},
        {"base_self_ns", CELL_INTEGER, UNIT_NS},
        {"new_self_ns", CELL_INTEGER, UNIT_NS},
        {"self_change_ns", CELL_INTEGER, UNIT_NS},
        {"function", CELL_TEXT},
        {"why", CELL_TEXT},
        {"text", CELL_TEXT},
    };
    Rows rows = rows_begin(call, columns, COUNT_OF(columns) - !by_text);
    for (size_t i = 0; i < comparison->changes.count && !rows.truncated; i++) {
        const ItemChange *row = &comparison->changes.items[i];
        if (row->item->subject != subject || !rows_next(&rows))
            continue;
        const SideTotals *base = &row->sides[BASE_SIDE], *later = &row->sides[NEW_SIDE];
        rows_text(&rows, row->item->name);
        write_verdict(&rows, row);
        const double figures[] = {per_call(row, BASE_SIDE),
                                  per_call(row, NEW_SIDE),
                                  base->count,
                                  later->count,
                                  base->total_ns,
                                  later->total_ns,
                                  round(later->total_ns) - round(base->total_ns)};
        for (size_t j = 0; j < COUNT_OF(figures); j++)
            write_whole(&rows, figures[j]);
        rows_excerpt(&rows, row->item->function, FUNCTION_BYTES);
        rows_text(&rows, why_names[row->change.why]);
        if (by_text)
            rows_excerpt(&rows, row->item->text, NAME_BYTES);
    }
    rows_end(&rows);
}

/* Frames and pools are few, so all are shown. Of GPU zones and functions, only those of note. */
static bool is_other_row(const ItemChange *row, Subject main_subject)
{
    Subject subject = row->item->subject;
    if (subject == main_subject)
        return false;
    return subject >= SUBJECT_FRAMES || row->change.verdict <= VERDICT_FASTER ||
           (row->change.verdict <= VERDICT_UNCERTAIN && fabs(row->impact_share) >= LEAST_IMPACT);
}

static void write_other_values(Rows *rows, const Comparison *comparison, const ItemChange *row)
{
    Measure measure = row->change.measure;
    const char *unit = measure == MEASURE_PEAK || measure == MEASURE_GROWTH         ? "bytes"
                       : measure == MEASURE_CALLS || measure == MEASURE_ALLOCATIONS ? "count"
                                                                                    : "ns";
    const Matching *matching = &comparison->matching;
    bool by_frame = measure == MEASURE_ALLOCATIONS && matching->work_is_frames;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const SideTotals *totals = &row->sides[side];
        double value =
            side == BASE_SIDE ? row->change.difference.base : row->change.difference.later;
        if (measure == MEASURE_SAMPLES)
            value = totals->total_ns;
        else if (measure == MEASURE_CALLS || measure == MEASURE_ALLOCATIONS)
            value = totals->count;
        double frames = 0;
        for (size_t run = 0; by_frame && run < matching->sides[side].count; run++)
            frames += matching->sides[side].items[run].frames / (double)matching->sides[side].count;
        rows_rounded(rows, by_frame ? value / frames : value, by_frame ? 2 : 0);
    }
    rows_text(rows, by_frame ? "per frame" : unit);
}

static void write_other_table(Call *call, const Comparison *comparison, Subject main_subject)
{
    static const Column columns[] = {
        {"subject", CELL_TEXT}, {"name", CELL_TEXT}, VERDICT_COLUMNS,    {"base", CELL_REAL},
        {"new", CELL_REAL},     {"unit", CELL_TEXT}, {"why", CELL_TEXT},
    };
    size_t first = 0, count = comparison->changes.count;
    while (first < count && !is_other_row(&comparison->changes.items[first], main_subject))
        first++;
    if (first == count)
        return;
    json_object(call->reply, "others");
    uint64_t limit = (uint64_t)arg_integer(call, "limit");
    Rows rows =
        rows_begin_fixed(call, columns, COUNT_OF(columns), limit > OTHER_ROWS ? limit : OTHER_ROWS);
    for (size_t i = first; i < count && !rows.truncated; i++) {
        const ItemChange *row = &comparison->changes.items[i];
        if (!is_other_row(row, main_subject) || !rows_next(&rows))
            continue;
        rows_text(&rows, subject_name(row->item->subject));
        rows_excerpt(&rows, row->item->name, NAME_BYTES);
        write_verdict(&rows, row);
        write_other_values(&rows, comparison, row);
        rows_text(&rows, why_names[row->change.why]);
    }
    rows_end(&rows);
    json_end_object(call->reply);
}

static void write_verdicts(Call *call, const Comparison *comparison)
{
    size_t slower = 0, faster = 0;
    const SubjectTotals *leading = NULL;
    for (Subject subject = SUBJECT_COUNT; subject-- > 0;) {
        slower += comparison->subjects[subject].verdicts[VERDICT_SLOWER];
        faster += comparison->subjects[subject].verdicts[VERDICT_FASTER];
        leading = is_judged(comparison, subject) ? &comparison->subjects[subject] : leading;
    }
    /* Any two programs have a main frame set and a default pool, so the first subject decides. */
    bool has_common = leading && leading->matched;
    Json *json = call->reply;
    json_string(json, "verdict",
                !has_common ? "nothing_in_common"
                : slower    ? "regression"
                : faster    ? "improvement"
                            : "no_change");
    json_bool(json, "regressed", has_common && slower);
    json_number(json, "threshold_percent", arg_number(call, "threshold_percent"));
    json_string(json, "clock", comparison->clock == CPU_CLOCK ? "cpu" : "wall");
    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        if (subject != SUBJECT_ZONES && !is_judged(comparison, subject))
            continue;
        json_object(json, subject_name(subject));
        for (Verdict i = 0; i < VERDICT_COUNT; i++)
            if (subject == SUBJECT_ZONES || comparison->subjects[subject].verdicts[i])
                json_int(json, verdict_name(subject, i),
                         (int64_t)comparison->subjects[subject].verdicts[i]);
        json_end_object(json);
    }
}

static void write_side(Json *json, const char *key, const Comparison *comparison, Side side)
{
    const RunSummaries *runs = &comparison->matching.sides[side];
    double lost = 0, known = 0;
    for (size_t i = 0; i < runs->count; i++) {
        double share = run_lost_share(&runs->items[i]);
        lost += isnan(share) ? 0 : share;
        known += !isnan(share);
    }
    json_object(json, key);
    json_int(json, "runs", (int64_t)runs->count);
    json_int(json, "disturbed_runs", (int64_t)runs_count_disturbed(runs));
    json_rounded(json, "preempted_percent", 100 * lost / known, 1);
    json_end_object(json);
}

static void explain_doubts(Buffer *note, const Comparison *comparison)
{
    bool has[COUNT_OF(why_names)] = {false};
    for (size_t i = 0; i < comparison->changes.count; i++)
        has[comparison->changes.items[i].change.why] = true;
    const RunSummaries *base = &comparison->matching.sides[BASE_SIDE];
    const RunSummaries *later = &comparison->matching.sides[NEW_SIDE];
    if (comparison->clock == WALL_CLOCK &&
        (has[WHY_MACHINE] || runs_count_disturbed(base) || runs_count_disturbed(later))) {
        buffer_add_text(note, " Threads may have waited for a CPU, which can hide or mimic a "
                              "change in long calls and rare stalls.");
        buffer_add_text(note,
                        runs_all_have_switches(base) && runs_all_have_switches(later)
                            ? " clock=cpu takes that time out."
                            : " Record both sides with context switches (as root or administrator, "
                              "without TRACY_NO_SYS_TRACE), or on a quieter machine.");
    } else if (has[WHY_MACHINE]) {
        buffer_add_text(note,
                        " Threads waited for a CPU, which lengthens frames and waits for other "
                        "threads. To judge those, record on a quieter machine.");
    }
    if (has[WHY_CORE_SPEED])
        buffer_add_text(note, " A busy machine shares cores and caches, and some code may only "
                              "have run slower for that.");
    if (has[WHY_MACHINE] || has[WHY_CORE_SPEED] || has[WHY_ONE_RUN] || has[WHY_NOISE])
        buffer_add_text(note, " More runs on each side may settle what is uncertain.");
}

static bool write_note(Call *call, const Comparison *comparison)
{
    Buffer note = {.budget = call->budget};
    explain_doubts(&note, comparison);
    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const bool *is_on = comparison->subjects[subject].is_on;
        if (is_on[BASE_SIDE] != is_on[NEW_SIDE])
            buffer_printf(&note, " Not compared, since only the %s side has any: %s.",
                          is_on[BASE_SIDE] ? "base" : "new", subject_name(subject));
    }
    if (note.size)
        json_string(call->reply, "note", note.data + 1);
    return !note.failed || call_out_of_memory(call);
}

bool reply_comparison(Call *call, const Comparison *comparison, bool by_text)
{
    Subject main_subject = SUBJECT_ZONES;
    for (Subject subject = SUBJECT_FUNCTIONS + 1; subject-- > 0;)
        main_subject = is_judged(comparison, subject) ? subject : main_subject;
    Json *json = call->reply;
    write_verdicts(call, comparison);
    write_side(json, "base", comparison, BASE_SIDE);
    write_side(json, "new", comparison, NEW_SIDE);
    if (!write_note(call, comparison))
        return false;
    const double *total_ns = comparison->subjects[main_subject].total_ns;
    json_int(json, "base_self_ns", llround(total_ns[BASE_SIDE]));
    json_int(json, "new_self_ns", llround(total_ns[NEW_SIDE]));
    json_rounded(json, "work_ratio", comparison->matching.work_ratio, 3);
    json_string(json, "work_unit", comparison->matching.work_is_frames ? "frames" : "calls");
    write_other_table(call, comparison, main_subject);
    json_string(json, "subject", subject_name(main_subject));
    write_main_table(call, comparison, main_subject, by_text);
    return true;
}
