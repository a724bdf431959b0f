#include "analysis/code/samples.h"

#include "analysis/code/zone_samples.h"
#include "analysis/untimed.h"
#include "analysis/zones/track.h"

static bool is_hidden(const Scope *scope, const SampleCounts *counts, size_t thread)
{
    return !counts->keep_profiler && thread_is_profiler(scope->trace, thread);
}

static bool is_searched(const Scope *scope, const SampleCounts *counts, size_t thread)
{
    return scope_has_thread(scope, thread) && (!counts->in_zone || counts->in_zone[thread]);
}

/* Reads the call stacks of a span's samples that are in the zone, and returns how many they are. */
static size_t read_callstacks(const Table *samples, Span span, const bool *in_zone,
                              int64_t callstacks[CHUNK_ROWS])
{
    table_read(samples, span, SAMPLE_CALLSTACK, callstacks);
    if (!in_zone)
        return span.count;
    size_t count = 0;
    for (size_t i = 0; i < span.count; i++) {
        callstacks[count] = callstacks[i];
        count += in_zone[span.first - samples->first + i];
    }
    return count;
}

typedef enum { ADD_TO_CALLSTACKS, COUNT_KEPT, COUNT_ALL } Pass;

static bool pass_over(const Scope *scope, SampleCounts *counts, size_t thread, Pass pass,
                      int64_t *counted)
{
    const Table *samples = trace_thread_table(scope->trace, thread, TABLE_SAMPLES);
    const bool *in_zone = counts->in_zone ? counts->in_zone[thread] : NULL;
    int64_t callstacks[CHUNK_ROWS];
    Span span;
    *counted = 0;
    for (Scan scan = table_scan(samples, scope->filter.range); scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        size_t count = read_callstacks(samples, span, in_zone, callstacks);
        for (size_t i = 0; pass == ADD_TO_CALLSTACKS && i < count; i++)
            counts->by_callstack[callstacks[i]]++;
        for (size_t i = 0; pass == COUNT_KEPT && i < count; i++)
            *counted += counts->by_callstack[callstacks[i]] != 0;
        *counted += pass == COUNT_KEPT ? 0 : (int64_t)count;
    }
    return true;
}

static int most_samples_first(const void *left, const void *right)
{
    const SampledThread *a = left, *b = right;
    return a->samples != b->samples ? ORDER_OF(b->samples, a->samples)
                                    : ORDER_OF(a->thread, b->thread);
}

bool samples_recount_threads(const Scope *scope, SampleCounts *counts)
{
    size_t kept = 0;
    for (size_t i = 0; i < counts->threads.count; i++) {
        SampledThread thread = counts->threads.items[i];
        if (!thread.is_hidden &&
            !pass_over(scope, counts, thread.thread, COUNT_KEPT, &thread.samples))
            return false;
        if (thread.samples)
            counts->threads.items[kept++] = thread;
    }
    counts->threads.count = kept;
    vec_sort(&counts->threads, most_samples_first);
    return true;
}

static bool leave_out_profiler(CodeIndex *index, SampleCounts *counts)
{
    const Scope *scope = index->scope;
    int64_t left_out = 0;
    for (uint32_t i = 0; i < scope->trace->callstacks.count; i++) {
        bool is_profiler = false;
        if ((i % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error)) ||
            (counts->by_callstack[i] && !code_is_profiler_time(index, i, &is_profiler)))
            return false;
        if (is_profiler) {
            left_out += counts->by_callstack[i];
            counts->by_callstack[i] = 0;
        }
    }
    counts->total -= left_out;
    counts->profiler_samples += left_out;
    return !left_out || samples_recount_threads(scope, counts);
}

bool samples_can_be_filtered(const Scope *scope, bool by_zone)
{
    return !(by_zone || filter_has_range(&scope->filter)) ||
           !trace_is_untimed(scope->trace, scope->filter.processes, TABLE_SAMPLES);
}

bool samples_count(CodeIndex *index, const SampleQuestion *question, SampleCounts *counts)
{
    const Scope *scope = index->scope;
    *counts = (SampleCounts){
        .by_callstack = mem_zeroed(scope->budget, scope->trace->callstacks.count, sizeof(int64_t)),
        .keep_profiler = question->keep_profiler};
    if (!counts->by_callstack)
        return scope_out_of_memory(scope);
    if (!samples_can_be_filtered(scope, question->zone))
        return fail(scope->error, ERROR_INVALID_ARGUMENT,
                    "these samples have no times, so no zone or time range can select them. %s",
                    UNTIMED_REMEDY);
    if (question->zone && !zone_samples_find(scope, question->zone, &counts->in_zone))
        return false;
    for (size_t i = 0; i < scope->trace->threads.count; i++) {
        SampledThread thread = {i, 0, is_hidden(scope, counts, i)};
        if (is_searched(scope, counts, i) &&
            !pass_over(scope, counts, i, thread.is_hidden ? COUNT_ALL : ADD_TO_CALLSTACKS,
                       &thread.samples))
            return false;
        *(thread.is_hidden ? &counts->profiler_samples : &counts->total) += thread.samples;
        if (thread.samples && !vec_push(scope->budget, &counts->threads, thread))
            return scope_out_of_memory(scope);
    }
    vec_sort(&counts->threads, most_samples_first);
    return question->keep_profiler || leave_out_profiler(index, counts);
}

static void probe_zone(const Track *track, int64_t ts, ZonePoll *poll)
{
    uint64_t row = zone_open_at(track->zones, ts + 1);
    if (poll->count < ZONE_PROBES)
        poll->zones[poll->count++] = row == NO_ROW ? NULL : track_zone_name(track, row);
}

static bool poll_thread(const Scope *scope, const SampleCounts *counts, size_t thread,
                        ZonePoll *const *by_callstack)
{
    const Table *samples = trace_thread_table(scope->trace, thread, TABLE_SAMPLES);
    const bool *in_zone = counts->in_zone ? counts->in_zone[thread] : NULL;
    Track track = track_at(scope->trace, TABLE_ZONES, thread);
    int64_t callstacks[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(samples, scope->filter.range); scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        table_read(samples, span, SAMPLE_CALLSTACK, callstacks);
        for (size_t i = 0; i < span.count; i++) {
            ZonePoll *poll = by_callstack[callstacks[i]];
            if (!poll || (in_zone && !in_zone[span.first - samples->first + i]) ||
                poll->to_skip-- > 0)
                continue;
            poll->to_skip = poll->samples / ZONE_PROBES;
            probe_zone(&track, table_get(samples, span.first + i, SAMPLE_TS), poll);
        }
    }
    return true;
}

bool samples_poll_zones(const Scope *scope, const SampleCounts *counts,
                        ZonePoll *const *by_callstack)
{
    if (!samples_can_be_filtered(scope, true))
        return true;
    for (size_t i = 0; i < counts->threads.count; i++)
        if (!counts->threads.items[i].is_hidden &&
            !poll_thread(scope, counts, counts->threads.items[i].thread, by_callstack))
            return false;
    return true;
}

const char *zone_poll_winner(const ZonePoll *poll)
{
    for (size_t i = 0; i < poll->count; i++) {
        size_t votes = 0;
        for (size_t j = i; poll->zones[i] && j < poll->count; j++)
            votes += poll->zones[j] && strcmp(poll->zones[i], poll->zones[j]) == 0;
        if (votes * 3 >= poll->count * 2)
            return poll->zones[i];
    }
    return NULL;
}
