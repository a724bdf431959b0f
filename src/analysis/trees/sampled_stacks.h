/* Turns the samples in a scope into call paths of function names. No locking. */
#ifndef ANALYSIS_TREES_SAMPLED_STACKS_H
#define ANALYSIS_TREES_SAMPLED_STACKS_H

#include "analysis/trees/paths.h"

/* Fills the labels, stacks, threads and profiler_samples of `paths`, whose scope is set. */
bool sampled_stacks(const TreeOptions *options, TreePaths *paths);

/* Gives each node of a tree that was made from these paths its file and line. */
bool sampled_lines(const TreeOptions *options, const TreePaths *paths, CallTree *tree);

#endif
