/* Call trees from zones or samples, pruned to their heaviest nodes. Every figure is exact, and
 * memory does not grow with the number of distinct paths. No locking. */
#ifndef ANALYSIS_TREES_CALL_TREE_H
#define ANALYSIS_TREES_CALL_TREE_H

#include "analysis/code/samples.h"

typedef enum { TREE_OF_ZONES, TREE_OF_SAMPLES } TreeSource;
#define TREE_SOURCE_CHOICES "zones|samples"

/* What makes two zones one node. By text, a zone that has one is labelled "name: text". */
typedef enum { TREE_BY_SITE, TREE_BY_NAME, TREE_BY_TEXT } TreeGrouping;
#define TREE_GROUPING_CHOICES "site|name|text"

typedef struct {
    TreeSource source;
    bool bottom_up; /* a node's children are its callers */
    /* Only what runs in the zones or functions with this name, as in name_match.h, and they are
     * the roots. NULL for all. */
    const char *name;
    size_t max_nodes, max_depth; /* at least 1 */
    double min_fraction;         /* of the tree's total, for a node to be kept */
    bool keep_recursion;         /* else a call to oneself stays in the same node */
    bool keep_profiler;          /* else samples in the profiler's own code are left out */
    bool full_names;             /* else functions lose their parameters and template arguments */
    bool fold_kernel;            /* a run of the kernel's frames becomes one, named by its entry */
    const char *zone;            /* only the samples taken inside these zones; NULL for all */
    TreeGrouping by;             /* for zones */
    bool gpu;                    /* for zones: those of GPU queues, with their time on the GPU */
} TreeOptions;

static inline TableKind tree_track_kind(const TreeOptions *options)
{
    return options->gpu ? TABLE_GPU_ZONES : TABLE_ZONES;
}

typedef struct {
    const char *name;
    const char *file; /* for samples, else the image; may be NULL */
    uint32_t line;    /* 0 for samples */
} TreeLabel;

typedef VEC(TreeLabel) TreeLabels;

/* Weights are nanoseconds of self time, or samples. `total` is `self`, `pruned` and the totals of
 * the children. In a bottom-up tree, `self` is what has no further caller. */
typedef struct {
    const TreeLabel *label;
    uint32_t depth;
    int64_t total, self, pruned;
    int64_t count; /* of zones: those at this node, or bottom-up those of its root with this path */
    const char *file; /* of samples: with `line`, where most of them pass through the function */
    uint32_t line;    /* 0 if that is not known */
} TreeNode;

typedef struct {
    VEC(TreeNode) nodes; /* each is followed by its descendants; siblings heaviest first */
    int64_t total;
    int64_t pruned;           /* roots that were left out */
    int64_t all_pruned;       /* with that of every node */
    int64_t profiler_samples; /* left out of `total` */
    SampledThreads threads;   /* most samples first */
} CallTree;

/* Zones, unless there are only samples. */
TreeSource tree_default_source(const Trace *trace);

bool call_tree_build(const Scope *scope, const TreeOptions *options, CallTree *tree);

#endif
