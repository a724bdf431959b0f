/* The anchor line: one line of a saved file's app info, which holds what Tracy's format has no
 * field for, such as the process's clock anchor, its ending and its oddities. Tracy shows that
 * line, and keeps it when it saves. No locking. */
#ifndef TRACY_FILE_ANCHOR_H
#define TRACY_FILE_ANCHOR_H

#include "base/buffer.h"
#include "store/builder.h"

void anchor_format(Buffer *out, const Trace *trace, const Process *process);

/* Returns whether `text` is such a line, and if so sets what it tells of `process`. */
bool anchor_parse(const char *text, Builder *builder, Process *process);

#endif
