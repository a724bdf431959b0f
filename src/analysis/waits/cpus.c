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

static bool add_system_threads(Budget *budget, Machine *machine, const Table *known)
{
    for (uint64_t row = known->first; row < known->end; row++)
        if (!map_put(budget, &machine->row_of_tid, (uint64_t)table_get(known, row, SYSTEM_TID),
                     row))
            return false;
    return true;
}

/* The file of a group keeps its members' ids apart by the bits above these. */
static uint64_t system_tid(const Thread *thread)
{
    return thread->tid % (UINT64_C(1) << 40);
}

/* Tracy follows a program's children, so a group can hold a thread twice: in its own process, and
 * as a guest without zones in the parent. The copy with the highest claim stands for both. */
static int claim_of(const CpuIndex *index, size_t process, size_t thread)
{
    const Trace *trace = index->trace;
    const Thread *found = &trace->threads.items[thread];
    int64_t pid = system_thread_info(index, process, (int64_t)found->tid).pid;
    bool is_guest = pid != ABSENT && (uint64_t)pid != trace->processes.items[found->process].pid;
    bool has_zones = table_count(trace_thread_table(trace, thread, TABLE_ZONES)) > 0;
    return 4 * has_zones + 2 * !is_guest + (found->process == process);
}

static bool add_threads(Budget *budget, const CpuIndex *index, size_t process)
{
    const Trace *trace = index->trace;
    const Process *processes = trace->processes.items;
    Map *thread_of_tid = &index->machines[process]->thread_of_tid;
    size_t compared = process;
    bool is_near = true;
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        if (thread->process != compared)
            is_near = share_a_machine(trace, &processes[process], &processes[thread->process]);
        compared = thread->process;
        if (!is_near || thread->is_fiber)
            continue;
        const uint64_t *rival = map_find(thread_of_tid, system_tid(thread));
        if ((!rival || claim_of(index, process, i) > claim_of(index, process, *rival)) &&
            !map_put(budget, thread_of_tid, system_tid(thread), i))
            return false;
    }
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
        if (!machine ||
            !add_system_threads(scope->budget, machine,
                                trace_process_table(trace, i, TABLE_SYSTEM_THREADS)) ||
            !add_threads(scope->budget, index, i) || !add_stretches(scope->budget, machine, slices))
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
    const uint64_t *found = map_find(&index->machines[process]->thread_of_tid,
                                     system_tid(&index->trace->threads.items[thread]));
    return found && *found == thread;
}

bool cpu_index_is_guest(const CpuIndex *index, size_t thread)
{
    size_t process = index->trace->threads.items[thread].process;
    return index->machines[process] && !index->trace->threads.items[thread].is_fiber &&
           !cpu_index_sees(index, process, thread) &&
           !table_count(trace_thread_table(index->trace, thread, TABLE_ZONES));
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
