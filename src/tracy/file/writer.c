#include "tracy/file/writer.h"

#include "base/clock.h"
#include "base/file.h"
#include "tracy/file/write.h"

#include <inttypes.h>

#define X(constant, name, is_loss, meaning) {name, is_loss, meaning},
const ChangeInfo save_changes[CHANGE_COUNT] = {SAVE_CHANGES(X)};
#undef X

/* Only the first 16 million strings can be named in 24 bits, so bulk text is rehearsed late. Some
 * sections go later still, as they depend on what the others have found. */
static const struct {
    void (*write)(Writer *writer);
    int round;
} file_sections[] = {
    {write_header, 3},    {write_topology},   {write_crash},
    {write_frames},       {write_sections},   {write_strings},
    {write_sites},        {write_locks},      {write_messages, 2},
    {write_extras, 1},    {write_threads, 3}, {write_gpu},
    {write_plots},        {write_memory},     {write_callstacks},
    {write_app_info},     {write_images},     {write_switches},
    {write_cpus},         {write_symbols},    {write_hardware_samples},
    {write_source_files},
};
enum { ROUNDS = 4 };

static uint32_t default_version(const Trace *trace)
{
    uint32_t newest = TRACYFILE_OLDEST_WRITTEN;
    bool has_gpu_notes = trace_count(trace, TABLE_GPU_NOTES) > 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        uint32_t version = trace->processes.items[i].tracy_version;
        /* An imported trace has no version of its own, and must not lose its sections, or the
         * arguments of its GPU work. */
        if (!version &&
            (table_count(trace_process_table(trace, i, TABLE_SECTIONS)) || has_gpu_notes))
            version = TRACYFILE_NEWEST;
        newest = version > newest ? version : newest;
    }
    return newest < TRACYFILE_NEWEST ? newest : TRACYFILE_NEWEST;
}

/* Fits the times into the format's. Returns the saved part of the trace's extent. */
static TimeRange plan_times(Writer *writer)
{
    TimeRange *range = &writer->options.range, extent = trace_extent(writer->trace);
    if (range->from > extent.from)
        extent.from = range->from < extent.to ? range->from : extent.to;
    if (range->to < extent.to)
        extent.to = range->to > extent.from ? range->to : extent.from;
    if (extent.from < 0 || extent.to > LATEST_TIME) {
        writer->report.time_shift = -extent.from;
        count_change(writer, CHANGE_TIMES_SHIFTED, (uint64_t)llabs(extent.from));
    }
    if (extent.to - extent.from > LATEST_TIME) {
        count_change(writer, CHANGE_TIME_CUT, (uint64_t)(extent.to - extent.from - LATEST_TIME));
        range->to = extent.to = extent.from + LATEST_TIME;
    }
    return extent;
}

void move_anchor(Process *process, int64_t ns)
{
    ClockAnchor *anchor = &process->anchor;
    double ticks = process->timer_mul > 0 ? (double)ns / process->timer_mul : 0;
    if (ns && (process->timer_mul <= 0 || ticks < -0x1p62 || ticks > 0x1p62))
        anchor->has_ticks = false;
    else
        anchor->ticks += (int64_t)ticks;
    anchor->wall_ns += anchor->wall_ns ? ns : 0;
    process->capture_time += process->capture_time ? (uint64_t)(ns / NS_PER_S) : 0;
}

/* A group's file tells of its worst ending. */
static int gravity(const Process *process)
{
    if (process->end_reason == END_EXITED)
        return process->exit.number != 0;
    return process->end_reason == END_CRASHED ? 3 : 2;
}

static void plan_process(Writer *writer, TimeRange extent)
{
    const Trace *trace = writer->trace;
    Process *process = &writer->process;
    if (trace->processes.count > 0)
        *process = trace->processes.items[0];
    for (size_t i = 1; i < trace->processes.count; i++) {
        const Process *member = &trace->processes.items[i];
        if (gravity(member) > gravity(process)) {
            process->end_reason = member->end_reason;
            process->exit = member->exit;
        }
        if (!process->sampling_period)
            process->sampling_period = member->sampling_period;
        for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++)
            process->oddities[oddity] += member->oddities[oddity];
    }
    if (writer->is_group) { /* The member lines have these. */
        process->label = process->command = 0;
        process->parent_pid = 0;
    }
    count_change(writer, CHANGE_PROCESSES_MERGED, writer->is_group ? trace->processes.count : 0);
    move_anchor(process, -writer->report.time_shift - process->clock_offset);
    process->first_time = extent.from + writer->report.time_shift;
    process->last_time = extent.to - 1 + writer->report.time_shift;
}

static void plan(Writer *writer)
{
    writer->is_group = writer->trace->processes.count > 1;
    file_string_number(writer, plain_text(UNKNOWN_NAME));
    plan_process(writer, plan_times(writer));
    plan_labels(writer);
    plan_threads(writer);
    plan_nesting(writer);
    plan_sites(writer);
}

static void write_file(Writer *writer)
{
    plan(writer);
    size_t first_lists[COUNT_OF(file_sections)] = {0};
    UsedStrings *used_strings = writer_zeroed(writer, ROUNDS, sizeof *used_strings);
    writer->rehearsing = true;
    writer->next = output_block(writer->output);
    writer->end = writer->next + BLOCK_SIZE;
    for (int round = 0; round < ROUNDS; round++) {
        writer->used_strings = &used_strings[round];
        for (size_t i = 0; i < COUNT_OF(file_sections); i++) {
            if (file_sections[i].round != round)
                continue;
            first_lists[i] = writer->next_list;
            file_sections[i].write(writer);
        }
        if (round == 0)
            writer->addressed_strings = writer->strings.count;
        number_used_strings(writer);
    }
    writer_flush(writer);

    writer->rehearsing = false;
    for (size_t i = 0; i < COUNT_OF(file_sections); i++) {
        writer->next_list = first_lists[i];
        writer->used_strings = &used_strings[file_sections[i].round];
        file_sections[i].write(writer);
    }
    writer_flush(writer);
    writer->report.compressed_bytes = output_file_size(writer->output);
}

static bool attempt_file(Writer *writer)
{
    if (setjmp(writer->exit))
        return false;
    write_file(writer);
    return true;
}

static bool check_options(const Trace *trace, const SaveOptions *options, Error *error)
{
    if (options->version < TRACYFILE_OLDEST_WRITTEN || options->version > TRACYFILE_NEWEST)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "tracy_version %s cannot be written. Choose one from " TRACYFILE_WRITES,
                    tracy_version_text(options->version).text);
    if (options->range.from >= options->range.to)
        return fail(error, ERROR_INVALID_ARGUMENT, "from_ns must be less than to_ns");
    TimeRange extent = trace_extent(trace);
    if (options->range.from >= extent.to || options->range.to <= extent.from)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "the range holds nothing, as the capture runs from %" PRId64 " to %" PRId64
                    " ns. Choose from_ns and to_ns within that",
                    extent.from, extent.to);
    return true;
}

bool tracyfile_write(const Trace *trace, int fd, const SaveOptions *options, Budget *parent,
                     Progress *progress, SaveReport *report, Error *error)
{
    Writer writer = {.trace = trace, .options = *options, .progress = progress, .error = error};
    if (!options->version)
        writer.options.version = default_version(trace);
    writer.report.version = writer.options.version;
    if (!check_options(trace, &writer.options, error))
        return false;

    writer.label.budget = writer.scratch = budget_new(parent, 0);
    if (writer.scratch)
        writer.output = output_open(fd, options->compression, writer.scratch, error);
    else
        budget_explain(parent, error);
    bool written = writer.output && attempt_file(&writer);
    output_close(writer.output);
    budget_release(writer.scratch);
    *report = writer.report;
    return written;
}

bool tracyfile_save(const Trace *trace, const char *path, const SaveOptions *options,
                    Budget *parent, Progress *progress, SaveReport *report, Error *error)
{
    AtomicFile file;
    if (!atomic_file_open(&file, path, options->overwrite, error))
        return false;
    if (tracyfile_write(trace, file.fd, options, parent, progress, report, error) &&
        trace_check(trace, error))
        return atomic_file_commit(&file, error);
    atomic_file_discard(&file);
    return false;
}
