#include "analysis/waits/crowding.h"

#include "analysis/code/stacks.h"

#include <sys/param.h>

enum { MOMENTS_TO_COUNT = 31 };

typedef struct {
    const Scope *scope;
    const Waits *waits;
    Map times_of_program;
    bool used_cpus[CPU_LIMIT];
    VEC(const QueuedMoment *) crowded;
} Tally;

/* The CPU that the thread got in the end, or the one it had last. */
static int64_t awaited_cpu(const Trace *trace, const StateSpan *span)
{
    const Table *switches = trace_thread_table(trace, span->thread, TABLE_SWITCHES);
    bool ran =
        span->row + 1 < switches->end && table_get(switches, span->row + 1, SWITCH_START) != ABSENT;
    return table_get(switches, span->row + ran, SWITCH_CPU);
}

/* A program that ended soon has no name. */
static bool add_other(Tally *tally, Crowding *crowding, const char *program)
{
    if (!program || strcmp(program, UNKNOWN_NAME) == 0)
        return true;
    uint64_t *times = map_slot(tally->scope->budget, &tally->times_of_program,
                               hash_bytes(program, strlen(program)));
    if (times && (int64_t)++ * times > crowding->taken_by_program) {
        crowding->taken_by_program = (int64_t)*times;
        crowding->program = program;
    }
    return times != NULL;
}

static bool add_moment(Tally *tally, Crowding *crowding, const QueuedMoment *moment)
{
    const Trace *trace = tally->scope->trace;
    const CpuIndex *cpus = &tally->waits->cpus;
    size_t process = trace->threads.items[moment->span.thread].process;
    if (!cpus->machines[process])
        return true;
    SystemThreadId who =
        cpu_slice_at(cpus, process, awaited_cpu(trace, &moment->span), moment->ts).who;
    SystemThreadInfo info = system_thread_info(cpus, process, who.tid);
    Taker taker = TAKEN_BY_OTHER;
    if (who.tid == ABSENT)
        taker = TAKEN_BY_NOBODY;
    else if (who.thread != ABSENT && thread_is_profiler(trace, (size_t)who.thread))
        taker = TAKEN_BY_PROFILER;
    else if (who.thread != ABSENT || info.pid == (int64_t)trace->processes.items[process].pid)
        taker = TAKEN_BY_OWN;
    crowding->moments++;
    crowding->taken[taker]++;
    if (taker == TAKEN_BY_OWN)
        return vec_push(tally->scope->budget, &tally->crowded, moment);
    return taker != TAKEN_BY_OTHER || add_other(tally, crowding, info.program);
}

static int64_t count_wanting(Tally *tally, const QueuedMoment *moment)
{
    const Trace *trace = tally->scope->trace;
    size_t process = trace->threads.items[moment->span.thread].process;
    int64_t wanting = 0;
    for (size_t i = 0; i < trace->threads.count; i++) {
        if (trace->threads.items[i].is_fiber || thread_is_profiler(trace, i) ||
            !cpu_index_sees(&tally->waits->cpus, process, i))
            continue;
        StateWalk walk;
        state_walk_begin(&walk, &tally->waits->schedule, i);
        const StateSpan *span = state_at(&walk, moment->ts);
        wanting += span->state == ON_CPU || span->state == RUNNABLE;
        if (span->state == ON_CPU)
            tally->used_cpus[(uint8_t)table_get(trace_thread_table(trace, i, TABLE_SWITCHES),
                                                span->row, SWITCH_CPU)] = true;
    }
    return wanting;
}

static int smallest_first(const void *left, const void *right)
{
    return ORDER_OF(*(const int64_t *)left, *(const int64_t *)right);
}

bool crowding_measure(const Scope *scope, const WaitReport *report, Crowding *crowding)
{
    *crowding = (Crowding){0};
    Tally tally = {scope, report->source};
    for (size_t i = 0; i < report->queued_count; i++)
        if (!add_moment(&tally, crowding, &report->queued[i]))
            return scope_out_of_memory(scope);
    for (Taker taker = 0; taker < TAKER_COUNT; taker++)
        if (crowding->taken[taker] > crowding->taken[crowding->main_taker])
            crowding->main_taker = taker;

    int64_t counts[MOMENTS_TO_COUNT] = {0};
    size_t count = MIN(tally.crowded.count, MOMENTS_TO_COUNT);
    for (size_t i = 0; i < count; i++)
        counts[i] = count_wanting(&tally, tally.crowded.items[i * tally.crowded.count / count]);
    qsort(counts, count, sizeof *counts, smallest_first);
    crowding->wanting = counts[count / 2];
    for (size_t cpu = 0; cpu < CPU_LIMIT; cpu++)
        crowding->cpus += tally.used_cpus[cpu];
    return true;
}
