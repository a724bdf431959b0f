#include "analysis/waits/cpus.h"

/* Files list slices CPU by CPU, and a live client sends them in order of time. Either way the table
 * is made of runs in order of time. A Stretch is the part of such a run, within one chunk, from a
 * CPU's first slice there to its last. */
typedef struct {
    int64_t ts;
    uint64_t first, last;
} Stretch;

typedef struct Machine {
    VEC(Stretch) stretches[CPU_LIMIT];
    Map thread_of_tid, row_of_tid; /* in Trace.threads, and in TABLE_SYSTEM_THREADS */
} Machine;

static bool add_stretches(Budget *budget, Machine *machine, const Table *slices)
{
    int64_t ts[CHUNK_ROWS], cpus[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(slices, ALL_TIME); scan_next(&scan, &span);) {
        table_read(slices, span, SLICE_TS, ts);
        table_read(slices, span, SLICE_CPU, cpus);
        uint64_t run = span.first;
        for (size_t i = 0; i < span.count; i++) {
            uint64_t row = span.first + i;
            __typeof__(&machine->stretches[0]) list = &machine->stretches[(uint8_t)cpus[i]];
            if (i > 0 && ts[i] < ts[i - 1])
                run = row;
            if (list->count && vec_last(list)->first >= run)
                vec_last(list)->last = row;
            else if (!vec_push(budget, list, (Stretch){ts[i], row, row}))
                return false;
        }
    }
    return true;
}

static bool share_a_machine(const Trace *trace, const Process *a, const Process *b)
{
    if (a->anchor.boot_id && b->anchor.boot_id)
        return strcmp(trace_name(trace, a->anchor.boot_id), trace_name(trace, b->anchor.boot_id)) ==
               0;
    char hosts[2][256];
    process_host(trace, a, hosts[0], sizeof hosts[0]);
    process_host(trace, b, hosts[1], sizeof hosts[1]);
    return strcmp(hosts[0], hosts[1]) == 0;
}

static bool add_threads(const Scope *scope, Machine *machine, size_t process)
{
    const Trace *trace = scope->trace;
    const Process *processes = trace->processes.items;
    size_t compared = process;
    bool is_near = true;
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        if (thread->process != compared)
            is_near = share_a_machine(trace, &processes[process], &processes[thread->process]);
        compared = thread->process;
        if (is_near && !thread->is_fiber &&
            (thread->process == process || !map_find(&machine->thread_of_tid, thread->tid)) &&
            !map_put(scope->budget, &machine->thread_of_tid, thread->tid, i))
            return false;
    }
    const Table *known = trace_process_table(trace, process, TABLE_SYSTEM_THREADS);
    for (uint64_t row = known->first; row < known->end; row++)
        if (!map_put(scope->budget, &machine->row_of_tid,
                     (uint64_t)table_get(known, row, SYSTEM_TID), row))
            return false;
    return true;
}

bool cpu_index_open(const Scope *scope, CpuIndex *index)
{
    const Trace *trace = scope->trace;
    *index = (CpuIndex){trace};
    index->machines =
        (Machine **)mem_zeroed(scope->budget, trace->processes.count, sizeof(Machine *));
    if (!index->machines)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < trace->processes.count; i++) {
        const Table *slices = trace_process_table(trace, i, TABLE_CPU_SLICES);
        if (table_count(slices) == 0)
            continue;
        Machine *machine = index->machines[i] = mem_zeroed(scope->budget, 1, sizeof *machine);
        if (!machine || !add_threads(scope, machine, i) ||
            !add_stretches(scope->budget, machine, slices))
            return scope_out_of_memory(scope);
    }
    return true;
}

CpuSlice cpu_slice_at(const CpuIndex *index, size_t process, int64_t cpu, int64_t ts)
{
    const CpuSlice nobody = {NO_SYSTEM_THREAD};
    const Machine *machine = index->machines[process];
    if (!machine || (uint64_t)cpu >= CPU_LIMIT)
        return nobody;
    const Stretch *stretch = machine->stretches[cpu].items;
    size_t count = machine->stretches[cpu].count;
    if (count == 0 || stretch->ts > ts)
        return nobody;
    for (; count > 1; count -= count / 2)
        stretch += stretch[count / 2].ts <= ts ? count / 2 : 0;

    const Table *slices = trace_process_table(index->trace, process, TABLE_CPU_SLICES);
    uint64_t row = stretch->first;
    for (count = stretch->last - row + 1; count > 1; count -= count / 2)
        row += table_get(slices, row + count / 2, SLICE_TS) <= ts ? count / 2 : 0;
    while (row > stretch->first && table_get(slices, row, SLICE_CPU) != cpu)
        row--;

    int64_t start = table_get(slices, row, SLICE_TS), dur = table_get(slices, row, SLICE_DUR);
    int64_t tid = table_get(slices, row, SLICE_TID), end = dur == ABSENT ? INT64_MAX : start + dur;
    if (end <= ts || tid == 0)
        return nobody;
    const uint64_t *thread = map_find(&machine->thread_of_tid, (uint64_t)tid);
    return (CpuSlice){{tid, thread ? (int64_t)*thread : ABSENT}, start, end};
}

bool cpu_index_sees(const CpuIndex *index, size_t process, size_t thread)
{
    const uint64_t *found =
        map_find(&index->machines[process]->thread_of_tid, index->trace->threads.items[thread].tid);
    return found && *found == thread;
}

SystemThreadInfo system_thread_info(const CpuIndex *index, size_t process, int64_t tid)
{
    const Machine *machine = index->machines[process];
    const uint64_t *row = machine ? map_find(&machine->row_of_tid, (uint64_t)tid) : NULL;
    if (!row)
        return (SystemThreadInfo){ABSENT};
    const Table *known = trace_process_table(index->trace, process, TABLE_SYSTEM_THREADS);
    return (SystemThreadInfo){table_get(known, *row, SYSTEM_PID),
                              trace_string(index->trace, table_get(known, *row, SYSTEM_PROGRAM)),
                              trace_string(index->trace, table_get(known, *row, SYSTEM_NAME))};
}
