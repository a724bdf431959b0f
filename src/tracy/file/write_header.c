/* The sections about the capture as a whole, and the lists of strings and thread ids. */
#include "base/text.h"
#include "tracy/file/anchor.h"
#include "tracy/file/write.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST_HEADER_TEXT = 1023 }; /* Tracy reads them into a fixed buffer */

static void put_header_text(Writer *writer, StringId id)
{
    Text text = id ? stored_text(writer, id) : plain_text("");
    size_t size = utf8_prefix(text.text, text.size, LONGEST_HEADER_TEXT);
    count_change(writer, CHANGE_HEADER_TEXTS, size < text.size);
    PUT(writer, uint64_t, size);
    put(writer, text.text, size);
}

void write_header(Writer *writer)
{
    const Process *process = &writer->process;
    uint32_t version = writer->options.version;
    PUT(writer, FileVersion, {MAGIC_CONTENT}, (uint8_t)(version >> 16), (uint8_t)(version >> 8),
        (uint8_t)version);
    if (version < SINCE_NO_DELAY)
        PUT(writer, int64_t, process->delay);
    /* What begins in a range may end after it. Tracy takes a last time of 0 for an error. */
    int64_t last_time = process->last_time;
    if (writer->options.range.to != INT64_MAX && writer->latest > last_time)
        last_time = writer->latest;
    FileHeader header = {process->resolution,
                         process->timer_mul > 0 ? process->timer_mul : 1,
                         last_time > 0 ? last_time : 1,
                         process->frame_offset,
                         process->pid,
                         process->sampling_period,
                         process->cpu_architecture,
                         process->cpu_id};
    memcpy(header.cpu_manufacturer, process->cpu_manufacturer, sizeof header.cpu_manufacturer);
    put(writer, &header, sizeof header);
    PUT(writer, uint8_t, process->on_demand);
    put_header_text(writer, process->capture_name);
    put_header_text(writer, process->program);
    PUT(writer, uint64_t, process->capture_time);
    PUT(writer, uint64_t, process->executable_time);
    put_header_text(writer, process->host_info);
}

void write_topology(Writer *writer)
{
    bool has_dies = writer->options.version >= SINCE_CPU_DIE;
    Entries cpus = {0};
    for (Sweep sweep = {writer->trace, TABLE_CPU_TOPOLOGY}; sweep_next(&sweep) && !sweep.process;) {
        const int64_t *cpu = sweep.values;
        uint32_t die = has_dies ? (uint32_t)cpu[TOPOLOGY_DIE] : 0;
        count_change(writer, CHANGE_CPU_DIES, die != cpu[TOPOLOGY_DIE]);
        add_entry(writer, &cpus,
                  (Entry){(uint64_t)cpu[TOPOLOGY_PACKAGE] << 32 | die, cpu[TOPOLOGY_CORE],
                          .row = (uint64_t)cpu[TOPOLOGY_THREAD]});
    }
    sort_entries(writer, &cpus);

    size_t packages = put_count(writer), dies = 0, cores = 0, threads = 0;
    for (size_t i = 0; i < cpus.count; i++) {
        const Entry *cpu = &cpus.items[i];
        bool new_package = i == 0 || cpu->group >> 32 != cpu[-1].group >> 32;
        bool new_die = i == 0 || cpu->group != cpu[-1].group;
        if (new_package) {
            add_to_count(writer, packages, 1);
            PUT(writer, uint32_t, (uint32_t)(cpu->group >> 32));
            cores = dies = put_count(writer);
        }
        if (new_die && has_dies) {
            add_to_count(writer, dies, 1);
            PUT(writer, uint32_t, (uint32_t)cpu->group);
            cores = put_count(writer);
        }
        if (new_die || cpu->order != cpu[-1].order) {
            add_to_count(writer, cores, 1);
            PUT(writer, uint32_t, (uint32_t)cpu->order);
            threads = put_count(writer);
        }
        add_to_count(writer, threads, 1);
        PUT(writer, uint32_t, (uint32_t)cpu->row);
    }
    vec_free(&cpus);
}

const Process *first_crashed(const Writer *writer)
{
    const Process *first = NULL;
    for (size_t i = 0; i < writer->trace->processes.count; i++) {
        const Process *process = &writer->trace->processes.items[i];
        if (process->crash.happened && in_saved_range(writer, process->crash.ts) &&
            (!first || process->crash.ts < first->crash.ts))
            first = process;
    }
    return first;
}

void write_crash(Writer *writer)
{
    const Process *process = first_crashed(writer);
    if (!process) {
        PUT(writer, FileCrash, 0);
        return;
    }
    const Crash *crash = &process->crash;
    /* This time has 64 bits, and is negative in some of Tracy's own files. */
    PUT(writer, FileCrash, writer->tids[crash->thread], crash->ts + writer->report.time_shift,
        file_name(writer, plain_text(trace_name(writer->trace, crash->message)), 0),
        file_callstack(writer, crash->callstack));
}

static void put_thread_names(Writer *writer)
{
    size_t names = put_count(writer);
    for (size_t i = 0; i < writer->trace->threads.count; i++) {
        const Thread *thread = &writer->trace->threads.items[i];
        const char *name = trace_string(writer->trace, thread->name);
        if (!name && !writer->is_group)
            continue;
        char number[32];
        snprintf(number, sizeof number, UNNAMED_THREAD, thread->tid);
        add_to_count(writer, names, 1);
        PUT(writer, Name, writer->tids[i],
            file_string_number(writer,
                               writer_labelled(writer, thread->process, name ? name : number)));
    }
}

static uint64_t address_of_name(Writer *writer, StringId name)
{
    return file_string_number(writer, plain_text(trace_name(writer->trace, name)));
}

static void put_system_names(Writer *writer)
{
    size_t names = put_count(writer);
    for (Sweep sweep = {writer->trace, TABLE_SYSTEM_THREADS}; sweep_next(&sweep);) {
        if (!sweep.values[SYSTEM_PROGRAM] && !sweep.values[SYSTEM_NAME])
            continue;
        add_to_count(writer, names, 1);
        PUT(writer, int64_t, sweep.values[SYSTEM_TID]);
        PUT(writer, uint64_t, address_of_name(writer, sweep.values[SYSTEM_PROGRAM]));
        PUT(writer, uint64_t, address_of_name(writer, sweep.values[SYSTEM_NAME]));
    }
}

static void put_list(Writer *writer, const void *items, size_t count, size_t item_size)
{
    PUT(writer, uint64_t, count);
    if (count > 0)
        put(writer, items, count * item_size);
}

void write_strings(Writer *writer)
{
    PUT(writer, uint64_t, writer->strings.count);
    for (size_t i = 0; i < writer->strings.count; i++) {
        /* The others share one unused address, which costs nothing to compress. */
        PUT(writer, uint64_t, 1 + (i < writer->addressed_strings ? i : writer->addressed_strings));
        put_list(writer, writer->strings.items[i].text, writer->strings.items[i].size, 1);
    }
    put_list(writer, writer->names.items, writer->names.count, sizeof(Name));
    put_thread_names(writer);
    put_system_names(writer);

    size_t threads = writer->trace->threads.count;
    PUT(writer, uint64_t, 1 + threads);
    PUT(writer, uint64_t, 0);
    put(writer, writer->tids, threads * sizeof *writer->tids);
    put_list(writer, writer->external_tids.items, writer->external_tids.count, sizeof(uint64_t));
}

static void put_app_info(Writer *writer, size_t lines, Text text)
{
    FileRef ref = file_ref(writer, text);
    add_to_count(writer, lines, 1);
    put(writer, &ref, sizeof ref);
}

/* For people who read the app info. It comes just before the member's line. */
static Text describe_member(Writer *writer, uint32_t index)
{
    const Process *member = &writer->trace->processes.items[index];
    writer_labelled(writer, index, "");
    buffer_printf(&writer->label, "from %" PRId64 " ns to %" PRId64 " ns%s",
                  member->first_time + writer->report.time_shift,
                  member->last_time + writer->report.time_shift, member->end_reason ? ", " : "");
    process_describe_end(member, &writer->label);
    if (member->command)
        buffer_printf(&writer->label, "; %s", trace_name(writer->trace, member->command));
    need(writer, !writer->label.failed);
    return (Text){writer->label.data, writer->label.size};
}

void write_app_info(Writer *writer)
{
    size_t lines = put_count(writer);
    for (Sweep sweep = {writer->trace, TABLE_APP_INFO}; sweep_next(&sweep);)
        put_app_info(writer, lines,
                     writer_labelled(writer, sweep.process,
                                     trace_name(writer->trace, sweep.values[APP_INFO_TEXT])));
    if (writer->is_group && !writer->member_lines)
        writer->member_lines = format_members(writer);
    for (uint32_t i = 0; writer->is_group && i < writer->trace->processes.count; i++) {
        put_app_info(writer, lines, describe_member(writer, i));
        put_app_info(writer, lines, plain_text(writer->member_lines[i].data));
    }
    buffer_truncate(&writer->label, 0);
    anchor_format(&writer->label, writer->trace, &writer->process);
    need(writer, !writer->label.failed);
    put_app_info(writer, lines, (Text){writer->label.data, writer->label.size});
}
