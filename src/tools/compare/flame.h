/* The differential flame graph of the export tool. It belongs to the call's thread. */
#ifndef TOOLS_COMPARE_FLAME_H
#define TOOLS_COMPARE_FLAME_H

#include "export/flame_diff.h"
#include "tools/compare/sides.h"

/* The tool needs ARGS_BASE. Adds its figures to the reply. */
bool call_write_flame_diff(Call *call, TreeOptions options, FlameDiffFormat *format, int fd);

#endif
