#include "tools/compare/sides.h"

#include "group/group.h"
#include "tools/call_scope.h"

typedef enum { MEMBERS_AUTO, MEMBERS_RUNS, MEMBERS_TOGETHER } Members;

static bool is_one_program(const Trace *trace, const GroupReport *report)
{
    const char *program = NULL;
    for (size_t i = 0; i < report->members.count; i++) {
        const MemberReport *member = &report->members.items[i];
        if (!member->process_count)
            continue;
        const char *own = trace_name(trace, trace->processes.items[member->first_process].program);
        if (program && strcmp(program, own) != 0)
            return false;
        program = own;
    }
    return true;
}

/* By the processes' own clocks, since a group may have been aligned at its members' starts. */
static bool ran_all_at_once(const Trace *trace)
{
    int64_t last_start = INT64_MIN, first_end = INT64_MAX;
    for (size_t i = 0; i < trace->processes.count; i++) {
        const Process *process = &trace->processes.items[i];
        if (!process->anchor.wall_ns)
            return false;
        int64_t zero = process->anchor.wall_ns - process->clock_offset;
        last_start =
            zero + process->first_time > last_start ? zero + process->first_time : last_start;
        first_end = zero + process->last_time < first_end ? zero + process->last_time : first_end;
    }
    return last_start < first_end;
}

static bool number_runs(Call *call, const GroupReport *report, ComparedSide *side)
{
    const Trace *trace = side->scope.trace;
    /* A collection that is still gaining members is one run. */
    if (report->trace->processes.count != trace->processes.count)
        return true;
    if (arg_choice(call, "members") == MEMBERS_AUTO &&
        (!is_one_program(trace, report) || ran_all_at_once(trace)))
        return true;
    size_t *runs = mem_zeroed(call->budget, trace->processes.count, sizeof *runs);
    for (size_t i = 0; runs && i < report->members.count; i++)
        for (size_t j = 0; j < report->members.items[i].process_count; j++)
            runs[report->members.items[i].first_process + j] = i;
    side->run_of_process = runs;
    return runs || call_out_of_memory(call);
}

static bool find_runs(Call *call, const Instance *instance, ComparedSide *side)
{
    side->run_of_process = NULL;
    if (!instance_has(instance, SOURCE_HAS_MEMBERS) ||
        arg_choice(call, "members") == MEMBERS_TOGETHER)
        return true;
    GroupReport report = {0};
    bool done = group_report(instance, call->budget, &report, call->error) &&
                number_runs(call, &report, side);
    group_report_release(&report);
    return done;
}

bool call_new_side(Call *call, ComparedSide *side)
{
    return call_scope(call, call->trace, &side->scope) && find_runs(call, call->instance, side);
}

bool call_base_scope(Call *call, const Trace *trace, Scope *scope)
{
    Call base = *call;
    base.args = cJSON_Duplicate(call->args, true);
    cJSON *process = cJSON_DetachItemFromObjectCaseSensitive(base.args, "base_process_id");
    if (process)
        cJSON_DeleteItemFromObjectCaseSensitive(base.args, "process_id");
    bool is_ready =
        base.args && (!process || cJSON_AddItemToObject(base.args, "process_id", process));
    if (!is_ready)
        cJSON_Delete(process);
    bool done = (is_ready || call_out_of_memory(call)) && call_scope(&base, trace, scope);
    cJSON_Delete(base.args);
    if (!done)
        return false;
    bool has_from = arg_given(call, "base_from_ns"), has_to = arg_given(call, "base_to_ns");
    scope->filter.range = (TimeRange){has_from ? arg_integer(call, "base_from_ns") : INT64_MIN,
                                      has_to ? arg_integer(call, "base_to_ns") : INT64_MAX};
    return scope->filter.range.from < scope->filter.range.to ||
           fail(call->error, ERROR_INVALID_ARGUMENT, "base_from_ns must be less than base_to_ns");
}

bool call_has_base(const Call *call)
{
    return arg_given(call, "base_instance_id") || arg_given(call, "base_process_id") ||
           arg_given(call, "base_from_ns") || arg_given(call, "base_to_ns");
}

bool call_base_side(Call *call, ComparedSide *side)
{
    const char *id = arg_string(call, "base_instance_id");
    if (!call_has_base(call))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "there is nothing to compare with: give base_instance_id, base_paths or "
                    "base_project, or "
                    "for another part "
                    "of the same instance base_process_id or base_from_ns and base_to_ns");
    const Instance *instance = id ? call_hold_instance(call, id) : call->instance;
    const Trace *trace = !instance ? NULL : id ? call_hold_snapshot(call, instance) : call->trace;
    return trace && call_base_scope(call, trace, &side->scope) && find_runs(call, instance, side);
}
