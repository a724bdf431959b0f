#include "analysis/trees/paths.h"

#include "analysis/name_match.h"
#include "analysis/trees/sampled_stacks.h"
#include "analysis/trees/zone_labels.h"
#include "analysis/zones/scan.h"

static bool resolve_function(TreePaths *paths, const char *name)
{
    const Scope *scope = paths->scope;
    NameMatch match = {.near.wanted = name};
    for (size_t i = 0; i < paths->labels.count; i++)
        name_offer(&match, paths->labels.items[i].name);
    if (!name_was_found(&match, "sampled function", scope->error))
        return false;
    bool *named = mem_zeroed(scope->budget, paths->labels.count, sizeof *named);
    for (size_t i = 0; named && i < paths->labels.count; i++)
        named[i] = name_compare(name, paths->labels.items[i].name) == match.best;
    paths->named = named;
    return named || scope_out_of_memory(scope);
}

bool tree_paths_open(const Scope *scope, const TreeOptions *options, TreePaths *paths)
{
    *paths =
        (TreePaths){.scope = scope, .source = options->source, .kind = tree_track_kind(options)};
    if (options->source == TREE_OF_ZONES) {
        if (!(paths->labeller = mem_alloc(scope->budget, sizeof *paths->labeller)))
            return scope_out_of_memory(scope);
        return tree_labeller_open(scope, options, paths->labeller, &paths->labels, &paths->named);
    }
    return sampled_stacks(options, paths) &&
           (!options->name || resolve_function(paths, options->name));
}

typedef struct {
    const TreePaths *paths;
    StepsVisit *visit;
    void *context;
    Steps steps;
    bool restart;
    ScanGap gap;
} Walker;

static bool flush(Walker *walker)
{
    bool visited = walker->visit(walker->context, &walker->steps, walker->restart);
    walker->steps.size = 0;
    walker->restart = false;
    return visited;
}

static bool add_step(Walker *walker, int64_t depth, uint32_t label, int64_t weight)
{
    Steps *steps = &walker->steps;
    steps->depth[steps->size] = depth;
    steps->label[steps->size] = label;
    steps->weight[steps->size] = weight;
    steps->count[steps->size] = 0;
    return ++steps->size < CHUNK_ROWS || flush(walker);
}

/* Ancestors that began outside the range, or went to another worker, weigh nothing but are part of
 * the path. */
static bool add_missed_ancestors(Walker *walker, const Track *track)
{
    for (size_t i = walker->gap.ancestors.count; i-- > 0;) {
        uint64_t row = walker->gap.ancestors.items[i];
        int64_t label;
        tree_labeller_read(walker->paths->labeller, track, (Span){row, 1}, &label);
        if (!add_step(walker, track_get(track, row, ZONE_DEPTH), (uint32_t)label, 0))
            return false;
    }
    return flush(walker);
}

static bool walk_span(void *state, const Track *track, Span span)
{
    Walker *walker = state;
    if (!scan_gap_before(walker->paths->scope->budget, &walker->gap, track, span))
        return false;
    walker->restart = walker->gap.is_new_track;
    if (!add_missed_ancestors(walker, track))
        return false;

    Steps *steps = &walker->steps;
    steps->size = span.count;
    track_read(track, span, ZONE_DEPTH, steps->depth);
    tree_labeller_read(walker->paths->labeller, track, span, steps->label);
    track_read(track, span, ZONE_SELF, steps->weight);
    for (size_t i = 0; i < span.count; i++) {
        steps->count[i] = steps->weight[i] != ABSENT;
        steps->weight[i] = steps->count[i] ? steps->weight[i] : 0;
    }
    return flush(walker);
}

static bool walk_stacks(Walker *walker)
{
    const TreePaths *paths = walker->paths;
    const Scope *scope = paths->scope;
    for (size_t i = 0; i < paths->stacks.count; i++) {
        if (i % CHUNK_ROWS == 0 &&
            !progress_report(scope->progress, i, paths->stacks.count, scope->error))
            return false;
        const SampledStack *stack = &paths->stacks.items[i];
        for (size_t depth = 0; depth < stack->count; depth++)
            if (!add_step(walker, (int64_t)depth, paths->stack_labels.items[stack->first + depth],
                          depth + 1 == stack->count ? stack->samples : 0))
                return scope_out_of_memory(scope);
    }
    return flush(walker) || scope_out_of_memory(scope);
}

size_t tree_paths_workers(const TreePaths *paths)
{
    return paths->source == TREE_OF_SAMPLES ? 1 : zone_scan_workers(paths->scope, paths->kind);
}

bool tree_paths_walk(const TreePaths *paths, StepsVisit *visit, void *contexts, size_t context_size,
                     size_t workers)
{
    Walker *walkers = mem_zeroed(paths->scope->budget, workers, sizeof *walkers);
    if (!walkers)
        return scope_out_of_memory(paths->scope);
    for (size_t i = 0; i < workers; i++) {
        walkers[i].paths = paths;
        walkers[i].visit = visit;
        walkers[i].context = (char *)contexts + i * context_size;
        walkers[i].restart = true;
    }
    bool done = paths->source == TREE_OF_SAMPLES ? walk_stacks(walkers)
                                                 : zone_scan(paths->scope, paths->kind, walk_span,
                                                             walkers, sizeof *walkers, workers);
    mem_free(walkers);
    return done;
}
