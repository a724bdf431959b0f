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

static bool is_named(const Trace *trace, const Thread *thread, const char *wanted)
{
    char tid[24];
    snprintf(tid, sizeof tid, "%" PRIu64, thread->tid);
    const char *name = trace_string(trace, thread->name);
    return strcmp(tid, wanted) == 0 || (name && strcmp(name, wanted) == 0);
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

bool call_filter(Call *call, const Trace *trace, Filter *filter)
{
    *filter = NO_FILTER;
    if (!read_range(call, &filter->range) || !read_process(call, trace, filter))
        return false;
    const char *wanted = arg_string(call, "thread");
    if (!wanted && !filter->processes)
        return true;

    bool *threads = mem_zeroed(call->budget, trace->threads.count, sizeof *threads);
    if (!threads)
        return call_out_of_memory(call);
    bool any = false;
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        threads[i] = filter_has_process(filter, thread->process) &&
                     (!wanted || is_named(trace, thread, wanted));
        any |= threads[i];
    }
    filter->threads = threads;
    return any || !wanted || refuse_thread(call, trace, filter, wanted);
}
