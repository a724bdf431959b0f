#include "analysis/name_match.h"
#include "base/text.h"
#include "tools/call.h"

#include <inttypes.h>
#include <stdio.h>

static bool read_range(Call *call, TimeRange *range)
{
    if (arg_given(call, "from_ns"))
        range->from = arg_integer(call, "from_ns");
    if (arg_given(call, "to_ns"))
        range->to = arg_integer(call, "to_ns");
    return range->from < range->to ||
           fail(call->error, ERROR_INVALID_ARGUMENT,
                "from_ns (%" PRId64 ") must be less than to_ns (%" PRId64 ")", range->from,
                range->to);
}

static bool read_process(Call *call, const Trace *trace, Filter *filter)
{
    if (!arg_given(call, "process_id"))
        return true;
    int64_t wanted = arg_integer(call, "process_id");
    if ((uint64_t)wanted >= trace->processes.count)
        return fail(call->error, ERROR_NOT_FOUND,
                    "there is no process_id %" PRId64 ": this instance has %zu, counted from 0. "
                    "The SQL table processes lists them with their pids",
                    wanted, trace->processes.count);
    bool *processes = mem_zeroed(call->budget, trace->processes.count, sizeof *processes);
    if (!processes)
        return call_out_of_memory(call);
    processes[wanted] = true;
    filter->processes = processes;
    return true;
}

/* A number is a tid or a whole name, never a part of one. */
static MatchKind match_thread(const Trace *trace, const Thread *thread, const char *wanted)
{
    char tid[24];
    snprintf(tid, sizeof tid, "%" PRId64, (int64_t)thread->tid); /* as replies show it */
    MatchKind kind = name_compare(wanted, trace_string(trace, thread->name));
    if (strcmp(tid, wanted) == 0)
        return MATCH_EXACT;
    return kind == MATCH_PART && !wanted[strspn(wanted, "-0123456789")] ? MATCH_NONE : kind;
}

static bool refuse_thread(Call *call, const Trace *trace, const Filter *filter, const char *wanted)
{
    NearMatches near = {.wanted = wanted};
    for (size_t i = 0; i < trace->threads.count; i++)
        if (filter_has_process(filter, trace->threads.items[i].process))
            near_consider(&near, trace_string(trace, trace->threads.items[i].name));
    error_set(call->error, ERROR_NOT_FOUND, "no thread has the name or tid \"%.200s\".", wanted);
    near_suggest(&near, call->error);
    error_append(call->error, " The SQL table threads lists them all.");
    return false;
}

/* Also narrows the processes to those that have such a thread. */
static bool read_thread(Call *call, const Trace *trace, Filter *filter, bool *threads)
{
    const char *wanted = arg_string(call, "thread");
    MatchKind best = MATCH_NONE;
    for (size_t i = 0; i < trace->threads.count; i++) {
        MatchKind kind = match_thread(trace, &trace->threads.items[i], wanted);
        if (threads[i] && kind > best)
            best = kind;
    }
    if (best == MATCH_NONE)
        return refuse_thread(call, trace, filter, wanted);
    bool *processes = mem_zeroed(call->budget, trace->processes.count, sizeof *processes);
    if (!processes)
        return call_out_of_memory(call);
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        threads[i] &= match_thread(trace, thread, wanted) == best;
        processes[thread->process] |= threads[i];
    }
    filter->processes = processes;
    return true;
}

bool call_filter(Call *call, const Trace *trace, Filter *filter)
{
    *filter = NO_FILTER;
    if (!read_range(call, &filter->range) || !read_process(call, trace, filter))
        return false;
    if (!arg_given(call, "thread") && !filter->processes)
        return true;

    bool *threads = mem_zeroed(call->budget, trace->threads.count, sizeof *threads);
    if (!threads)
        return call_out_of_memory(call);
    for (size_t i = 0; i < trace->threads.count; i++)
        threads[i] = filter_has_process(filter, trace->threads.items[i].process);
    filter->threads = threads;
    filter->keeps_threadless = !arg_given(call, "thread");
    return !arg_given(call, "thread") || read_thread(call, trace, filter, threads);
}

bool call_pick(Call *call, const char *argument, const char *noun, size_t count, ThingName *name_of,
               const bool **picked)
{
    *picked = NULL;
    NameMatch match = {.near.wanted = arg_string(call, argument)};
    if (!match.near.wanted)
        return true;
    for (size_t i = 0; i < count; i++)
        name_offer(&match, name_of(call->trace, i));
    if (!name_was_found(&match, noun, call->error))
        return false;
    bool *mask = mem_zeroed(call->budget, count, sizeof *mask);
    for (size_t i = 0; mask && i < count; i++)
        mask[i] = name_compare(match.near.wanted, name_of(call->trace, i)) == match.best;
    *picked = mask;
    return mask || call_out_of_memory(call);
}
