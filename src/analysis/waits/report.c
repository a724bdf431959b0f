#include "analysis/waits/report.h"

#include "analysis/code/stacks.h"
#include "analysis/waits/zone_walk.h"

#include <sys/param.h>

enum {
    MOST_SWITCHES_FOR_ALL_WAITS = 300000,
    /* Beyond that, a wait is examined if it is a certain fraction of its row's blocked time so far.
     * It starts at 2 to the minus this, and grows with the rows so that the work does not. */
    RESOLUTION = 13,
    LEAST_RESOLUTION = 4,
    STEPS_BETWEEN_CHECKS = 1 << 16
};

typedef struct {
    const Scope *scope;
    WaitOptions options;
    WaitReport *report;
    uint32_t *row_of_label; /* 1 + an index in the report's rows */
    bool examines_all;
    int resolution; /* a power of two, as its exponent */
    int64_t queued_step_ns, until_queued_ns;
    uint64_t steps;
    StateWalk states; /* of the current thread */
    ZoneWalk zones;
    const ZoneStretch *zone;
} Sweep;

static WaitRow *find_row(Sweep *sweep, size_t thread, uint32_t label, uint32_t *row_of_thread)
{
    WaitReport *report = sweep->report;
    uint32_t *number = label == NO_LABEL ? row_of_thread : &sweep->row_of_label[label];
    if (!*number) {
        if (!vec_push(sweep->scope->budget, &report->rows, (WaitRow){label, (uint32_t)thread}))
            return NULL;
        *number = (uint32_t)report->rows.count;
        if (sweep->resolution > LEAST_RESOLUTION &&
            *number > 1U << (RESOLUTION - sweep->resolution))
            sweep->resolution--;
    }
    WaitRow *row = &report->rows.items[*number - 1];
    row->has_many_threads |= row->thread != thread;
    return row;
}

/* The blocked time that this wait is to stand for; 0 to pass it over. */
static int64_t weigh(Sweep *sweep, WaitRow *row, int64_t dur)
{
    int64_t step = sweep->examines_all ? 0 : row->times.ns[BLOCKED] >> sweep->resolution;
    if (dur >= step)
        return dur;
    sweep->report->is_estimate = true;
    row->unexamined_ns += dur;
    if (row->unexamined_ns < step)
        return 0;
    row->unexamined_ns -= step;
    return step;
}

static TimeRange work_around(const Sweep *sweep)
{
    enum { MOST_LOOPS = 32 };
    const ZoneWalk *zones = &sweep->zones;
    const Process *process = &sweep->scope->trace->processes.items[zones->track.process];
    for (size_t i = 0; i < MIN(zones->open.count, MOST_LOOPS); i++) {
        const ZoneStretch *zone = &zones->open.items[i];
        if (zone->end <= zone->ts + (process->last_time - process->first_time) / 2)
            return (TimeRange){zone->ts, zone->end};
    }
    return (TimeRange){ABSENT, ABSENT};
}

static bool add_wait(Sweep *sweep, WaitRow *row, TimeRange range, int64_t weight_ns)
{
    WaitReport *report = sweep->report;
    const StateSpan *span = &sweep->states.span;
    Wait wait = {range,
                 weight_ns,
                 sweep->zone->row,
                 work_around(sweep),
                 .thread = (uint32_t)sweep->zones.track.index,
                 .earlier = row->last_wait};
    wait.callstack = wait_callstack(report->source, span);
    wait.reason = wait_reason(report->source, span, wait.callstack);
    wait.waker = wait_waker(report->source, span, wait.reason);
    row->last_wait = (uint32_t)report->waits.count + 1;
    return vec_push(sweep->scope->budget, &report->waits, wait);
}

/* Takes a moment for each step of runnable time. When there is no room, every second one goes and
 * the step doubles. */
static void add_queued(Sweep *sweep, const StateSpan *span, int64_t ts, int64_t end)
{
    WaitReport *report = sweep->report;
    while (sweep->until_queued_ns < end - ts) {
        ts += sweep->until_queued_ns;
        if (report->queued_count == QUEUED_MOMENTS) {
            report->queued_count /= 2;
            for (size_t i = 0; i < report->queued_count; i++)
                report->queued[i] = report->queued[2 * i];
            sweep->queued_step_ns *= 2;
        }
        report->queued[report->queued_count++] = (QueuedMoment){ts, *span};
        sweep->until_queued_ns = sweep->queued_step_ns;
    }
    sweep->until_queued_ns -= end - ts;
}

static bool add_stretch(Sweep *sweep, WaitRow *row, int64_t ts, int64_t to)
{
    const Scope *scope = sweep->scope;
    for (int64_t end; ts < to; ts = end) {
        const StateSpan *span = state_at(&sweep->states, ts);
        end = MIN(span->end, to);
        row->times.ns[span->state] += end - ts;
        if (span->state == RUNNABLE) {
            add_queued(sweep, span, ts, end);
        } else if (span->state == BLOCKED) {
            row->waits++;
            int64_t weight = weigh(sweep, row, end - ts);
            if (weight && !add_wait(sweep, row, (TimeRange){ts, end}, weight))
                return scope_out_of_memory(scope);
        }
        if (++sweep->steps % STEPS_BETWEEN_CHECKS == 0 &&
            !progress_check(scope->progress, scope->error))
            return false;
    }
    return true;
}

static bool add_thread(Sweep *sweep, size_t thread)
{
    const Scope *scope = sweep->scope;
    const Schedule *schedule = &sweep->report->source->schedule;
    size_t index = scope->trace->threads.items[thread].process;
    const Process *process = &scope->trace->processes.items[index];
    TimeRange range = {
        MAX(scope->filter.range.from, process->first_time),
        MIN(scope->filter.range.to, MAX(process->last_time, schedule->horizons[index]))};
    const ZonePick *pick = sweep->options.pick;
    ZoneWalk *zones = &sweep->zones;
    state_walk_begin(&sweep->states, schedule, thread);
    zone_walk_begin(zones, scope, &sweep->report->labeller, thread);
    uint32_t row_of_thread = 0;
    static const ZoneStretch no_zone = {INT64_MIN, INT64_MAX, NO_ROW};
    for (int64_t ts = range.from, end; ts < range.to; ts = end) {
        const ZoneStretch *zone = sweep->zone =
            sweep->options.by_thread && !pick ? &no_zone : zone_at(zones, ts);
        end = MIN(zone->end, range.to);
        if (pick && (zone->row == NO_ROW || !zone_pick_has(pick, &zones->track, zone->row)))
            continue;
        WaitRow *row = find_row(sweep, thread, sweep->options.by_thread ? NO_LABEL : zone->label,
                                &row_of_thread);
        if (!row || zones->failed)
            return scope_out_of_memory(scope);
        if (!add_stretch(sweep, row, ts, end))
            return false;
    }
    zone_walk_end(zones);
    return true;
}

static bool is_wanted(const Scope *scope, const Waits *waits, size_t thread)
{
    return scope_has_thread(scope, thread) && schedule_has_thread(&waits->schedule, thread) &&
           (scope->filter.threads || (!thread_is_profiler(scope->trace, thread) &&
                                      !cpu_index_is_guest(&waits->cpus, thread)));
}

static int most_waiting_first(const void *left, const void *right)
{
    const WaitRow *a = left, *b = right;
    int64_t off_a = a->times.ns[RUNNABLE] + a->times.ns[BLOCKED];
    int64_t off_b = b->times.ns[RUNNABLE] + b->times.ns[BLOCKED];
    if (off_a != off_b)
        return ORDER_OF(off_b, off_a);
    if (a->times.ns[ON_CPU] != b->times.ns[ON_CPU])
        return ORDER_OF(b->times.ns[ON_CPU], a->times.ns[ON_CPU]);
    return a->label != b->label ? ORDER_OF(a->label, b->label) : ORDER_OF(a->thread, b->thread);
}

bool wait_report_build(const Scope *scope, Waits *waits, WaitOptions options, WaitReport *report)
{
    const Trace *trace = scope->trace;
    *report = (WaitReport){waits};
    if (!waits->schedule.is_known)
        return true;
    if ((!options.by_thread || options.pick) &&
        !labeller_open(scope, LABEL_NAME, &report->labels, &report->labeller))
        return false;
    Sweep sweep = {scope, options, report, .resolution = RESOLUTION, .queued_step_ns = 1000};
    sweep.row_of_label = mem_zeroed(scope->budget, report->labels.count, sizeof(uint32_t));
    if (!sweep.row_of_label)
        return scope_out_of_memory(scope);

    uint64_t switches = 0;
    report->covers_all_zones = true;
    for (size_t i = 0; i < trace->threads.count; i++) {
        if (scope_has_thread(scope, i) && !schedule_has_thread(&waits->schedule, i) &&
            table_count(trace_thread_table(trace, i, TABLE_ZONES)))
            report->covers_all_zones = false;
        Scan scan = table_scan(trace_thread_table(trace, i, TABLE_SWITCHES), scope->filter.range);
        if (is_wanted(scope, waits, i) && scan.next < scan.end)
            switches += scan.end - scan.next;
    }
    sweep.examines_all = switches <= MOST_SWITCHES_FOR_ALL_WAITS;
    for (size_t i = 0; i < trace->threads.count; i++)
        if (is_wanted(scope, waits, i) && !add_thread(&sweep, i))
            return false;
    for (size_t i = 0; i < report->rows.count; i++)
        for (size_t state = 0; state < RUN_STATE_COUNT; state++)
            report->total.ns[state] += report->rows.items[i].times.ns[state];
    vec_sort(&report->rows, most_waiting_first);
    return true;
}

enum { SUM_OF_WAKER, SUM_OF_REASON, SUM_OF_CALL, SUM_KINDS };

/* Returns the new sum, or -1 when out of memory. */
static int64_t add_to_sum(const Scope *scope, Map *sums, int kind, uint64_t key, int64_t ns)
{
    uint64_t *sum = map_slot(scope->budget, sums, key * SUM_KINDS + (uint64_t)kind);
    return sum ? (int64_t)(*sum += (uint64_t)ns) : -1;
}

bool wait_summary_add(const Scope *scope, Waits *waits, WaitSummary *summary, const Wait *wait)
{
    int64_t ns = wait->weight_ns;
    uint64_t who = wait->waker.tid == ABSENT ? 0 : (uint64_t)wait->waker.tid;
    uint32_t call = wait_call_id(waits, wait->callstack);
    int64_t by_waker = add_to_sum(scope, &summary->sums, SUM_OF_WAKER, who, ns);
    int64_t by_reason = add_to_sum(scope, &summary->sums, SUM_OF_REASON, wait->reason, ns);
    int64_t by_call = add_to_sum(scope, &summary->sums, SUM_OF_CALL, call, ns);
    if (by_waker < 0 || by_reason < 0 || by_call < 0)
        return scope_out_of_memory(scope);
    summary->total_ns += ns;
    summary->waker_count += who && by_waker == ns;
    if (by_waker > summary->waker_ns) {
        summary->waker_ns = by_waker;
        summary->waker = wait->waker;
        summary->process = scope->trace->threads.items[wait->thread].process;
    }
    if (by_reason > summary->reason_ns) {
        summary->reason_ns = by_reason;
        summary->reason = wait->reason;
    }
    if (by_call > summary->callstack_ns) {
        summary->callstack_ns = by_call;
        summary->callstack = wait->callstack;
    }
    return true;
}

bool wait_row_summary(const Scope *scope, const WaitReport *report, const WaitRow *row,
                      WaitSummary *summary)
{
    *summary = (WaitSummary){.waker = NO_SYSTEM_THREAD};
    FOR_WAITS_OF(wait, report, row)
    if (!wait_summary_add(scope, report->source, summary, wait))
        return false;
    map_free(&summary->sums);
    return true;
}

bool wait_split_measure(const Scope *scope, size_t thread, TimeRange range, WaitSplit *split)
{
    *split = (WaitSplit){.blocked.waker = NO_SYSTEM_THREAD};
    bool *threads = mem_zeroed(scope->budget, scope->trace->threads.count, sizeof *threads);
    if (!threads)
        return scope_out_of_memory(scope);
    threads[thread] = true;
    Scope alone = *scope;
    alone.filter = (Filter){range, NULL, threads};
    WaitReport report;
    if (!waits_open(&alone, &split->source) ||
        !wait_report_build(&alone, &split->source, (WaitOptions){.by_thread = true}, &report))
        return false;
    split->times = report.total;
    split->is_estimate = report.is_estimate;
    split->times.ns[UNTRACED] = range.to - range.from - state_times_known(&split->times);
    return !report.rows.count ||
           wait_row_summary(scope, &report, report.rows.items, &split->blocked);
}
