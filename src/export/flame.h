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

/* The rest are the parts of those two, for a graph that shows something else by its colours. */

#define FLAME_PRUNED_NAME "[pruned]"

typedef struct {
    unsigned colour;  /* 0xRRGGBB */
    const char *note; /* ends the box's tooltip */
} FlameMark;

void flame_add_folded_name(Buffer *path, const char *name);
bool flame_build_for_svg(const Scope *scope, TreeOptions options, CallTree *tree);
/* `marks` is by node, or NULL. `caption` ends the heading. It and the notes are not escaped. */
bool flame_draw(const Scope *scope, TreeSource source, const CallTree *tree, const FlameMark *marks,
                const char *caption, int fd);

#endif
