/* The labels of a tree of zones: by site, by name, or by name with the text after it. Once opened,
 * they may be read by any number of threads. Memory is the scope's budget's. */
#ifndef ANALYSIS_TREES_ZONE_LABELS_H
#define ANALYSIS_TREES_ZONE_LABELS_H

#include "analysis/trees/call_tree.h"
#include "analysis/zones/labels.h"

typedef struct TreeLabeller {
    Labeller names, texts;
    Map with_text; /* from a name's label and a text's, to the tree's label for the two */
} TreeLabeller;

/* Fills `labels`. With TreeOptions.name, sets `*named` to whether that means each of them. */
bool tree_labeller_open(const Scope *scope, const TreeOptions *options, TreeLabeller *labeller,
                        TreeLabels *labels, const bool **named);
void tree_labeller_read(const TreeLabeller *labeller, const Track *track, Span span, int64_t *out);

#endif
