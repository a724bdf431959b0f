/* Findings from context switches: who blocks whom, and threads that wait for a CPU. */
#include "analysis/untimed.h"
#include "base/clock.h"
#include "tools/overview/findings.h"
#include "tools/phrases.h"
#include "tools/waits/wait_words.h"

#include <stdio.h>
#include <sys/param.h>

enum { TOP_NAMES = 3 };

static void write_untimed(Overview *overview)
{
    const Scope *scope = &overview->scope;
    bool samples = trace_is_untimed(scope->trace, scope->filter.processes, TABLE_SAMPLES);
    bool switches = trace_is_untimed(scope->trace, scope->filter.processes, TABLE_SWITCHES);
    if (!samples && !switches)
        return;
    finding_say(overview, "%s have no times, so %s unknown. " UNTIMED_REMEDY,
                !switches ? "Samples"
                : samples ? "Samples and context switches"
                          : "Context switches",
                !switches ? "the zone of each is"
                : samples ? "waits, and the zone of each sample, are"
                          : "waits are");
    finding_end(finding_begin(overview, FINDING_UNTIMED), false);
}

static void next_for_stall(Overview *overview, Json *json, const Stall *stall)
{
    const Trace *trace = overview->scope.trace;
    const Wait *wait = stall->typical;
    const Thread *thread = &trace->threads.items[wait->thread];
    if (stall->kind == STALL_ON_THREAD && wait->zone != NO_ROW) {
        finding_next_unfiltered(overview, json, "critical_path");
        json_int(json, "zone_id", zone_id(trace, wait->thread, wait->zone));
    } else if (stall->row->label != NO_LABEL) {
        finding_next(overview, json, "wait_report", ABSENT);
        json_string(json, "name", overview->waits->report.labels.items[stall->row->label].name);
    } else if (stall->kind == STALL_ON_THREAD && overview->waits->roles[wait->thread].frames) {
        finding_next_unfiltered(overview, json, "critical_path");
        json_int(json, "process_id", thread->process);
        json_int(json, "at_ns", wait->range.from);
    } else {
        char tid[24];
        snprintf(tid, sizeof tid, "%llu", (unsigned long long)thread->tid);
        finding_next_unfiltered(overview, json, "wait_report");
        json_int(json, "process_id", thread->process);
        json_string(json, "thread", tid);
    }
}

static void write_stalls(Overview *overview, StallKind kind)
{
    static const FindingKind findings[] = {FINDING_BLOCKED, FINDING_DEPENDENCY,
                                           FINDING_SYSTEM_WAIT};
    const Stalls *stalls = &overview->waits->stalls;
    const Stall *worst = NULL;
    for (size_t i = 0; i < stalls->count; i++) {
        const Stall *stall = &stalls->items[i];
        if (stall->kind != kind || (worst && stall->summary.reason == worst->summary.reason &&
                                    stall->summary.total_ns < worst->summary.total_ns / 5))
            continue;
        worst = worst ? worst : stall;
        describe_stall(&overview->summary, overview->waits, stall);
    }
    if (!worst)
        return;
    Json *json = finding_begin(overview, findings[kind]);
    finding_cost(overview, findings[kind], MIN(worst->summary.total_ns, overview->working_ns));
    json_int(json, "blocked_ns", worst->summary.total_ns);
    if (overview->waits->report.is_estimate)
        json_bool(json, "estimated", true);
    next_for_stall(overview, json, worst);
    finding_end(json, true);
}

static void write_cpu_queue(Overview *overview)
{
    const WaitFindings *waits = overview->waits;
    int64_t runnable_ns = waits->report.total.ns[RUNNABLE];
    describe_crowding(&overview->summary, waits);
    Json *json = finding_begin(overview, FINDING_CPU_QUEUE);
    /* Threads that wait side by side hold the program up only once. */
    int64_t side_by_side = MAX(waits->crowding.wanting - waits->crowding.cpus, 1);
    int64_t cost_ns = MIN(runnable_ns / side_by_side, waits->most_queued->times.ns[RUNNABLE]);
    finding_cost(overview, FINDING_CPU_QUEUE, MIN(cost_ns, overview->working_ns));
    json_int(json, "runnable_ns", runnable_ns);
    finding_next(overview, json, "wait_report", ABSENT);
    finding_end(json, true);
}

bool find_waits(Overview *overview)
{
    write_untimed(overview);
    WaitFindings *waits = mem_alloc(overview->call->budget, sizeof *waits);
    if (!waits)
        return call_out_of_memory(overview->call);
    if (!wait_findings_make(&overview->scope, (WaitOptions){0}, overview->working_ns, waits))
        return false;
    overview->waits = waits;
    for (StallKind kind = 0; kind < STALL_KIND_COUNT; kind++)
        write_stalls(overview, kind);
    if (waits->most_queued)
        write_cpu_queue(overview);
    return true;
}

/* Where the program's own threads crowd a zone out, faster code in it is not the first remedy. */
static bool is_crowded_out(const WaitFindings *waits, const WaitRow *row)
{
    return waits->crowding.moments && waits->crowding.main_taker == TAKEN_BY_OWN &&
           row->times.ns[RUNNABLE] >= row->times.ns[ON_CPU];
}

/* The zone with most time on a CPU, after `below`, among those that are or are not crowded out. */
static const WaitRow *next_hottest(const WaitFindings *waits, bool queues, const WaitRow *below)
{
    const WaitReport *report = &waits->report;
    const WaitRow *found = NULL;
    for (size_t i = 0; i < report->rows.count; i++) {
        const WaitRow *row = &report->rows.items[i];
        int64_t ns = row->times.ns[ON_CPU];
        bool comes_later = !below || ns < below->times.ns[ON_CPU] ||
                           (ns == below->times.ns[ON_CPU] && row > below);
        if (row->label != NO_LABEL && ns > 0 && is_crowded_out(waits, row) == queues &&
            comes_later && (!found || ns > found->times.ns[ON_CPU]))
            found = row;
    }
    return found;
}

static void say_hottest(Overview *overview, bool queues, int64_t least_ns, int64_t cpu_ns)
{
    const WaitReport *report = &overview->waits->report;
    const WaitRow *row = NULL;
    for (int i = 0; i < TOP_NAMES && (row = next_hottest(overview->waits, queues, row)) &&
                    row->times.ns[ON_CPU] >= least_ns;
         i++)
        finding_say(overview, "%s %s %s (%s)", i ? "," : "",
                    phrase_quoted(report->labels.items[row->label].name).text,
                    format_duration(row->times.ns[ON_CPU]).text,
                    phrase_share(row->times.ns[ON_CPU], cpu_ns).text);
    finding_say(overview, ".");
}

bool say_cpu_time(Overview *overview)
{
    const WaitReport *report = &overview->waits->report;
    StateTimes in_zones = {0};
    for (size_t i = 0; i < report->rows.count; i++)
        for (RunState state = 0; report->rows.items[i].label != NO_LABEL && state < RUN_STATE_COUNT;
             state++)
            in_zones.ns[state] += report->rows.items[i].times.ns[state];
    const int64_t *ns = in_zones.ns;
    if (ns[ON_CPU] <= 4 * ns[UNTRACED] || !report->covers_all_zones)
        return false;
    finding_say(overview, "Over all threads, zones ran for %s", format_duration(ns[ON_CPU]).text);
    bool is_split = state_time_or_absent(overview->scope.trace, &in_zones, RUNNABLE) != ABSENT;
    if (ns[RUNNABLE])
        finding_say(overview, "%s waited %s for a CPU", ns[BLOCKED] ? "," : " and",
                    format_duration(ns[RUNNABLE]).text);
    if (ns[BLOCKED])
        finding_say(overview, " and were %s for %s", is_split ? "blocked" : "off a CPU",
                    format_duration(ns[BLOCKED]).text);
    finding_say(overview, ".");
    const WaitRow *unhindered = next_hottest(overview->waits, false, NULL),
                  *queued = next_hottest(overview->waits, true, NULL);
    int64_t least_ns = ns[ON_CPU] / 20;
    bool says_queued = queued && (!unhindered || queued->times.ns[ON_CPU] >= least_ns);
    if (unhindered && (!queued || unhindered->times.ns[ON_CPU] >= least_ns)) {
        finding_say(overview, " Most self time on a CPU%s:",
                    says_queued ? ", of zones that were not crowded out" : "");
        say_hottest(overview, false, unhindered->times.ns[ON_CPU] / 100, ns[ON_CPU]);
    }
    if (says_queued) {
        finding_say(overview, " These ran for less time than they waited for a CPU:");
        say_hottest(overview, true, MIN(least_ns, queued->times.ns[ON_CPU]), ns[ON_CPU]);
    }
    return true;
}
