/* The arguments with which a call names a frame set and one of its frames. */
#ifndef TOOLS_FRAMES_FRAME_ARGS_H
#define TOOLS_FRAMES_FRAME_ARGS_H

#include "analysis/frames/frames.h"
#include "tools/call.h"

/* clang-format off */
#define ARG_FRAME_SET \
    {"frame_set", ARG_STRING, .help = "By default main, or else the first that has frames"}
#define ARGS_FRAME \
    {"frame", ARG_INTEGER, .help = "Its number; by default the worst frame"}, \
    {"at_ns", ARG_INTEGER, .help = "Instead, the last frame to begin by this time"}
/* clang-format on */

#define NO_FRAMES \
    "there are no whole frames here; they come from FrameMark, or from step() of PyTorch's " \
    "profiler. find_zones lists the slowest zones"

/* Sets `*set` to -1 if none of the sets that the call allows has a whole frame. */
bool call_frame_set(Call *call, const Scope *scope, int64_t *set);
/* A frame that never ended is taken up to the last event, and the reply gets a note. */
bool call_frame(Call *call, const FrameStats *stats, Frame *frame);

#endif
