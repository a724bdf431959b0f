/* The sections about code and the machine: call stacks, scheduling, symbols and sources. */
#include "tracy/file/write.h"

static uint64_t file_address(uint32_t process, uint64_t address)
{
    return address ^ (uint64_t)(process % ADDRESS_TAGS) << ADDRESS_TAG_SHIFT;
}

/* A symbol of 0 is none. */
static uint64_t file_symbol(uint32_t process, int64_t symbol)
{
    return symbol ? file_address(process, (uint64_t)symbol) : 0;
}

static void put_location(Writer *writer, const Location *location)
{
    uint8_t count = location->count < UINT8_MAX ? (uint8_t)location->count : UINT8_MAX;
    PUT(writer, FileLocation, file_address(location->process, location->address), count,
        file_string(writer, location->image));
    for (size_t i = 0; i < count; i++) {
        const StackFrame *frame = &writer->trace->frames.items[location->first + i];
        uint32_t function = file_string_or_unknown(writer, frame->function);
        PUT(writer, FileStackFrame, function, file_string_or_unknown(writer, frame->file),
            frame->line, file_symbol(location->process, (int64_t)frame->symbol));
    }
}

static void put_callstack(Writer *writer, const Callstack *callstack)
{
    const Trace *trace = writer->trace;
    uint16_t depth = callstack->count < UINT16_MAX ? (uint16_t)callstack->count : UINT16_MAX;
    PUT(writer, uint16_t, depth);
    for (size_t entry = callstack->first; entry < callstack->first + (size_t)depth; entry++) {
        const Location *location = &trace->locations.items[trace->callstack_entries.items[entry]];
        PUT(writer, uint64_t, file_address(location->process, location->address));
    }
}

void write_callstacks(Writer *writer)
{
    const Trace *trace = writer->trace;
    size_t all = trace->callstacks.count - 1, count = all < LARGEST_U24 ? all : LARGEST_U24;
    count_change(writer, CHANGE_CALLSTACKS, all - count);
    PUT(writer, uint64_t, count);
    if (writer->rehearsing)
        writer->expected_bytes += trace->callstack_entries.count * sizeof(uint64_t);
    for (size_t i = 1; i <= count && !writer->rehearsing; i++)
        put_callstack(writer, &trace->callstacks.items[i]);
    size_t resolved = put_count(writer);
    for (size_t i = 0; i < trace->locations.count; i++) {
        count_change(writer, CHANGE_ADDRESSES, trace->locations.items[i].process > 0);
        if (trace->locations.items[i].count == 0)
            continue;
        add_to_count(writer, resolved, 1);
        put_location(writer, &trace->locations.items[i]);
    }
}

static void put_switch(Writer *writer, const int64_t *row, int64_t *clock)
{
    bool ran = row[SWITCH_START] != ABSENT;
    int64_t host = row[SWITCH_FIBER_HOST];
    FileSwitch record = {.cpu = (uint8_t)row[SWITCH_CPU],
                         .reason = (int8_t)(ran ? row[SWITCH_REASON] : REASON_ONLY_WOKEN),
                         .state = (int8_t)row[SWITCH_STATE],
                         .fiber_host = host == ABSENT ? 0 : writer->tids[host]};
    record.wakeup_delta = delta_to(clock, file_time(writer, row[SWITCH_WAKEUP]));
    record.start_delta = ran ? delta_to(clock, file_time(writer, row[SWITCH_START])) : 0;
    record.end_delta =
        delta_to(clock, ran ? file_end(writer, row[SWITCH_START], row[SWITCH_DUR]) : NEVER);
    put(writer, &record, sizeof record);
    if (writer->options.version >= SINCE_WAKEUP_CPU)
        PUT(writer, uint8_t, (uint8_t)row[SWITCH_WAKEUP_CPU]);
    else
        count_change(writer, CHANGE_WAKEUP_CPUS, row[SWITCH_WAKEUP_CPU] != row[SWITCH_CPU]);
}

void write_switches(Writer *writer)
{
    size_t threads = put_count(writer);
    for (size_t i = 0; i < writer->trace->threads.count; i++) {
        const Table *switches = trace_thread_table(writer->trace, i, TABLE_SWITCHES);
        Rows rows = rows_in_range(writer, switches);
        if (rows.first == rows.end)
            continue;
        add_to_count(writer, threads, 1);
        PUT(writer, uint64_t, writer->tids[i]);
        PUT(writer, uint64_t, rows.end - rows.first);
        int64_t clock = 0, values[TABLE_MAX_COLUMNS];
        for (uint64_t row = rows.first; row < rows.end; row++) {
            table_get_row(switches, row, values);
            put_switch(writer, values, &clock);
        }
    }
}

static uint16_t file_external_thread(Writer *writer, uint64_t tid)
{
    uint64_t *number = map_slot(writer->scratch, &writer->external_places, tid);
    need(writer, number && (*number || vec_push(writer->scratch, &writer->external_tids, tid)));
    *number = *number ? *number : writer->external_tids.count;
    return *number - 1 > UINT16_MAX ? 0 : (uint16_t)(*number - 1);
}

/* Every process on a machine sees all of its CPUs, so one view is enough: the first. */
static void gather_slices(Writer *writer, Entries *slices)
{
    for (Sweep sweep = {writer->trace, TABLE_CPU_SLICES}; sweep_next(&sweep);) {
        Entry entry = {(uint64_t)sweep.values[SLICE_CPU], sweep.values[SLICE_TS], sweep.process,
                       sweep.row};
        if (!in_saved_range(writer, entry.order))
            continue;
        if (entry.group < CPU_LISTS && (!slices->count || slices->items[0].owner == entry.owner))
            add_entry(writer, slices, entry);
        else
            count_change(writer, CHANGE_CPU_SLICES, 1);
    }
    sort_entries(writer, slices);
}

static void put_slices(Writer *writer, const Entries *slices, size_t first, size_t end)
{
    PUT(writer, uint64_t, end - first);
    int64_t clock = 0;
    for (size_t i = first; i < end; i++) {
        const Entry *entry = &slices->items[i];
        const Table *table = trace_process_table(writer->trace, entry->owner, TABLE_CPU_SLICES);
        int64_t dur = table_get(table, entry->row, SLICE_DUR);
        /* Tracy lets only a CPU's last slice be open. */
        if (dur == ABSENT && i + 1 < end)
            dur = entry[1].order - entry->order;
        uint64_t tid = (uint64_t)table_get(table, entry->row, SLICE_TID);
        FileSlice slice = {.thread =
                               file_external_thread(writer, file_tid(writer, entry->owner, tid))};
        slice.start_delta = delta_to(&clock, file_time(writer, entry->order));
        slice.end_delta = delta_to(&clock, file_end(writer, entry->order, dur));
        put(writer, &slice, sizeof slice);
    }
}

void write_cpus(Writer *writer)
{
    Entries slices = {0};
    gather_slices(writer, &slices);
    file_external_thread(writer, 0); /* the first place is for threads that get none */
    PUT(writer, uint64_t, slices.count);
    for (size_t cpu = 0, end = 0; cpu < CPU_LISTS; cpu++) {
        size_t first = end;
        if (first < slices.count && slices.items[first].group == cpu)
            end = group_end(&slices, first);
        put_slices(writer, &slices, first, end);
    }
    vec_free(&slices);
    if (writer->external_tids.count > UINT16_MAX + 1)
        count_change(writer, CHANGE_THREADS_UNNUMBERED,
                     writer->external_tids.count - (UINT16_MAX + 1));

    size_t count = put_count(writer);
    for (Sweep sweep = {writer->trace, TABLE_SYSTEM_THREADS}; sweep_next(&sweep);) {
        if (sweep.values[SYSTEM_PID] == ABSENT)
            continue;
        add_to_count(writer, count, 1);
        PUT(writer, int64_t, sweep.values[SYSTEM_TID]);
        PUT(writer, int64_t, sweep.values[SYSTEM_PID]);
    }
    count = put_count(writer);
    for (Sweep sweep = {writer->trace, TABLE_SYSTEM_THREADS}; sweep_next(&sweep);) {
        const int64_t *row = sweep.values;
        if (row[SYSTEM_RUNNING_NS] == ABSENT)
            continue;
        add_to_count(writer, count, 1);
        PUT(writer, FileThreadUsage, (uint64_t)row[SYSTEM_TID], row[SYSTEM_RUNNING_NS],
            (uint32_t)row[SYSTEM_REGIONS], (uint32_t)row[SYSTEM_MIGRATIONS]);
    }
}

static void put_symbol(Writer *writer, uint32_t process, const int64_t *row)
{
    FileSymbol symbol = {.address = file_symbol(process, row[SYMBOL_ADDRESS]),
                         .line = (uint32_t)row[SYMBOL_LINE],
                         .call_line = (uint32_t)row[SYMBOL_CALL_LINE],
                         .is_inline = row[SYMBOL_IS_INLINE] != 0,
                         .size = (uint32_t)row[SYMBOL_SIZE] & LARGEST_U24};
    symbol.name = file_string_or_unknown(writer, row[SYMBOL_NAME]);
    symbol.file = file_string_or_unknown(writer, row[SYMBOL_FILE]);
    symbol.image = file_string(writer, row[SYMBOL_IMAGE]);
    symbol.call_file = file_string(writer, row[SYMBOL_CALL_FILE]);
    put(writer, &symbol, sizeof symbol);
}

void write_symbols(Writer *writer)
{
    const Trace *trace = writer->trace;
    size_t functions = put_count(writer), inlined = put_count(writer);
    PUT(writer, uint64_t, trace_count(trace, TABLE_SYMBOLS));
    for (Sweep sweep = {trace, TABLE_SYMBOLS}; sweep_next(&sweep);) {
        add_to_count(writer, sweep.values[SYMBOL_IS_INLINE] ? inlined : functions, 1);
        put_symbol(writer, sweep.process, sweep.values);
    }
    PUT(writer, uint64_t, trace_count(trace, TABLE_SYMBOL_CODE));
    for (Sweep sweep = {trace, TABLE_SYMBOL_CODE}; sweep_next(&sweep);) {
        PUT(writer, uint64_t, file_symbol(sweep.process, sweep.values[SYMBOL_CODE_ADDRESS]));
        put_blob(writer, sweep.values[SYMBOL_CODE_CODE]);
    }
    PUT(writer, uint64_t, trace_count(trace, TABLE_CODE_SYMBOLS));
    for (Sweep sweep = {trace, TABLE_CODE_SYMBOLS}; sweep_next(&sweep);) {
        PUT(writer, uint64_t,
            file_address(sweep.process, (uint64_t)sweep.values[CODE_SYMBOL_ADDRESS]));
        PUT(writer, uint64_t, file_symbol(sweep.process, sweep.values[CODE_SYMBOL_SYMBOL]));
    }
}

#define SIGN (UINT64_C(1) << 63)

/* `order` is the kind, and `row` the time, with its SIGN flipped so that it sorts. */
static Entries gather_hardware_samples(Writer *writer)
{
    Entries samples = {0};
    for (Sweep sweep = {writer->trace, TABLE_HARDWARE_SAMPLES}; sweep_next(&sweep);) {
        const int64_t *row = sweep.values;
        if (in_saved_range(writer, row[HARDWARE_TS]))
            add_entry(writer, &samples,
                      (Entry){file_address(sweep.process, (uint64_t)row[HARDWARE_ADDRESS]),
                              row[HARDWARE_KIND], .row = (uint64_t)row[HARDWARE_TS] ^ SIGN});
    }
    sort_entries(writer, &samples);
    return samples;
}

void write_hardware_samples(Writer *writer)
{
    if (writer->rehearsing)
        writer->hardware_samples = gather_hardware_samples(writer);
    const Entries samples = writer->hardware_samples;
    size_t addresses = put_count(writer);
    for (size_t next = 0, end; next < samples.count; next = end) {
        end = group_end(&samples, next);
        add_to_count(writer, addresses, 1);
        PUT(writer, uint64_t, samples.items[next].group);
        for (int kind = 0; kind < HARDWARE_KINDS; kind++) {
            size_t count = put_count(writer);
            for (int64_t clock = 0; next < end && samples.items[next].order == kind; next++) {
                add_to_count(writer, count, 1);
                int64_t time = file_time(writer, (int64_t)(samples.items[next].row ^ SIGN));
                PUT(writer, int64_t, delta_to(&clock, time));
            }
        }
    }
}

/* The first file of each name. */
void write_source_files(Writer *writer)
{
    Map seen = {0};
    size_t files = put_count(writer);
    for (Sweep sweep = {writer->trace, TABLE_SOURCE_FILES}; sweep_next(&sweep);) {
        Text name = plain_text(trace_name(writer->trace, sweep.values[SOURCE_FILE_NAME]));
        uint64_t *times = map_slot(writer->scratch, &seen, hash_bytes(name.text, name.size));
        need(writer, times != NULL);
        if (++*times > 1)
            continue;
        add_to_count(writer, files, 1);
        PUT(writer, uint32_t, (uint32_t)name.size);
        put(writer, name.text, name.size);
        put_blob(writer, sweep.values[SOURCE_FILE_CONTENT]);
    }
    map_free(&seen);
}
