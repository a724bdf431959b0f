#include "analysis/waits/wakers.h"

#include "base/clock.h"

#include <sys/param.h>

/* A remembered verdict is one of these bits, or'ed with the reason. */
enum { VERDICT_KNOWN = 0x80, VERDICT_TIMER = 0x40, VERDICT_REASON = 0x3f };
enum { NOT_LOOKED, HAS_THEM, LACKS_THEM };

enum {
    /* Linux takes a wait's call stack at the switch or just before; Windows as the wait ends. */
    STACK_EARLY_NS = 20000,
    /* From the interrupt that wakes a thread to the preemption that it causes. */
    PREEMPTION_DELAY_NS = 50000,
    /* A timeout is counted from just before the switch, and Linux lets it run 50 us over. */
    TIMEOUT_EARLY_NS = 15000,
    TIMEOUT_LATE_NS = 75000,
    /* A thread that runs this long on both sides of a wake-up shows no sign of having caused it. */
    UNDISTURBED_NS = 100000,
};

typedef struct WaitCalls {
    Scope scope;
    CodeIndex code;
    bool is_open;     /* that takes time, so it is left until a call is asked for */
    uint32_t *frames; /* by call stack: 1 + its call in `code.frames`, or 0 until it is known */
} WaitCalls;

bool waits_open(const Scope *scope, Waits *waits)
{
    WaitCalls *calls = waits->calls = mem_alloc(scope->budget, sizeof *calls);
    if (!calls)
        return scope_out_of_memory(scope);
    *calls = (WaitCalls){*scope, .frames = mem_zeroed(scope->budget, scope->trace->callstacks.count,
                                                      sizeof(uint32_t))};
    calls->scope.filter = NO_FILTER;
    waits->verdicts = mem_zeroed(scope->budget, scope->trace->callstacks.count, 1);
    waits->has_wakeup_cpus = mem_zeroed(scope->budget, scope->trace->processes.count, 1);
    waits->has_slices = mem_zeroed(scope->budget, scope->trace->threads.count, 1);
    if (!waits->has_slices || !waits->verdicts || !calls->frames || !waits->has_wakeup_cpus)
        return scope_out_of_memory(scope);
    return schedule_open(scope, &waits->schedule) && cpu_index_open(scope, &waits->cpus);
}

static uint8_t verdict_of(Waits *waits, uint32_t callstack)
{
    if (!waits->verdicts[callstack]) {
        StackVerdict verdict = wait_stack_verdict(waits->schedule.trace, callstack);
        waits->verdicts[callstack] =
            VERDICT_KNOWN | (verdict.is_timer_interrupt ? VERDICT_TIMER : 0) | verdict.reason;
    }
    return waits->verdicts[callstack];
}

/* The first stack in the range. Mostly there is one for each switch, so `guess` is tried first. */
static uint32_t stack_within(const Trace *trace, size_t thread, TimeRange range, uint64_t guess)
{
    const Table *stacks = trace_thread_table(trace, thread, TABLE_SWITCH_SAMPLES);
    uint64_t row = guess;
    int64_t guessed =
        row >= stacks->first && row < stacks->end ? table_get(stacks, row, SAMPLE_TS) : ABSENT;
    if (guessed < range.from || guessed >= range.to)
        row = table_seek(stacks, range.from);
    return row < stacks->end && table_get(stacks, row, SAMPLE_TS) < range.to
               ? (uint32_t)table_get(stacks, row, SAMPLE_CALLSTACK)
               : 0;
}

static const Table *switches_of(const Waits *waits, const StateSpan *span)
{
    return trace_thread_table(waits->schedule.trace, span->thread, TABLE_SWITCHES);
}

uint32_t wait_callstack(const Waits *waits, const StateSpan *span)
{
    if (span->state != BLOCKED && span->state != RUNNABLE)
        return 0;
    const Table *switches = switches_of(waits, span);
    int64_t start = table_get(switches, span->row, SWITCH_START);
    int64_t dur = table_get(switches, span->row, SWITCH_DUR);
    if (start == ABSENT || dur == ABSENT)
        return 0;
    TimeRange range = {start + MAX(dur - STACK_EARLY_NS, dur > 0), start + dur + 1};
    if (table_get(switches, span->row, SWITCH_STATE) < LINUX_UNINTERRUPTIBLE &&
        span->row + 1 < switches->end) {
        int64_t again = table_get(switches, span->row + 1, SWITCH_START);
        range.to = again == ABSENT ? range.to : again + 1;
    }
    return stack_within(waits->schedule.trace, span->thread, range, span->row);
}

WaitReason wait_reason(Waits *waits, const StateSpan *span, uint32_t callstack)
{
    if (span->state != BLOCKED && span->state != RUNNABLE)
        return WAIT_UNEXPLAINED;
    if (waits->schedule.trace->threads.items[span->thread].is_fiber)
        return WAIT_FIBER;
    const Table *switches = switches_of(waits, span);
    int64_t state = table_get(switches, span->row, SWITCH_STATE);
    int64_t reason = table_get(switches, span->row, SWITCH_REASON);
    WaitReason by_stack = verdict_of(waits, callstack) & VERDICT_REASON;
    if (span->state == BLOCKED)
        return blocking_reason(state, reason, by_stack);
    return switch_was_preemption(state) ? preemption_reason(reason, by_stack) : WAIT_WOKEN;
}

/* Clients before Tracy 0.12 do not tell on which CPU a wake-up happened, and the CPU that the
 * thread then ran on stands in for it. That is right only if the process had but one. */
static bool tells_wakeup_cpus(const Trace *trace, size_t process)
{
    int64_t cpus[CHUNK_ROWS], wakeup_cpus[CHUNK_ROWS], starts[CHUNK_ROWS], first_cpu = ABSENT;
    bool has_one_cpu = true;
    for (size_t thread = 0; thread < trace->threads.count; thread++) {
        if (trace->threads.items[thread].process != process ||
            trace->threads.items[thread].is_fiber)
            continue;
        const Table *switches = trace_thread_table(trace, thread, TABLE_SWITCHES);
        Span span;
        for (Scan scan = table_scan(switches, ALL_TIME); scan_next(&scan, &span);) {
            table_read(switches, span, SWITCH_START, starts);
            table_read(switches, span, SWITCH_CPU, cpus);
            table_read(switches, span, SWITCH_WAKEUP_CPU, wakeup_cpus);
            for (size_t i = 0; i < span.count; i++) {
                if (starts[i] == ABSENT)
                    continue;
                if (cpus[i] != wakeup_cpus[i])
                    return true;
                first_cpu = first_cpu == ABSENT ? cpus[i] : first_cpu;
                has_one_cpu &= cpus[i] == first_cpu;
            }
        }
    }
    return has_one_cpu;
}

/* The file of a group holds the slices of one machine, which need not be this thread's. */
static bool appears_in_slices(const Waits *waits, size_t index)
{
    enum { TRIES = 8 };
    const Table *switches = trace_thread_table(waits->schedule.trace, index, TABLE_SWITCHES);
    const Thread *thread = &waits->schedule.trace->threads.items[index];
    for (uint64_t i = 0; i < TRIES; i++) {
        uint64_t row = switches->first + i * table_count(switches) / TRIES;
        int64_t start = table_get(switches, row, SWITCH_START),
                dur = table_get(switches, row, SWITCH_DUR);
        if (start == ABSENT || dur == ABSENT)
            continue;
        SystemThreadId who = cpu_slice_at(&waits->cpus, thread->process,
                                          table_get(switches, row, SWITCH_CPU), start + dur / 2)
                                 .who;
        if (who.thread == (int64_t)index || who.tid == (int64_t)thread->tid)
            return true;
    }
    return false;
}

bool waits_tell_wakers(const Waits *waits, size_t thread)
{
    if (!schedule_has_thread(&waits->schedule, thread))
        return false;
    size_t process = waits->schedule.trace->threads.items[thread].process;
    uint8_t *has_cpus = &waits->has_wakeup_cpus[process], *has_slices = &waits->has_slices[thread];
    if (*has_cpus == NOT_LOOKED)
        *has_cpus = tells_wakeup_cpus(waits->schedule.trace, process) ? HAS_THEM : LACKS_THEM;
    if (*has_slices == NOT_LOOKED)
        *has_slices = appears_in_slices(waits, thread) ? HAS_THEM : LACKS_THEM;
    return *has_cpus == HAS_THEM && *has_slices == HAS_THEM;
}

static bool is_whole_milliseconds(int64_t dur)
{
    int64_t shifted = dur + TIMEOUT_EARLY_NS;
    return shifted >= NS_PER_MS && shifted % NS_PER_MS < TIMEOUT_EARLY_NS + TIMEOUT_LATE_NS;
}

/* For a wait that was ended on the CPU where it began, which is where its timer would fire. */
static bool looks_like_timeout(Waits *waits, const StateSpan *span, const CpuSlice *bystander)
{
    if (bystander->who.thread == ABSENT)
        return true;
    if (bystander->end < span->end + PREEMPTION_DELAY_NS) {
        uint32_t stack = stack_within(waits->schedule.trace, (size_t)bystander->who.thread,
                                      (TimeRange){span->end, bystander->end + 1}, 0);
        return verdict_of(waits, stack) & VERDICT_TIMER;
    }
    return is_whole_milliseconds(span->end - span->ts) &&
           bystander->ts < span->end - UNDISTURBED_NS &&
           bystander->end > span->end + UNDISTURBED_NS;
}

SystemThreadId wait_waker(Waits *waits, const StateSpan *span, WaitReason reason)
{
    const Trace *trace = waits->schedule.trace;
    const Table *switches = switches_of(waits, span);
    WaitEnding ending = wait_reason_ending(reason);
    if (span->state != BLOCKED || ending == ENDED_BY_INTERRUPT || span->row + 1 >= switches->end)
        return NO_SYSTEM_THREAD;
    size_t process = trace->threads.items[span->thread].process;
    if (!waits_tell_wakers(waits, span->thread))
        return NO_SYSTEM_THREAD;

    /* Where the wake-up was not recorded, the thread finds itself on the CPU. */
    int64_t cpu = table_get(switches, span->row + 1, SWITCH_WAKEUP_CPU);
    CpuSlice slice =
        cpu_slice_at(&waits->cpus, process, cpu, table_get(switches, span->row + 1, SWITCH_WAKEUP));
    if (slice.who.tid == ABSENT || slice.who.thread == span->thread ||
        slice.who.tid == (int64_t)trace->threads.items[span->thread].tid)
        return NO_SYSTEM_THREAD;
    if (ending == ENDED_BY_EITHER &&
        ((slice.who.thread != ABSENT && thread_is_profiler(trace, (size_t)slice.who.thread)) ||
         (cpu == table_get(switches, span->row, SWITCH_CPU) &&
          looks_like_timeout(waits, span, &slice))))
        return NO_SYSTEM_THREAD;
    return slice.who;
}

/* In the stack that was read last; past its end if there is none. Without source lines, it is the
 * first named function that is no library's. A return address can resolve to the inlined calls of
 * the next statement, so of the user's frames there, only the outermost is sure. */
static size_t depth_of_call(const CodeIndex *code)
{
    size_t count = code->stack.count, found = count, first_named = count;
    for (size_t depth = 0; depth < count; depth++) {
        const CodeFrame *frame = code_stack_frame(code, depth);
        if (frame->owner == OWNER_USER)
            found = depth;
        else if (frame->owner == OWNER_UNKNOWN && code->functions.items[frame->function][0] != '[')
            first_named = MIN(first_named, depth);
        if (found < count && (!frame->is_inlined || !code_is_after_call(code, frame)))
            return found;
    }
    return first_named;
}

/* NULL if the stack has no call, or there is no memory to find it. */
static const CodeFrame *find_call(WaitCalls *calls, uint32_t callstack)
{
    enum { NO_CALL = 1 }; /* the index's first frame is that of an empty stack */
    CodeIndex *code = &calls->code;
    uint32_t *known = &calls->frames[callstack];
    if (callstack && !*known) {
        calls->is_open = calls->is_open || code_index_open(&calls->scope, false, code);
        size_t depth =
            calls->is_open && code_read_stack(code, callstack) ? depth_of_call(code) : SIZE_MAX;
        *known = depth < code->stack.count ? 1 + code->stack.items[depth] : NO_CALL;
    }
    return *known > NO_CALL ? &code->frames.items[*known - 1] : NULL;
}

WaitCall wait_call(const Waits *waits, uint32_t callstack)
{
    const CodeFrame *frame = find_call(waits->calls, callstack);
    if (!frame)
        return (WaitCall){0};
    return (WaitCall){waits->calls->code.functions.items[frame->function],
                      frame->line ? frame->file : NULL, frame->line};
}

uint32_t wait_call_id(const Waits *waits, uint32_t callstack)
{
    const CodeFrame *frame = find_call(waits->calls, callstack);
    return frame ? (frame->function * UINT32_C(0x9e3779b1) + frame->line) << 1 | 1 : 0;
}
