/* What tells the processes of a merged file apart: the lanes in the names of their things, and the
 * member lines from which read_members.c gives each its own things again. */
#include "base/text.h"
#include "tracy/file/anchor.h"
#include "tracy/file/write.h"

#include <inttypes.h>

enum { LONGEST_LABEL_IN_LANE = 40 };

static bool same_host(const Trace *trace, const Process *a, const Process *b)
{
    return strcmp(trace_name(trace, a->host), trace_name(trace, b->host)) == 0;
}

/* Sets writer->label to the lane without its end, such as "solver (4711 on node2, rank 3". */
static uint64_t begin_lane(Writer *writer, const Process *member)
{
    const Trace *trace = writer->trace;
    Buffer *out = &writer->label;
    char label[LONGEST_LABEL_IN_LANE + 1];
    text_copy(label, sizeof label, member->label ? trace_name(trace, member->label) : "");
    buffer_truncate(out, 0);
    buffer_printf(out, "%s (%" PRIu64, trace_name(trace, member->program), member->pid);
    if (writer->spans_hosts && member->host)
        buffer_printf(out, " on %s", trace_name(trace, member->host));
    if (*label)
        buffer_printf(out, ", %s", label);
    need(writer, !out->failed);
    /* The first LANE_END in a name must be the lane's own. */
    for (char *end = out->data; (end = strstr(end, LANE_END));)
        end[1] = ';';
    return hash_bytes(out->data, out->size);
}

void plan_labels(Writer *writer)
{
    const Trace *trace = writer->trace;
    for (size_t i = 1; i < trace->processes.count; i++)
        writer->spans_hosts |=
            !same_host(trace, trace->processes.items, &trace->processes.items[i]);
    for (size_t i = 0; i < trace->processes.count; i++) {
        uint64_t key = begin_lane(writer, &trace->processes.items[i]);
        uint64_t *count = map_slot(writer->scratch, &writer->namesakes, key);
        need(writer, count != NULL);
        ++*count;
    }
}

Text writer_labelled(Writer *writer, uint32_t process, const char *text)
{
    if (!writer->is_group)
        return plain_text(text);
    uint64_t key = begin_lane(writer, &writer->trace->processes.items[process]);
    if (*map_find(&writer->namesakes, key) > 1)
        buffer_printf(&writer->label, ", process %u", process);
    buffer_printf(&writer->label, LANE_END "%s", text);
    need(writer, !writer->label.failed);
    return (Text){writer->label.data, writer->label.size};
}

/* Its default frames, of which the file has only those after the start-up. */
static void add_frames(Writer *writer, Buffer *out, const FrameSet *set)
{
    const Trace *trace = writer->trace;
    const Table *marks = trace_table(trace, set->frames);
    Rows rows = rows_in_range(writer, marks);
    while (rows.first < rows.end && frame_is_startup(trace, set, rows.first))
        rows.first++;
    buffer_printf(out, " frames=%" PRIu64, rows.end - rows.first);
    if (set == main_frame_set(trace))
        buffer_add_text(out, " main_frames=1");
    if (marks->first > 0 || (rows.first > 0 && !frame_is_startup(trace, set, rows.first - 1)))
        buffer_printf(out, " first_frame=%" PRId64, frame_number(trace, set, rows.first));
    else
        for (uint64_t row = 0; row < rows.first; row++)
            buffer_printf(out, " startup_mark=%" PRId64,
                          table_get(marks, row, FRAME_TS) + writer->report.time_shift);
}

/* A member takes the one before it as its pattern, so the long host_info is seldom repeated. */
static void add_header_fields(Writer *writer, Buffer *out, uint32_t index, const Process *member)
{
    const Trace *trace = writer->trace;
    anchor_add_text(out, "program", trace_string(trace, member->program));
    anchor_add_text(out, "capture_name", trace_string(trace, member->capture_name));
    const char *host_info = trace_name(trace, member->host_info);
    if (index &&
        strcmp(host_info, trace_name(trace, trace->processes.items[index - 1].host_info)) != 0)
        anchor_add_text(out, "host_info", host_info);
    buffer_printf(
        out, " pid=%" PRId64 " capture_time=%" PRId64 " last_ns=%" PRId64 " resolution=%" PRId64,
        (int64_t)member->pid, (int64_t)member->capture_time, member->last_time, member->resolution);
    if (member->sampling_period)
        buffer_printf(out, " sampling_period=%" PRId64, member->sampling_period);
    if (member->on_demand)
        buffer_printf(out, " on_demand=1 frame_offset=%" PRId64, (int64_t)member->frame_offset);
    if (!member->tracy_version && !member->protocol)
        buffer_add_text(out, " imported=1");
}

static int64_t within_file(const Writer *writer, int64_t ts)
{
    const Process *file = &writer->process;
    ts += writer->report.time_shift;
    return ts < file->first_time ? file->first_time : ts > file->last_time ? file->last_time : ts;
}

/* The file has the slices of one process, which show its whole host. */
static const Process *cpu_watcher(const Trace *trace)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        if (table_count(trace_process_table(trace, i, TABLE_CPU_SLICES)))
            return &trace->processes.items[i];
    return NULL;
}

Buffer *format_members(Writer *writer)
{
    const Trace *trace = writer->trace;
    const Process *watcher = cpu_watcher(trace);
    Buffer *lines = writer_zeroed(writer, trace->processes.count, sizeof *lines);
    for (uint32_t i = 0; i < trace->processes.count; i++) {
        Process member = trace->processes.items[i];
        move_anchor(&member, -writer->report.time_shift - member.clock_offset);
        /* Only the first aligns the file in a group, so the others can keep their own start. */
        member.capture_time = i ? trace->processes.items[i].capture_time : member.capture_time;
        member.first_time = within_file(writer, member.first_time);
        member.last_time = within_file(writer, member.last_time);
        Buffer *out = &lines[i];
        out->budget = writer->scratch;
        buffer_add_text(out, MEMBER_PREFIX);
        anchor_add_text(out, "lane", writer_labelled(writer, i, "").text);
        add_header_fields(writer, out, i, &member);
        anchor_add_process(out, trace, &member);
        if (watcher && table_count(trace_process_table(trace, i, TABLE_CPU_SLICES)) &&
            same_host(trace, watcher, &member))
            buffer_add_text(out, " sees_cpus=1");
    }
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        if (!set->name && set->continuous)
            add_frames(writer, &lines[set->process], set);
    }
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        if (writer->tids[i] != thread->tid)
            buffer_printf(&lines[thread->process], " tid=%" PRIu64 ":%" PRIu64, writer->tids[i],
                          thread->tid);
    }
    for (size_t i = 0; i < trace->processes.count; i++)
        need(writer, !lines[i].failed);
    return lines;
}
