#include "analysis/trees/sampled_stacks.h"

#include "analysis/name_match.h"

typedef struct {
    const TreeOptions *options;
    TreePaths *paths;
    VEC(uint32_t) by_function; /* to 1 + its label */
} Labeller;

static bool add_frame(Labeller *labeller, uint32_t function, uint32_t frame)
{
    TreePaths *paths = labeller->paths;
    Budget *budget = paths->scope->budget;
    if (function >= labeller->by_function.count &&
        !vec_extend(budget, &labeller->by_function, function + 1 - labeller->by_function.count))
        return false;
    uint32_t *label = &labeller->by_function.items[function];
    if (!*label) {
        const CodeFrame *first = &paths->code.frames.items[frame];
        TreeLabel added = {.name = paths->code.functions.items[function],
                           .file = first->file ? first->file : first->image};
        if (!vec_push(budget, &paths->labels, added))
            return false;
        *label = (uint32_t)paths->labels.count;
    }
    return vec_push(budget, &paths->stack_labels, *label - 1) &&
           vec_push(budget, &paths->stack_frames, frame);
}

static bool add_stack(Labeller *labeller, uint32_t callstack, int64_t samples)
{
    TreePaths *paths = labeller->paths;
    CodeIndex *code = &paths->code;
    size_t first = paths->stack_labels.count;
    if (!code_read_stack(code, callstack))
        return false;
    for (size_t depth = code->stack.count; depth-- > 0;) {
        uint32_t frame = code->stack.items[depth], function = code->frames.items[frame].function;
        if (labeller->options->fold_kernel && code->frames.items[frame].owner == OWNER_KERNEL &&
            !code_fold_kernel(code, &depth, &function))
            return false;
        if (!add_frame(labeller, function, frame))
            return false;
    }
    SampledStack stack = {first, paths->stack_labels.count - first, samples};
    return vec_push(paths->scope->budget, &paths->stacks, stack);
}

/* Leaves the threads with only those samples that have a function of that name on their stack. */
static bool narrow_threads(const TreePaths *paths, const char *name, SampleCounts *counts)
{
    const Scope *scope = paths->scope;
    MatchKind best = MATCH_NONE;
    MatchKind *kinds = mem_zeroed(scope->budget, paths->labels.count, sizeof *kinds);
    if (!kinds)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < paths->labels.count; i++) {
        kinds[i] = name_compare(name, paths->labels.items[i].name);
        best = kinds[i] > best ? kinds[i] : best;
    }
    const SampledStack *stack = paths->stacks.items;
    for (size_t i = 0; i < scope->trace->callstacks.count; i++) {
        if (!counts->by_callstack[i])
            continue;
        bool has_name = false;
        for (size_t j = 0; j < stack->count && !has_name; j++)
            has_name = kinds[paths->stack_labels.items[stack->first + j]] == best;
        counts->by_callstack[i] *= has_name;
        stack++;
    }
    for (size_t i = 0; i < counts->threads.count; i++)
        counts->threads.items[i].samples = 0;
    return samples_recount_threads(scope, counts);
}

bool sampled_stacks(const TreeOptions *options, TreePaths *paths)
{
    const Scope *scope = paths->scope;
    SampleCounts counts;
    if (!code_index_open(scope, options->full_names, &paths->code) ||
        !samples_count(&paths->code, &(SampleQuestion){options->zone, options->keep_profiler},
                       &counts))
        return false;
    Labeller labeller = {options, paths};
    for (size_t i = 0; i < scope->trace->callstacks.count; i++) {
        if (i % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        if (counts.by_callstack[i] && !add_stack(&labeller, (uint32_t)i, counts.by_callstack[i]))
            return scope_out_of_memory(scope);
    }
    if (options->name && !narrow_threads(paths, options->name, &counts))
        return false;
    paths->threads = counts.threads;
    paths->profiler_samples = counts.profiler_samples;
    return true;
}

typedef struct {
    const TreeOptions *options;
    const TreePaths *paths;
    CallTree *tree;
    Map children;  /* 1 + a node, or 0 for the roots, and a label: to 1 + the child */
    Map samples;   /* by node and line */
    int64_t *most; /* by node: the samples of its line so far */
} LineFinder;

static bool index_children(LineFinder *finder)
{
    Budget *budget = finder->paths->scope->budget;
    const TreeNode *nodes = finder->tree->nodes.items;
    uint64_t *latest = mem_zeroed(budget, finder->tree->nodes.count + 1, sizeof *latest);
    for (size_t i = 0; latest && i < finder->tree->nodes.count; i++) {
        uint64_t label = (uint64_t)(nodes[i].label - finder->paths->labels.items);
        if (!map_put(budget, &finder->children, latest[nodes[i].depth] << 32 | label, i + 1))
            return false;
        latest[nodes[i].depth + 1] = i + 1;
    }
    return latest != NULL;
}

static bool add_to_line(LineFinder *finder, uint64_t node, const CodeFrame *frame, int64_t samples)
{
    if (!frame->file || !frame->line)
        return true;
    uint64_t *sum =
        map_slot(finder->paths->scope->budget, &finder->samples, node << 32 | frame->line);
    if (!sum)
        return false;
    *sum += (uint64_t)samples;
    if ((int64_t)*sum > finder->most[node]) {
        finder->most[node] = (int64_t)*sum;
        finder->tree->nodes.items[node].file = frame->file;
        finder->tree->nodes.items[node].line = frame->line;
    }
    return true;
}

/* Takes the same way through the tree as the stack's weight did. Of a function's calls to itself,
 * the innermost gives the line. */
static bool follow_stack(LineFinder *finder, const SampledStack *stack)
{
    const TreePaths *paths = finder->paths;
    const uint32_t *labels = paths->stack_labels.items + stack->first;
    bool bottom_up = finder->options->bottom_up, folds = !finder->options->keep_recursion;
    uint64_t node = 0;
    for (size_t step = 0; step < stack->count; step++) {
        size_t at = bottom_up ? stack->count - 1 - step : step;
        if ((!node && paths->named && !paths->named[labels[at]]) ||
            (folds && at + 1 < stack->count && labels[at + 1] == labels[at]))
            continue;
        const uint64_t *child = map_find(&finder->children, node << 32 | labels[at]);
        if (!child)
            break;
        node = *child;
        uint32_t frame = paths->stack_frames.items[stack->first + at];
        if (!add_to_line(finder, node - 1, &paths->code.frames.items[frame], stack->samples))
            return false;
    }
    return true;
}

bool sampled_lines(const TreeOptions *options, const TreePaths *paths, CallTree *tree)
{
    const Scope *scope = paths->scope;
    LineFinder finder = {options, paths, tree,
                         .most = mem_zeroed(scope->budget, tree->nodes.count, sizeof(int64_t))};
    if (!finder.most || !index_children(&finder))
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < paths->stacks.count; i++) {
        if (i % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        if (!follow_stack(&finder, &paths->stacks.items[i]))
            return scope_out_of_memory(scope);
    }
    return true;
}
