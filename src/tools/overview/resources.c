/* Findings on memory and locks. */
#include "analysis/code/stacks.h"
#include "analysis/memory/trends.h"
#include "analysis/waits/locks.h"
#include "base/clock.h"
#include "tools/overview/findings.h"
#include "tools/phrases.h"

enum { FEWEST_IN_A_LEAK = 5, LEAST_GROWTH = 16 * 1024 /* bytes */ };
enum { LEAST_CHURN_A_FRAME = 50 };
enum { LEAST_CHURN = 1000 /* in all, and in a second */, ALLOCATION_NS = 50 /* with its free */ };
#define STUCK_NS (500 * NS_PER_MS)

/* Set-up allocates early, and a capture that is cut leaves recent allocations. A leak goes on. */
static bool keeps_growing(const Overview *overview, const AllocationGroup *group)
{
    const Trace *trace = overview->scope.trace;
    const Process *process = &trace->processes.items[trace->pools.items[group->pool].process];
    int64_t lifetime = process->last_time - process->first_time;
    int64_t run = lifetime < overview->working_ns ? lifetime : overview->working_ns;
    return group->count >= FEWEST_IN_A_LEAK && group->last_ts - group->first_ts >= run / 2;
}

static void say_origin(Overview *overview, const AllocationGroup *group)
{
    const Trace *trace = overview->scope.trace;
    const Pool *pool = &trace->pools.items[group->pool];
    const char *zone = allocation_group_zone(trace, group);
    StackWalk walk = stack_walk_from_user(trace, group->callstack);
    FrameName spare;
    if (stack_next(&walk)) {
        finding_say(overview, " by %s", phrase_quoted(stack_frame_name(&walk.frame, &spare)).text);
        if (walk.frame.file && walk.frame.line)
            finding_say(overview, " at %.80s:%u", source_base_name(walk.frame.file),
                        walk.frame.line);
    } else if (zone) {
        finding_say(overview, " with no call stack (the largest in zone %s)",
                    phrase_quoted(zone).text);
    }
    if (!pool->is_default)
        finding_say(overview, " from pool %s",
                    phrase_quoted(trace_pool_name(trace, group->pool)).text);
    finding_say(overview, "%s", phrase_in_process(trace, pool->process).text);
}

static void say_group(Overview *overview, const AllocationGroup *group)
{
    finding_say(overview, "%s in %s", phrase_bytes(group->bytes).text,
                phrase_count(group->count, "allocation").text);
    say_origin(overview, group);
}

/* What is never freed is left to the finding of a leak, if there is one. Returns whether it wrote.
 */
static bool write_growth(Overview *overview, const MemoryTrends *growing, bool has_leak)
{
    const MemoryTrend *trend = NULL;
    for (size_t i = 0; i < growing->count && !trend; i++) {
        const MemoryTrend *next = &growing->items[i];
        if (next->held_bytes >= LEAST_GROWTH &&
            !(has_leak && next->unfreed_bytes * 2 > next->held_bytes))
            trend = next;
    }
    if (!trend)
        return false;
    finding_say(overview, "Steady growth of %s a second, to %s, allocated",
                phrase_bytes((int64_t)trend->bytes_per_second).text,
                phrase_bytes(trend->held_bytes).text);
    say_origin(overview, &trend->all);
    finding_say(overview, "%s.", trend->unfreed_bytes ? "" : "; it is freed only later");
    if (growing->count > 1)
        finding_say(overview, " %zu places grow in all.", growing->count);
    Json *json = finding_begin(overview, FINDING_GROWTH);
    json_rounded(json, "bytes_per_second", trend->bytes_per_second, 0);
    finding_next(overview, json, "memory_report", ABSENT);
    json_string(json, "show", "growth");
    finding_end(json, true);
    return true;
}

static void write_churn(Overview *overview, const MemoryTrend *trend)
{
    double rate = trend_churn_per_second(trend);
    /* A slow program has a low rate, however much it allocates in each frame. */
    bool fills_frames =
        overview->frame_count && trend->short_count / overview->frame_count >= LEAST_CHURN_A_FRAME;
    if (trend->short_count < LEAST_CHURN || (rate < LEAST_CHURN && !fills_frames))
        return;
    int64_t cost = trend->short_count * ALLOCATION_NS;
    finding_say(overview, "Churn: %s (%.0f a second)",
                phrase_count(trend->short_count, "short-lived allocation").text, rate);
    say_origin(overview, &trend->all);
    finding_say(overview, "; at a typical %d ns each, they cost %s.", ALLOCATION_NS,
                format_duration(cost).text);
    Json *json = finding_begin(overview, FINDING_CHURN);
    finding_cost(overview, FINDING_CHURN, cost);
    finding_next(overview, json, "memory_report", ABSENT);
    json_string(json, "show", "churn");
    finding_end(json, true);
}

bool find_memory(Overview *overview)
{
    MemoryReport report;
    if (!memory_measure(&overview->scope, &(MemoryQuestion){.skips_peak = true}, &report))
        return false;
    if (report.pools.count == 0)
        return true;
    int64_t bytes = 0, count = 0;
    const AllocationGroup *leak = NULL;
    for (size_t i = 0; i < report.groups.count; i++) {
        bytes += report.groups.items[i].bytes;
        count += report.groups.items[i].count;
        if (!leak && keeps_growing(overview, &report.groups.items[i]))
            leak = &report.groups.items[i];
    }

    MemoryTrendReport trends;
    if (!memory_trends(&overview->scope, NULL, &trends))
        return false;
    if (trends.churning.count)
        write_churn(overview, trends.churning.items);
    if (write_growth(overview, &trends.growing, leak) && !leak)
        return true;

    const char *unfreed = overview->is_recording ? "not freed yet" : "never freed";
    if (leak) {
        finding_say(overview, "Likely leak: ");
        say_group(overview, leak);
        finding_say(overview, ", made throughout the run and %s", unfreed);
        if (leak->count < count)
            finding_say(overview, "; %s unfreed in all", phrase_bytes(bytes).text);
    } else if (count) {
        finding_say(overview, "%s %s, with no sign of steady growth; the most is ",
                    phrase_bytes(bytes).text, unfreed);
        say_group(overview, report.groups.items);
    } else {
        finding_say(overview, "Every allocation was freed");
    }
    finding_say(overview, ".");
    Json *json = finding_begin(overview, leak ? FINDING_LEAK : FINDING_MEMORY);
    json_int(json, "unfreed_bytes", bytes);
    json_int(json, "unfreed_count", count);
    finding_next(overview, json, "memory_report", ABSENT);
    if (count == 0)
        json_string(json, "show", "peak");
    finding_end(json, true);
    return true;
}

static void say_lock(Overview *overview, size_t lock)
{
    const Trace *trace = overview->scope.trace;
    finding_say(overview, "lock %s%s", phrase_quoted(trace_lock_name(trace, lock)).text,
                phrase_in_process(trace, trace->locks.items[lock].process).text);
}

static void write_stuck_lock(Overview *overview, const LockStats *stats)
{
    const Trace *trace = overview->scope.trace;
    const LockSpell *wait = &stats->longest_unfinished_wait;
    finding_say(overview, "Possible deadlock: at the last event, %s had waited %s for ",
                phrase_thread(trace, wait->thread).text, format_duration(wait->dur).text);
    say_lock(overview, stats->lock);
    if (stats->last_holder != ABSENT)
        finding_say(overview, ", held by %s",
                    phrase_thread(trace, (size_t)stats->last_holder).text);
    finding_say(overview, ".");
    Json *json = finding_begin(overview, FINDING_STUCK_LOCK);
    json_int(json, "ts", wait->ts);
    json_int(json, "wait_ns", wait->dur);
    finding_next(overview, json, "lock_report", trace->locks.items[stats->lock].process);
    finding_end(json, true);
}

static void write_contention(Overview *overview, const LockReport *report)
{
    const Trace *trace = overview->scope.trace;
    const LockStats *worst = report->locks.items;
    bool matters = worst->blocked_ns >= NS_PER_MS && worst->blocked_ns >= overview->working_ns / 50;
    if (worst->contended == 0) {
        finding_say(overview, "No thread was blocked by a lock");
    } else {
        finding_say(overview, "%s blocked for %s on ",
                    matters ? "Threads were" : "Locks matter little: at most, threads were",
                    format_duration(worst->blocked_ns).text);
        say_lock(overview, worst->lock);
        finding_say(overview, ", in %lld of %s", (long long)worst->contended,
                    phrase_count(worst->acquisitions + worst->unfinished_waits, "attempt").text);
    }
    for (size_t i = 0; matters && i < report->blockings.count; i++) {
        const Blocking *blocking = &report->blockings.items[i];
        if (blocking->lock != worst->lock)
            continue;
        finding_say(overview, "; %s waited most, for %s",
                    phrase_thread(trace, blocking->waiter).text,
                    phrase_thread(trace, blocking->holder).text);
        break;
    }
    finding_say(overview, ".");
    Json *json = finding_begin(overview, matters ? FINDING_CONTENTION : FINDING_LOCKS);
    json_int(json, "blocked_ns", worst->blocked_ns);
    finding_next(overview, json, "lock_report", ABSENT);
    finding_end(json, true);
}

bool find_locks(Overview *overview)
{
    LockReport report;
    if (!locks_measure(&overview->scope, NULL, &report))
        return false;
    if (report.locks.count == 0)
        return true;
    const LockStats *stuck = report.locks.items;
    for (size_t i = 1; i < report.locks.count; i++)
        if (report.locks.items[i].longest_unfinished_wait.dur > stuck->longest_unfinished_wait.dur)
            stuck = &report.locks.items[i];
    if (stuck->longest_unfinished_wait.dur >= STUCK_NS)
        write_stuck_lock(overview, stuck);
    write_contention(overview, &report);
    return true;
}
