/* Writes a differential flame graph of two scopes: as folded stacks with two weights, the input of
 * flamegraph.pl, or as SVG. The base's weights are scaled to the new side's amount of work.
 * Read-only. */
#ifndef EXPORT_FLAME_DIFF_H
#define EXPORT_FLAME_DIFF_H

#include "analysis/compare/compare.h"
#include "analysis/trees/call_tree.h"

typedef struct {
    const Scope *base, *later;    /* with one budget */
    TreeOptions options;          /* the limits need not be set */
    const Comparison *comparison; /* of the same scopes */
} FlameDiff;

/* Both borrow `fd`. */
typedef bool FlameDiffFormat(const FlameDiff *diff, int fd);
FlameDiffFormat flame_diff_as_folded, flame_diff_as_svg;

/* What the weights of the tree are compared as. */
Subject flame_diff_subject(const TreeOptions *options);

#endif
