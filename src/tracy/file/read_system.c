/* The sections about code and the machine: call stacks, scheduling, symbols and sources. */
#include "tracy/file/read.h"

static uint32_t to_location(Reader *reader, uint64_t address)
{
    uint64_t *number = map_slot(reader->scratch, &reader->locations, address);
    must(reader, number != NULL);
    if (!*number)
        *number =
            1 + (uint64_t)must_index(reader, builder_add_location(reader->builder, 0, address));
    return (uint32_t)*number - 1;
}

static void read_location(Reader *reader)
{
    FileLocation location = READ(reader, FileLocation);
    StackFrame frames[UINT8_MAX];
    for (size_t i = 0; i < location.frames; i++) {
        FileStackFrame frame = READ(reader, FileStackFrame);
        frames[i] = (StackFrame){to_string(reader, frame.function), to_string(reader, frame.file),
                                 frame.line, frame.symbol};
    }
    must(reader,
         builder_resolve_location(reader->builder, to_location(reader, location.address),
                                  to_string(reader, location.image), frames, location.frames));
}

void read_callstacks(Reader *reader)
{
    VEC(uint32_t) entries = {0};
    FOR_LIST (reader, left) {
        entries.count = 0;
        for (size_t depth = READ(reader, uint16_t); depth > 0; depth--) {
            uint32_t location = to_location(reader, READ(reader, uint64_t));
            must(reader, vec_push(reader->scratch, &entries, location));
        }
        must_index(reader, builder_add_callstack(reader->builder, 0, entries.items, entries.count));
    }
    if (reader->last_callstack >= reader->builder->trace->callstacks.count)
        reader_damaged(reader, "call stack %u is used, but not defined", reader->last_callstack);
    FOR_LIST (reader, left)
        read_location(reader);
}

static void read_switch(Reader *reader, Table *switches, int64_t *clock)
{
    FileSwitch found = READ(reader, FileSwitch);
    uint8_t wakeup_cpu = reader->version >= SINCE_WAKEUP_CPU ? READ(reader, uint8_t) : found.cpu;
    int64_t wakeup = advance(reader, clock, found.wakeup_delta);
    int64_t start = advance(reader, clock, found.start_delta);
    int64_t end = advance(reader, clock, found.end_delta);
    bool ran = end >= 0 || found.reason != REASON_ONLY_WOKEN;
    ADD_ROW(
        reader, switches, [SWITCH_WAKEUP] = wakeup, [SWITCH_START] = ran ? start : ABSENT,
        [SWITCH_DUR] = to_duration(reader, start, end), [SWITCH_CPU] = found.cpu,
        [SWITCH_WAKEUP_CPU] = wakeup_cpu, [SWITCH_REASON] = found.reason,
        [SWITCH_STATE] = found.state, [SWITCH_FIBER_HOST] = to_thread(reader, found.fiber_host));
}

void read_switches(Reader *reader)
{
    FOR_LIST (reader, threads) {
        uint32_t thread =
            must_index(reader, builder_thread(reader->builder, 0, READ(reader, uint64_t)));
        Table *switches = builder_thread_table(reader->builder, thread, TABLE_SWITCHES);
        refuse_second_listing(reader, switches);
        int64_t clock = 0;
        FOR_LIST (reader, left)
            read_switch(reader, switches, &clock);
        reader_seal(reader, switches);
        find_unmarked_wait_stacks(reader, thread);
    }
}

static void read_slices(Reader *reader, int cpu)
{
    int64_t clock = 0;
    FOR_LIST (reader, left) {
        FileSlice slice = READ(reader, FileSlice);
        if (slice.thread >= reader->external_tids.count)
            reader_damaged(reader, "system thread %u is used, but not defined", slice.thread);
        int64_t start = advance(reader, &clock, slice.start_delta);
        int64_t end = advance(reader, &clock, slice.end_delta);
        ADD_ROW(reader, reader_table(reader, TABLE_CPU_SLICES), [SLICE_TS] = start,
                [SLICE_DUR] = to_duration(reader, start, end), [SLICE_CPU] = cpu,
                [SLICE_TID] = (int64_t)reader->external_tids.items[slice.thread]);
    }
}

void read_cpus(Reader *reader)
{
    skip_count(reader); /* slices */
    for (int cpu = 0; cpu < CPU_LISTS; cpu++)
        read_slices(reader, cpu);
    FOR_LIST (reader, left) {
        uint64_t tid = READ(reader, uint64_t);
        set_system_thread(reader, tid, SYSTEM_PID, READ(reader, int64_t));
    }
    FOR_LIST (reader, left) {
        FileThreadUsage usage = READ(reader, FileThreadUsage);
        set_system_thread(reader, usage.tid, SYSTEM_RUNNING_NS, usage.running_ns);
        set_system_thread(reader, usage.tid, SYSTEM_REGIONS, usage.regions);
        set_system_thread(reader, usage.tid, SYSTEM_MIGRATIONS, usage.migrations);
    }
}

static StringId read_blob(Reader *reader)
{
    uint32_t size = READ(reader, uint32_t);
    StringId blob = builder_blob(reader->builder, read_bytes(reader, size), size, INT64_MAX);
    must(reader, blob != 0);
    return blob;
}

void read_symbols(Reader *reader)
{
    skip_count(reader); /* functions */
    skip_count(reader); /* inlined functions */
    FOR_LIST (reader, left) {
        FileSymbol symbol = READ(reader, FileSymbol);
        ADD_ROW(reader,
                reader_table(reader, TABLE_SYMBOLS), [SYMBOL_ADDRESS] = (int64_t)symbol.address,
                [SYMBOL_NAME] = to_string(reader, symbol.name),
                [SYMBOL_FILE] = to_string(reader, symbol.file), [SYMBOL_LINE] = symbol.line,
                [SYMBOL_IMAGE] = to_string(reader, symbol.image),
                [SYMBOL_CALL_FILE] = to_string(reader, symbol.call_file),
                [SYMBOL_CALL_LINE] = symbol.call_line, [SYMBOL_IS_INLINE] = symbol.is_inline != 0,
                [SYMBOL_SIZE] = symbol.size);
    }
    FOR_LIST (reader, left) {
        int64_t address = READ(reader, int64_t);
        ADD_ROW(reader, reader_table(reader, TABLE_SYMBOL_CODE), [SYMBOL_CODE_ADDRESS] = address,
                [SYMBOL_CODE_CODE] = read_blob(reader));
    }
    FOR_LIST (reader, left) {
        int64_t address = READ(reader, int64_t);
        ADD_ROW(reader, reader_table(reader, TABLE_CODE_SYMBOLS), [CODE_SYMBOL_ADDRESS] = address,
                [CODE_SYMBOL_SYMBOL] = READ(reader, int64_t));
    }
}

void read_hardware_samples(Reader *reader)
{
    Table *samples = reader_table(reader, TABLE_HARDWARE_SAMPLES);
    FOR_LIST (reader, addresses) {
        int64_t address = READ(reader, int64_t);
        for (int kind = 0; kind < HARDWARE_KINDS; kind++) {
            int64_t clock = 0;
            FOR_LIST (reader, left)
                ADD_ROW(reader,
                        samples, [HARDWARE_TS] = advance(reader, &clock, READ(reader, int64_t)),
                        [HARDWARE_ADDRESS] = address, [HARDWARE_KIND] = kind);
        }
    }
}

void read_source_files(Reader *reader)
{
    FOR_LIST (reader, left) {
        uint32_t size = READ(reader, uint32_t);
        StringId name = builder_name(reader->builder, read_bytes(reader, size), size);
        must(reader, name != 0);
        ADD_ROW(reader, reader_table(reader, TABLE_SOURCE_FILES), [SOURCE_FILE_NAME] = name,
                [SOURCE_FILE_CONTENT] = read_blob(reader));
    }
}
