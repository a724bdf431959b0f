#include "tools/waits/state_rows.h"

#include "tools/waits/wait_words.h"

typedef struct {
    Rows *rows;
    Waits *waits;
    size_t lane, process;
    StateSpan mixed; /* not yet written, since the next pixel may lengthen it; or empty */
} Lane;

Rows state_rows_begin(Call *call)
{
    static const Column columns[] = {
        {"lane", CELL_INTEGER, UNIT_ID},
        {"ts", CELL_INTEGER, UNIT_MOMENT},
        {"dur", CELL_INTEGER, UNIT_NS},
        {"state", CELL_TEXT},
        {"mixed", CELL_BOOLEAN},
        {"reason", CELL_TEXT},
        {"call", CELL_TEXT},
        {"woken_by", CELL_TEXT},
        {"waker_tid", CELL_INTEGER, UNIT_ID},
        {"waker_process_id", CELL_INTEGER, UNIT_ID},
    };
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    rows.offset = 0;
    rows.is_paged = false;
    return rows;
}

static void write_span(const Lane *lane, const StateSpan *span, bool is_mixed)
{
    Rows *rows = lane->rows;
    if (span->end <= span->ts || span->state == UNTRACED || !rows_next(rows))
        return;
    const Trace *trace = lane->waits->schedule.trace;
    uint32_t callstack = is_mixed ? 0 : wait_callstack(lane->waits, span);
    WaitReason reason = is_mixed ? WAIT_UNEXPLAINED : wait_reason(lane->waits, span, callstack);
    SystemThreadId waker = is_mixed ? NO_SYSTEM_THREAD : wait_waker(lane->waits, span, reason);
    rows_int(rows, (int64_t)lane->lane);
    rows_int(rows, span->ts);
    rows_int(rows, span->end - span->ts);
    rows_text(rows, run_state_name(span->state));
    rows_bool(rows, is_mixed);
    rows_text(rows, wait_reason_name(reason));
    rows_wait_call(rows, lane->waits, callstack);
    rows_waker(rows, lane->waits, lane->process, waker);
    rows_int(rows, waker.tid);
    rows_int(rows, waker.thread == ABSENT ? ABSENT : trace->threads.items[waker.thread].process);
}

static void end_mixed(Lane *lane)
{
    write_span(lane, &lane->mixed, true);
    lane->mixed = (StateSpan){0};
}

/* The length of a span of unknown time may not fit in 64 bits. */
static bool is_long(const StateSpan *span, int64_t pixel_ns)
{
    return (uint64_t)span->end - (uint64_t)span->ts >= (uint64_t)pixel_ns;
}

/* Takes short spans from `from` on, until they fill a pixel. Returns where they end. */
static int64_t add_short_spans(Lane *lane, StateWalk *walk, int64_t from, int64_t pixel_ns)
{
    StateTimes times = {0};
    StateSpan first = *state_at(walk, from);
    int64_t ts = from;
    for (const StateSpan *span;
         ts - from < pixel_ns && !is_long(span = state_at(walk, ts), pixel_ns); ts = span->end)
        times.ns[span->state] += span->end - ts;
    RunState most = ON_CPU;
    for (RunState state = 0; state < RUN_STATE_COUNT; state++)
        most = times.ns[state] > times.ns[most] ? state : most;
    if (ts == first.end || most != lane->mixed.state)
        end_mixed(lane);
    if (ts == first.end)
        write_span(lane, &first, false);
    else if (lane->mixed.end > lane->mixed.ts)
        lane->mixed.end = ts;
    else
        lane->mixed = (StateSpan){from, ts, most};
    return ts;
}

void state_rows_add(Rows *rows, Waits *waits, size_t lane_number, size_t thread, TimeRange range,
                    int64_t pixel_ns)
{
    if (!schedule_has_thread(&waits->schedule, thread))
        return;
    Lane lane = {rows, waits, lane_number, waits->schedule.trace->threads.items[thread].process};
    StateWalk walk;
    state_walk_begin(&walk, &waits->schedule, thread);
    for (int64_t ts = range.from; ts < range.to && !rows->truncated;) {
        const StateSpan *span = state_at(&walk, ts);
        if (is_long(span, pixel_ns)) {
            end_mixed(&lane);
            write_span(&lane, span, false);
            ts = span->end;
        } else {
            ts = add_short_spans(&lane, &walk, ts, pixel_ns);
        }
    }
    end_mixed(&lane);
}
