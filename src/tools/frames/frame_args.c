#include "tools/frames/frame_args.h"

#include "tools/phrases.h"

bool call_frame_set(Call *call, const Scope *scope, int64_t *set)
{
    const Trace *trace = call->trace;
    const bool *named;
    if (!call_pick(call, "frame_set", "frame set", trace->frame_sets.count, trace_frame_set_name,
                   &named))
        return false;
    *set = -1;
    for (size_t i = 0; i < trace->frame_sets.count && *set < 0; i++)
        if ((!named || named[i]) &&
            filter_has_process(&scope->filter, trace->frame_sets.items[i].process) &&
            frames_count_whole(trace, &trace->frame_sets.items[i]))
            *set = (int64_t)i;
    return true;
}

bool call_frame(Call *call, const FrameStats *stats, Frame *frame)
{
    const Trace *trace = call->trace;
    const FrameSet *set = &trace->frame_sets.items[stats->set];
    const Table *table = trace_table(trace, set->frames);
    int64_t first = frame_number(trace, set, table->first);
    uint64_t row = frames_worst(stats).row;
    if (arg_given(call, "frame") && arg_given(call, "at_ns"))
        return fail(call->error, ERROR_INVALID_ARGUMENT, "give frame or at_ns, not both");
    if (arg_given(call, "frame"))
        row = table->first + (uint64_t)(arg_integer(call, "frame") - first);
    else if (arg_given(call, "at_ns"))
        row = table_seek(table, arg_integer(call, "at_ns") + 1) - 1;
    if (row < table->first || row >= table->end)
        return fail(call->error, ERROR_NOT_FOUND,
                    "there is no such frame: %s has frames %lld to %lld, from %lld ns on",
                    phrase_quoted(trace_frame_set_name(trace, stats->set)).text, (long long)first,
                    (long long)frame_number(trace, set, table->end - 1),
                    (long long)table_get(table, table->first, FRAME_TS));

    *frame = (Frame){row, table_get(table, row, FRAME_TS), frame_duration(trace, set, row)};
    if (frame->dur == ABSENT) {
        frame->dur = trace->processes.items[set->process].last_time - frame->ts;
        json_string(call->reply, "note", "this frame never ended: dur runs to the last event");
    } else if (frame_is_startup(trace, set, row)) {
        json_string(call->reply, "note", "this is a start-up mark, left out of statistics");
    }
    frame->dur = frame->dur > 0 ? frame->dur : 0;
    return true;
}
