#include "tools/waits/wait_words.h"

#include "analysis/untimed.h"
#include "base/clock.h"
#include "tools/phrases.h"

#include <sys/param.h>

enum { TEXT_BYTES = 200, STALLS_OF_A_KIND = 3 };

#define LEAST_CAUSE_SHARE 0.2

/* A stall matters from this fraction of the working time, and waiting for a CPU from this fraction
 * of both that and the time on one. */
enum { STALL_FRACTION = 50, QUEUE_FRACTION = 8 };

const char *no_switches_note(const Scope *scope)
{
    if (trace_is_untimed(scope->trace, scope->filter.processes, TABLE_SWITCHES))
        return "The context switches have no times, so running and waiting are "
               "unknown. " UNTIMED_REMEDY;
    if (trace_origin(scope->trace) != ORIGIN_TRACY)
        return "The trace has no context switches, so running and waiting are unknown.";
    return "Threads have no context switches, so running and waiting are unknown. Tracy records "
           "them when the program runs as root with tracefs mounted on Linux, or as administrator "
           "on Windows, and TRACY_NO_SYS_TRACE is not set.";
}

static void write_waker(Json *json, const char *key, const Waits *waits, size_t process,
                        SystemThreadId waker)
{
    const Trace *trace = waits->schedule.trace;
    const char *name = waker.thread == ABSENT
                           ? NULL
                           : trace_string(trace, trace->threads.items[waker.thread].name);
    json_excerpt(json, key, name ? name : phrase_system_thread(waits, process, waker).text,
                 TEXT_BYTES);
}

/* The phrase without its first word; NULL if it is empty. */
static const char *bare_call(const Phrase *call)
{
    return call->text[0] ? call->text + strlen(" in ") : NULL;
}

/* Nsight Systems records no wake-ups, and seldom a preemption. */
int64_t state_time_or_absent(const Trace *trace, const StateTimes *times, RunState state)
{
    if (state == RUNNABLE && !times->ns[RUNNABLE] && trace_origin(trace) == ORIGIN_NSIGHT)
        return ABSENT;
    return state == UNTRACED || state_times_known(times) > 0 ? times->ns[state] : ABSENT;
}

void json_estimated(Json *json)
{
    json_string(json, "estimated",
                "Wakers, reasons and calls go by a sample of the short waits; a "
                "narrower range examines them all.");
}

void json_wait_split(Call *call, const WaitSplit *split)
{
    Json *json = call->reply;
    const int64_t *ns = split->times.ns;
    static const char *const keys[] = {"cpu_ns", "runnable_ns", "blocked_ns"};
    for (RunState state = 0; state < UNTRACED; state++)
        json_int_or_null(json, keys[state],
                         state_time_or_absent(call->trace, &split->times, state));
    if (state_times_known(&split->times) > 0 && ns[UNTRACED])
        json_int(json, "unknown_ns", ns[UNTRACED]);
    if (!ns[BLOCKED])
        return;
    const WaitSummary *blocked = &split->blocked;
    Phrase place = phrase_wait_call(&split->source, blocked->callstack);
    if (blocked->waker.tid == ABSENT)
        json_string(json, "woken_by", NULL);
    else
        write_waker(json, "woken_by", &split->source, blocked->process, blocked->waker);
    json_string(json, "wait_reason", wait_reason_name(blocked->reason));
    json_string(json, "wait_call", bare_call(&place));
    if (split->is_estimate)
        json_estimated(json);
}

void rows_waker(Rows *rows, const Waits *waits, size_t process, SystemThreadId waker)
{
    if (waker.tid == ABSENT)
        rows_null(rows);
    else
        write_waker(rows_cell(rows, CELL_TEXT), NULL, waits, process, waker);
}

void rows_wait_call(Rows *rows, const Waits *waits, uint32_t callstack)
{
    Phrase place = phrase_wait_call(waits, callstack);
    rows_text(rows, bare_call(&place));
}

static const WaitRow *find_most_queued(const WaitReport *report, int64_t working_ns)
{
    const int64_t *total = report->total.ns;
    const WaitRow *most = NULL;
    for (size_t i = 0; i < report->rows.count; i++) {
        const WaitRow *row = &report->rows.items[i];
        if (!most || row->times.ns[RUNNABLE] > most->times.ns[RUNNABLE])
            most = row;
    }
    return total[RUNNABLE] >= MAX(MAX(total[ON_CPU], working_ns) / QUEUE_FRACTION, NS_PER_MS)
               ? most
               : NULL;
}

bool wait_findings_make(const Scope *scope, WaitOptions options, int64_t working_ns,
                        WaitFindings *findings)
{
    *findings = (WaitFindings){0};
    WaitReport *report = &findings->report;
    if (!waits_open(scope, &findings->waits) ||
        !wait_report_build(scope, &findings->waits, options, report))
        return false;
    if (report->rows.count == 0)
        return true;
    findings->most_queued = find_most_queued(report, working_ns);
    if (findings->most_queued && !crowding_measure(scope, report, &findings->crowding))
        return false;
    return options.by_thread ||
           (thread_roles_find(scope, &findings->waits.schedule, &findings->roles) &&
            stalls_find(scope, report, findings->roles, MAX(working_ns / STALL_FRACTION, NS_PER_MS),
                        STALLS_OF_A_KIND, &findings->stalls));
}

static void describe_row(Buffer *out, const WaitReport *report, const WaitRow *row)
{
    const Trace *trace = report->source->schedule.trace;
    if (row->label != NO_LABEL)
        buffer_printf(out, "zone %s on ",
                      phrase_quoted(report->labels.items[row->label].name).text);
    if (row->has_many_threads)
        buffer_add_text(out, "several threads");
    else
        buffer_printf(out, "%s%s", phrase_thread(trace, row->thread).text,
                      phrase_in_process(trace, trace->threads.items[row->thread].process).text);
}

static void describe_causes(Buffer *out, const WaitFindings *findings, const Stall *stall)
{
    size_t told = 0;
    for (size_t i = 0; i < COUNT_OF(stall->causes); i++) {
        const StallCause *cause = &stall->causes[i];
        const PathStep *step = &cause->step;
        /* On a busy machine, waiting for a CPU must not hide what the thread does once it has one.
         */
        bool is_behind_queue = i > 0 && stall->causes[0].step.state == RUNNABLE;
        if (cause->share < LEAST_CAUSE_SHARE / (is_behind_queue ? 4 : 1) ||
            step->awaited_by == ABSENT || step->state == UNTRACED)
            continue;
        buffer_printf(out, "%s %.0f%% %s %s%s, ", told ? ", and for" : " For", 100 * cause->share,
                      told ? "to" : "of that time the wait led to",
                      cause->has_many_threads ? "threads such as " : "",
                      phrase_system_thread(&findings->waits, stall->summary.process,
                                           (SystemThreadId){0, step->thread})
                          .text);
        if (step->state == BLOCKED)
            buffer_printf(out, "%s%s", wait_reason_phrase(step->reason),
                          phrase_wait_call(&findings->waits, step->callstack).text);
        else
            buffer_add_text(out, step->state == ON_CPU ? "running" : "waiting for a CPU");
        if (step->label != NO_LABEL)
            buffer_printf(out, " in zone %s",
                          phrase_quoted(findings->report.labels.items[step->label].name).text);
        told++;
    }
    buffer_add_text(out, told ? "." : "");
}

/* For waits that a thread could have ended, but none is named for. */
static const char *lack_of_waker(const WaitFindings *findings, const Stall *stall)
{
    const Waits *waits = &findings->waits;
    const Wait *wait = stall->typical;
    if (wait->range.to >= waits->schedule.horizons[stall->summary.process])
        return ", and still was at the last event";
    if (wait_reason_ending(stall->summary.reason) == ENDED_BY_INTERRUPT)
        return "";
    if (!waits_tell_wakers(waits, wait->thread))
        return "; the capture does not tell who woke it";
    return wait_reason_ending(stall->summary.reason) == ENDED_BY_EITHER
               ? ", until a timeout or a device woke it"
               : "";
}

void describe_stall(Buffer *out, const WaitFindings *findings, const Stall *stall)
{
    const WaitSummary *summary = &stall->summary;
    buffer_printf(out, "%sFor %s, ", out->size ? " " : "", format_duration(summary->total_ns).text);
    describe_row(out, &findings->report, stall->row);
    buffer_printf(out, " was %s%s", wait_reason_phrase(summary->reason),
                  phrase_wait_call(&findings->waits, summary->callstack).text);
    if (summary->waker.tid != ABSENT)
        buffer_printf(
            out, ", %s%s by %s",
            summary->waker_ns < summary->total_ns / 2        ? "most often "
            : summary->waker_ns < summary->total_ns / 10 * 9 ? "mostly "
                                                             : "",
            stall->kind == STALL_ON_LOCK ? "held" : "woken",
            phrase_system_thread(&findings->waits, summary->process, summary->waker).text);
    else
        buffer_add_text(out, lack_of_waker(findings, stall));
    if (stall->kind == STALL_ON_SYSTEM && stall->count > 1)
        buffer_printf(out, ", typically %s at a time",
                      format_duration(stall->typical->range.to - stall->typical->range.from).text);
    buffer_add_text(out, ".");
    describe_causes(out, findings, stall);
}

static void describe_taker(Buffer *out, const Crowding *crowding)
{
    Phrase share = phrase_share(crowding->taken[crowding->main_taker], crowding->moments);
    if (crowding->main_taker == TAKEN_BY_OWN && crowding->wanting > crowding->cpus) {
        buffer_printf(out, " Threads outnumber CPUs: typically %lld wanted to run at once, on %s.",
                      (long long)crowding->wanting, phrase_count(crowding->cpus, "CPU").text);
    } else if (crowding->main_taker == TAKEN_BY_OWN) {
        buffer_printf(out,
                      " For %s of that time the program's own threads had the CPU, though they "
                      "did not outnumber the CPUs: look at affinity and priorities.",
                      share.text);
    } else if (crowding->main_taker == TAKEN_BY_PROFILER) {
        buffer_printf(out, " Tracy's own threads had the CPU for %s of that time.", share.text);
    } else if (crowding->main_taker == TAKEN_BY_NOBODY) {
        buffer_printf(out,
                      " The CPU was idle for %s of that time: it was slow to wake, or a quota "
                      "held the program back.",
                      share.text);
    } else {
        buffer_printf(out, " Other programs had the CPU for %s of that time", share.text);
        if (crowding->program)
            buffer_printf(out, " (%s for %s)", phrase_quoted(crowding->program).text,
                          phrase_share(crowding->taken_by_program, crowding->moments).text);
        buffer_add_text(out, ".");
    }
}

void describe_crowding(Buffer *out, const WaitFindings *findings)
{
    const int64_t *total = findings->report.total.ns, *most = findings->most_queued->times.ns;
    buffer_printf(out, "%sThreads waited %s for a CPU, and ran for %s; most in ",
                  out->size ? " " : "", format_duration(total[RUNNABLE]).text,
                  format_duration(total[ON_CPU]).text);
    describe_row(out, &findings->report, findings->most_queued);
    buffer_printf(out, ", which waited %s and ran for %s.", format_duration(most[RUNNABLE]).text,
                  format_duration(most[ON_CPU]).text);
    Crowding crowding = findings->crowding;
    if (crowding.moments == 0)
        return;
    describe_taker(out, &crowding);
    /* A busy machine must not hide that there are too many threads, nor the other way round. */
    Taker second = crowding.main_taker == TAKEN_BY_OWN ? TAKEN_BY_OTHER : TAKEN_BY_OWN;
    crowding.main_taker = second;
    if (4 * crowding.taken[second] >= crowding.moments &&
        (second == TAKEN_BY_OTHER || crowding.wanting > crowding.cpus))
        describe_taker(out, &crowding);
}
