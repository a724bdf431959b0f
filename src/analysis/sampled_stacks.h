/* Turns the samples in a scope into call paths of function names. No locking. */
#ifndef ANALYSIS_SAMPLED_STACKS_H
#define ANALYSIS_SAMPLED_STACKS_H

#include "analysis/tree_paths.h"

/* Fills the labels, stacks, threads and profiler_samples of `paths`, whose scope is set. */
bool sampled_stacks(const TreeOptions *options, TreePaths *paths);

#endif
