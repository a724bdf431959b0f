/* Stores what a sampling profiler saw: samples with their call stacks, and context switches. */
#include "import/stages.h"

#include "store/stack_writer.h"

/* Callers further out are left out, which also ends a tree that has a circle. */
enum { DEEPEST_STACK = 4096 };

static int compare_samples(const void *left, const void *right)
{
    const Sample *a = left, *b = right;
    if (a->track != b->track)
        return ORDER_OF(a->track, b->track);
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF(a->node, b->node);
}

/* 0 if the node has no frames, and -1 on failure. */
static int64_t callstack_of(Import *import, StackWriter *stacks, uint32_t leaf)
{
    StackNode *nodes = import->nodes.items;
    if (nodes[leaf].callstack_process == stacks->process + 1)
        return nodes[leaf].callstack;
    for (uint32_t number = leaf + 1, depth = 0; number && depth < DEEPEST_STACK; depth++) {
        const StackNode *node = &nodes[number - 1];
        if (node->frame.function &&
            !stack_writer_push(stacks, stack_writer_frame(stacks, node->module, node->frame)))
            return -1;
        number = node->caller;
    }
    int64_t callstack = stack_writer_finish(stacks);
    nodes[leaf].callstack = (uint32_t)callstack;
    nodes[leaf].callstack_process = stacks->process + 1;
    return callstack;
}

static bool place_sample(Import *import, StackWriter *writers, const Sample *sample)
{
    Builder *builder = import->builder;
    ImportTrack *track = &import->tracks.items[sample->track];
    uint32_t process = import_index_of(import, track->process);
    int64_t thread = import_thread_of(import, track);
    int64_t callstack = import->nodes.items[sample->node].is_idle
                            ? 0
                            : callstack_of(import, &writers[process], sample->node);
    if (thread < 0 || callstack < 0)
        return false;
    TableKind kind = sample->is_wait ? TABLE_SWITCH_SAMPLES : TABLE_SAMPLES;
    if (callstack == 0)
        builder_count_oddity(builder, process, ODDITY_SKIPPED_SAMPLE);
    else if (import_admit(import, track->process, sample->ts, sample->ts))
        builder_add_row(builder, builder_thread_table(builder, (size_t)thread, kind),
                        [SAMPLE_TS] = sample->ts - import->origin, [SAMPLE_CALLSTACK] = callstack);
    return !builder->failed;
}

static int compare_gaps(const void *left, const void *right)
{
    return ORDER_OF(*(const int64_t *)left, *(const int64_t *)right);
}

/* Where a format does not tell the period, the median gap between a thread's samples does. */
static bool estimate_period(Import *import)
{
    VEC(int64_t) gaps = {0};
    const Sample *previous = NULL;
    for (size_t i = 0; i < import->samples.count; i++) {
        const Sample *sample = &import->samples.items[i];
        if (sample->is_wait)
            continue;
        if (previous && previous->track == sample->track &&
            !vec_push(import->scratch, &gaps, sample->ts - previous->ts))
            return false;
        previous = sample;
    }
    import_sort(&gaps, compare_gaps);
    Trace *trace = import->builder->trace;
    for (size_t i = 0; i < trace->processes.count && gaps.count; i++)
        if (!trace->processes.items[i].sampling_period)
            trace->processes.items[i].sampling_period = gaps.items[gaps.count / 2];
    vec_free(&gaps);
    return true;
}

bool import_place_samples(Import *import)
{
    if (!import->samples.count)
        return true;
    size_t processes = import->builder->trace->processes.count;
    StackWriter *writers = mem_zeroed(import->scratch, processes, sizeof *writers);
    if (!writers)
        return false;
    for (size_t i = 0; i < processes; i++)
        writers[i] = (StackWriter){import->builder, import->scratch, (uint32_t)i};
    import_sort(&import->samples, compare_samples);
    for (size_t i = 0; i < import->samples.count; i++)
        if (!place_sample(import, writers, &import->samples.items[i]))
            return false;
    bool done = estimate_period(import);
    vec_free(&import->samples);
    return done;
}

/* At one time a thread leaves a CPU before it, or another, gets one. */
static int compare_switches(const void *left, const void *right)
{
    const Switch *a = left, *b = right;
    if (a->track != b->track)
        return ORDER_OF(a->track, b->track);
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF(a->runs, b->runs);
}

/* `out` is NULL if the thread was still running when the trace ended. */
static bool place_stay(Import *import, const Switch *in, const Switch *out)
{
    ImportTrack *track = &import->tracks.items[in->track];
    int64_t thread = import_thread_of(import, track), ts = in->ts - import->origin;
    if (thread >= 0 && import_admit(import, track->process, in->ts, out ? out->ts : in->ts))
        builder_add_row(import->builder,
                        builder_thread_table(import->builder, (size_t)thread, TABLE_SWITCHES),
                        [SWITCH_WAKEUP] = ts, [SWITCH_START] = ts,
                        [SWITCH_DUR] = out ? out->ts - in->ts : ABSENT, [SWITCH_CPU] = in->cpu,
                        [SWITCH_WAKEUP_CPU] = in->cpu, [SWITCH_REASON] = -1,
                        [SWITCH_STATE] = out ? out->state : -1, [SWITCH_FIBER_HOST] = ABSENT);
    return !import->builder->failed;
}

bool import_place_switches(Import *import)
{
    import_sort(&import->switches, compare_switches);
    for (size_t i = 0; i < import->switches.count; i++) {
        const Switch *in = &import->switches.items[i];
        const Switch *next =
            i + 1 < import->switches.count && in[1].track == in->track ? in + 1 : NULL;
        if (!in->runs)
            continue;
        /* The file lost the end of this stay, so its length is unknown. */
        if (next && next->runs)
            builder_count_oddity(import->builder,
                                 import_index_of(import, import->tracks.items[in->track].process),
                                 ODDITY_MALFORMED_EVENT);
        else if (!place_stay(import, in, next))
            return false;
    }
    vec_free(&import->switches);
    return true;
}
