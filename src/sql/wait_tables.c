/* The table thread_states, whose rows are worked out from context switches as they are read. */
#include "analysis/waits/wakers.h"
#include "sql/declare.h"

#include <sys/param.h>

typedef struct {
    Waits waits;
    SpanCache spans;
    StateSpan span; /* the last one asked for */
} Prepared;

static bool prepare(SqlSource *source, Error *error)
{
    Scope scope = {source->trace, source->filter, source->budget, source->progress, error};
    Prepared *prepared = source->prepared = mem_zeroed(source->budget, 1, sizeof *prepared);
    if (!prepared)
        return scope_out_of_memory(&scope);
    return waits_open(&scope, &prepared->waits);
}

static Waits *waits_of(const SqlSource *source)
{
    return &((Prepared *)source->prepared)->waits;
}

static SqlPart states_part(const SqlSource *source, size_t index)
{
    const Thread *thread = &source->trace->threads.items[index];
    const Table *switches = trace_thread_table(source->trace, index, TABLE_SWITCHES);
    if (thread->is_fiber || !schedule_has_thread(&waits_of(source)->schedule, index))
        return (SqlPart){thread->process};
    return (SqlPart){thread->process, switches, NULL, switches->first * SPANS_OF_A_SWITCH,
                     switches->end * SPANS_OF_A_SWITCH};
}

static void seek_states(const SqlRow *row, TimeRange range, uint64_t *first, uint64_t *end)
{
    const Table *switches = row->part.item;
    if (!switches->sorted)
        return;
    *first = MAX(*first, switch_before(switches, range.from) * SPANS_OF_A_SWITCH);
    *end = MIN(*end, table_seek(switches, range.to) * SPANS_OF_A_SWITCH);
}

static inline const StateSpan *span_of(const SqlRow *row)
{
    Prepared *prepared = row->source->prepared;
    prepared->span =
        cached_span(&prepared->spans, &prepared->waits.schedule, row->part_index, row->number);
    return &prepared->span;
}

/* A span that is empty or unknown has no time, and so no row. */
static int64_t row_ts(SqlRow *row)
{
    const StateSpan *span = span_of(row);
    return span->end > span->ts && span->state != UNTRACED ? span->ts : ABSENT;
}

static int64_t row_dur(SqlRow *row)
{
    return span_of(row)->end - span_of(row)->ts;
}

static int64_t row_state(SqlRow *row)
{
    return span_of(row)->state;
}

static int64_t row_callstack(SqlRow *row)
{
    return wait_callstack(waits_of(row->source), span_of(row));
}

static int64_t row_reason(SqlRow *row)
{
    return wait_reason(waits_of(row->source), span_of(row), (uint32_t)row_callstack(row));
}

static SystemThreadId waker_of(SqlRow *row)
{
    if (span_of(row)->state != BLOCKED)
        return NO_SYSTEM_THREAD;
    return wait_waker(waits_of(row->source), span_of(row), (WaitReason)row_reason(row));
}

static int64_t row_waker_tid(SqlRow *row)
{
    return waker_of(row).tid;
}

static int64_t row_waker(SqlRow *row)
{
    return waker_of(row).thread;
}

static int64_t row_cpu(SqlRow *row)
{
    const StateSpan *span = span_of(row);
    return span->state == ON_CPU ? table_get(row->part.item, span->row, SWITCH_CPU) : ABSENT;
}

static const char *state_text(const Trace *trace, int64_t state)
{
    (void)trace;
    return run_state_name((RunState)state);
}

static const char *reason_text(const Trace *trace, int64_t reason)
{
    (void)trace;
    return wait_reason_name((WaitReason)reason);
}

static const SqlDecoder as_state = {CELL_TEXT, .text = state_text};
static const SqlDecoder as_reason = {CELL_TEXT, .text = reason_text};

static const SqlColumn columns[] = {
    THREAD_COLUMNS(PART_INDEX),
    {"ts", "Start, ns", &as_integer, COMPUTED(row_ts), .seek = seek_states, .required = true},
    {"dur", "Duration, ns, up to the last context switch", &as_integer, COMPUTED(row_dur)},
    {"state", "running, runnable (waiting for a CPU) or blocked", &as_state, COMPUTED(row_state)},
    {"reason", "Why it did not run, such as lock, condition, sleep, disk or preempted", &as_reason,
     COMPUTED(row_reason)},
    {"waker_tid", "Who ended a block, in any program; NULL for a timer or device", &as_integer,
     COMPUTED(row_waker_tid)},
    {"waker_name", "Its name, if it is in the capture", &as_thread_name, COMPUTED(row_waker)},
    {"cpu", "Where it was running", &as_integer, COMPUTED(row_cpu)},
    CALLSTACK_COLUMN(COMPUTED(row_callstack)),
    PROCESS_COLUMN,
    {0},
};

const SqlTable thread_states_table = {
    .name = "thread_states",
    .help = "Each thread's time, split by its context switches",
    .columns = columns,
    .part_count = count_threads,
    .part = states_part,
    .prepare = prepare,
};
