#include "tools/instances/group_reply.h"

#include "base/clock.h"
#include "tools/rows.h"

#define LOOSE_ALIGNMENT (100 * NS_PER_MS)
enum { COMMAND_BYTES = 200 };

void reply_group_state(Json *json, const Instance *instance)
{
    GroupStatus group;
    group_status(instance, &group);
    json_int(json, "members", (int64_t)group.members);
    json_int(json, "running_members", (int64_t)group.running);
    if (group.left_memory)
        json_int(json, "members_on_disk_only", (int64_t)group.left_memory);
    if (group.align_on[0])
        json_string(json, "align_on", group.align_on);
    if (group.memory_limit)
        json_rounded(json, "memory_limit_mb", (double)group.memory_limit / MIB, 3);
    if (group.detail[0])
        json_string(json, "end_detail", group.detail);
    if (group.problem[0])
        json_string(json, "latest_problem", group.problem);
    if (instance->lacks_copy)
        json_string(json, "recording_problem", "not all of its members are on disk");
}

static const char *member_state(const MemberReport *member)
{
    if (member->plan.instance) {
        SourceStatus status;
        instance_status(member->plan.instance, &status);
        return status.state == STATE_WAITING ? "waiting" : "recording";
    }
    if (member->plan.trace)
        return "in_memory";
    return member->has_left ? "on_disk" : "missing";
}

/* A saved group does not tell how exactly its later processes were aligned to its first. */
static bool has_known_error(const Trace *trace, size_t index, const MemberReport *member)
{
    return index == member->first_process || trace->processes.items[index].origin != ORIGIN_TRACY;
}

static void write_process(Rows *rows, const Trace *trace, size_t index, const MemberReport *member)
{
    const Process *process = &trace->processes.items[index];
    const Alignment *alignment = &member->alignment;
    bool has_reference = alignment->reference != member->first_process;
    bool has_error = has_known_error(trace, index, member);
    char host[128];
    process_host(trace, process, host, sizeof host);
    rows_int(rows, (int64_t)index);
    rows_text(rows, trace_string(trace, process->program));
    rows_int(rows, process->pid ? (int64_t)process->pid : ABSENT);
    rows_text(rows, host[0] ? host : NULL);
    rows_text(rows, member_state(member));
    rows_text(rows, end_reason_name(process->end_reason));
    rows_int(rows, exit_number(process->exit, EXIT_WITH_CODE));
    rows_int(rows, exit_number(process->exit, EXIT_BY_SIGNAL));
    rows_text(rows, align_method_name(alignment->method));
    rows_int(rows, has_reference ? (int64_t)alignment->reference : ABSENT);
    rows_int(rows, alignment->offset);
    rows_int(rows, has_error ? alignment->error_ns : ABSENT);
    rows_text(rows, member->plan.path);
    rows_text(rows, member->problem);
    rows_int(rows, has_error ? alignment->group_error_ns : ABSENT);
    rows_text(rows, trace_string(trace, process->label));
    rows_excerpt(rows, trace_string(trace, process->command), COMMAND_BYTES);
    rows_int(rows, process->parent_pid ? (int64_t)process->parent_pid : ABSENT);
}

void reply_members(Call *call, const GroupReport *report)
{
    static const Column columns[] = {
        {"process_id", CELL_INTEGER, UNIT_ID},
        {"program", CELL_TEXT},
        {"pid", CELL_INTEGER, UNIT_ID},
        {"host", CELL_TEXT},
        {"state", CELL_TEXT},
        {"end_reason", CELL_TEXT},
        {"exit_code", CELL_INTEGER, UNIT_ID},
        {"signal", CELL_INTEGER, UNIT_ID},
        {"method", CELL_TEXT},
        {"aligned_to", CELL_INTEGER, UNIT_ID},
        {"offset_ns", CELL_INTEGER, UNIT_NS},
        {"error_ns", CELL_INTEGER, UNIT_NS},
        {"path", CELL_TEXT, UNIT_PATH},
        {"problem", CELL_TEXT},
        {"group_error_ns", CELL_INTEGER, UNIT_NS},
        {"label", CELL_TEXT},
        {"command", CELL_TEXT},
        {"parent_pid", CELL_INTEGER, UNIT_ID},
    };
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t i = 0; i < report->members.count && !rows.truncated; i++) {
        const MemberReport *member = &report->members.items[i];
        for (size_t k = 0; k < member->process_count; k++)
            if (rows_next(&rows))
                write_process(&rows, report->trace, member->first_process + k, member);
    }
    rows_end(&rows);
    size_t loose = 0;
    for (size_t i = 0; i < report->members.count; i++) {
        const MemberReport *member = &report->members.items[i];
        const Alignment *alignment = &member->alignment;
        loose +=
            member->plan.trace &&
            (alignment->method == ALIGN_NONE ||
             (alignment->method != ALIGN_MARKER && alignment->group_error_ns > LOOSE_ALIGNMENT) ||
             (alignment->method == ALIGN_WALL_CLOCK && alignment->error_ns > LOOSE_ALIGNMENT));
    }
    if (loose)
        json_printf(call->reply, "note",
                    "the clocks place %zu of the members only roughly. Group them again with "
                    "align_on: an event that they share, or start for separate runs",
                    loose);
}
