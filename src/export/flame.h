/* Writes a call tree as folded stacks, the input of flamegraph.pl and speedscope, or draws it as an
 * SVG flame graph that has no script and loads nothing. Read-only. */
#ifndef EXPORT_FLAME_H
#define EXPORT_FLAME_H

#include "analysis/trees/call_tree.h"

/* Both set the limits in `options` themselves, borrow `fd` and leave the tree that they wrote in
 * `tree`. What the tree prunes is written as a frame named "[pruned]", so that the weights still
 * add up. */
typedef bool FlameFormat(const Scope *scope, TreeOptions options, int fd, CallTree *tree);
FlameFormat flame_as_folded, flame_as_svg;

#endif
