/* Presents zones and samples in one form, a depth-first walk of labelled steps, from which
 * call_tree.c grows its trees. Memory is the scope's budget's. No locking. */
#ifndef ANALYSIS_TREES_PATHS_H
#define ANALYSIS_TREES_PATHS_H

#include "analysis/trees/call_tree.h"

/* Steps in the order of a depth-first walk. Each one's caller is the latest of less depth. */
typedef struct {
    size_t size;
    int64_t depth[CHUNK_ROWS], label[CHUNK_ROWS], weight[CHUNK_ROWS], count[CHUNK_ROWS];
} Steps;

/* With `restart`, earlier steps are no callers of these. Returns false when out of memory. */
typedef bool StepsVisit(void *context, const Steps *steps, bool restart);

typedef struct {
    size_t first, count; /* in `stack_labels`, outermost first */
    int64_t samples;
} SampledStack;

typedef struct {
    const Scope *scope;
    TreeSource source;
    TreeLabels labels;
    const bool *named; /* by label: whether TreeOptions.name means it. NULL without a name */
    TableKind kind;    /* of the zones */
    struct TreeLabeller *labeller;
    VEC(SampledStack) stacks;
    VEC(uint32_t) stack_labels;
    VEC(uint32_t) stack_frames; /* beside `stack_labels`: each is an index in `code.frames` */
    CodeIndex code;
    SampledThreads threads;
    int64_t profiler_samples;
} TreePaths;

bool tree_paths_open(const Scope *scope, const TreeOptions *options, TreePaths *paths);
/* How many workers a walk is worth: from 1 to MAX_SCAN_WORKERS. */
size_t tree_paths_workers(const TreePaths *paths);
/* Each worker has one of `contexts`, and is given whole paths. May be repeated. */
bool tree_paths_walk(const TreePaths *paths, StepsVisit *visit, void *contexts, size_t context_size,
                     size_t workers);

#endif
