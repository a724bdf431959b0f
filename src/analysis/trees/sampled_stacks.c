#include "analysis/trees/sampled_stacks.h"

#include "analysis/code/stacks.h"
#include "base/map.h"

enum { NO_LABEL = -1, PROFILER_LABEL = -2 };

typedef struct {
    const TreeOptions *options;
    TreePaths *paths;
    Map by_name;  /* hash to 1 + label; a collision moves on to the next hash */
    Map by_frame; /* hash of a frame's texts, by address, to its label */
    Buffer name;
} Labeller;

/* Both return NO_LABEL when out of memory. */
static int64_t label_of_name(Labeller *labeller, const char *name, const char *file)
{
    TreePaths *paths = labeller->paths;
    Budget *budget = paths->scope->budget;
    uint64_t hash = hash_bytes(name, strlen(name)), *slot;
    do
        slot = map_slot(budget, &labeller->by_name, hash++);
    while (slot && *slot && strcmp(paths->labels.items[*slot - 1].name, name) != 0);
    if (slot && !*slot) {
        TreeLabel label = {mem_string(budget, name), file, 0};
        if (label.name && vec_push(budget, &paths->labels, label))
            *slot = paths->labels.count;
    }
    return slot ? (int64_t)*slot - 1 : NO_LABEL;
}

static int64_t label_of_frame(Labeller *labeller, const WalkedFrame *frame)
{
    const char *texts[] = {frame->function, frame->file, frame->image};
    uint64_t key = hash_bytes((const void *)texts, sizeof texts);
    const uint64_t *known = map_find(&labeller->by_frame, key);
    if (known)
        return (int64_t)*known;

    int64_t label = PROFILER_LABEL;
    if (labeller->options->keep_profiler || !stack_frame_is_profiler(frame)) {
        buffer_truncate(&labeller->name, 0);
        stack_add_function(&labeller->name, frame, labeller->options->full_names);
        if (labeller->name.failed)
            return NO_LABEL;
        label = label_of_name(labeller, buffer_text(&labeller->name),
                              frame->file ? frame->file : frame->image);
    }
    return map_put(labeller->name.budget, &labeller->by_frame, key, (uint64_t)label) ? label
                                                                                     : NO_LABEL;
}

static void reverse(uint32_t *labels, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        uint32_t label = labels[i];
        labels[i] = labels[count - 1 - i];
        labels[count - 1 - i] = label;
    }
}

static bool add_stack(Labeller *labeller, uint32_t callstack, int64_t samples)
{
    TreePaths *paths = labeller->paths;
    Budget *budget = paths->scope->budget;
    size_t first = paths->stack_labels.count, known_end = first + 1;
    StackWalk walk = stack_walk(paths->scope->trace, callstack);
    /* An empty call stack counts as one unknown frame. */
    for (stack_next(&walk);;) {
        int64_t label = label_of_frame(labeller, &walk.frame);
        if (label == PROFILER_LABEL) {
            paths->stack_labels.count = first;
            paths->profiler_samples += samples;
            return true;
        }
        if (label == NO_LABEL || !vec_push(budget, &paths->stack_labels, (uint32_t)label))
            return false;
        if (walk.frame.function || walk.frame.image)
            known_end = paths->stack_labels.count;
        if (!stack_next(&walk))
            break;
    }
    /* An unwinder that loses its way ends on addresses that belong to nothing. */
    paths->stack_labels.count = known_end;
    SampledStack stack = {first, paths->stack_labels.count - first, samples};
    reverse(paths->stack_labels.items + first, stack.count);
    return vec_push(budget, &paths->stacks, stack);
}

static int compare_threads(const void *left, const void *right)
{
    const SampledThread *a = left, *b = right;
    return a->samples != b->samples ? ORDER_OF(b->samples, a->samples)
                                    : ORDER_OF(a->thread, b->thread);
}

static bool count_samples(const TreeOptions *options, TreePaths *paths, int64_t *by_callstack)
{
    const Scope *scope = paths->scope;
    int64_t callstacks[CHUNK_ROWS];
    for (size_t thread = 0; thread < scope->trace->threads.count; thread++) {
        if (!scope_has_thread(scope, thread))
            continue;
        bool hidden = !options->keep_profiler && thread_is_profiler(scope->trace, thread);
        const Table *samples = trace_thread_table(scope->trace, thread, TABLE_SAMPLES);
        int64_t samples_seen = 0;
        Span span;
        for (Scan scan = table_scan(samples, scope->filter.range); scan_next(&scan, &span);) {
            if (!progress_check(scope->progress, scope->error))
                return false;
            samples_seen += (int64_t)span.count;
            if (hidden) {
                paths->profiler_samples += (int64_t)span.count;
                continue;
            }
            table_read(samples, span, SAMPLE_CALLSTACK, callstacks);
            for (size_t i = 0; i < span.count; i++)
                by_callstack[callstacks[i]]++;
        }
        if (samples_seen && !vec_push(scope->budget, &paths->threads,
                                      (SampledThread){thread, samples_seen, hidden}))
            return scope_out_of_memory(scope);
    }
    vec_sort(&paths->threads, compare_threads);
    return true;
}

bool sampled_stacks(const TreeOptions *options, TreePaths *paths)
{
    const Scope *scope = paths->scope;
    size_t callstacks = scope->trace->callstacks.count;
    int64_t *samples = mem_zeroed(scope->budget, callstacks, sizeof *samples);
    if (!samples)
        return scope_out_of_memory(scope);
    if (!count_samples(options, paths, samples))
        return false;
    Labeller labeller = {.options = options, .paths = paths, .name.budget = scope->budget};
    for (size_t i = 0; i < callstacks; i++) {
        if (i % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        if (samples[i] && !add_stack(&labeller, (uint32_t)i, samples[i]))
            return scope_out_of_memory(scope);
    }
    return true;
}
