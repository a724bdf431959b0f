/* Which thread marks the frames of a set. A capture does not say, so this goes by which thread was
 * running at the marks, and whose zones begin or end far closer to them than chance would have it.
 * Read-only on the trace; takes time in proportion to the number of threads. */
#ifndef ANALYSIS_FRAMES_FRAME_THREAD_H
#define ANALYSIS_FRAMES_FRAME_THREAD_H

#include "analysis/waits/stalls.h"

typedef struct {
    int64_t thread; /* ABSENT if the process has none */
    bool is_clear;  /* else it is only the best guess */
} FrameThread;

FrameThread frame_thread_find(const Schedule *schedule, size_t set);

/* The role of each thread, in the scope's budget. */
bool thread_roles_find(const Scope *scope, const Schedule *schedule, ThreadRole **roles);

#endif
