/* The arguments that say what to keep of a live capture, shared by the tools that connect. */
#ifndef TOOLS_INSTANCES_CAPTURE_ARGS_H
#define TOOLS_INSTANCES_CAPTURE_ARGS_H

#include "capture/capture.h"
#include "tools/call.h"

/* clang-format off */
#define ARGS_CAPTURE \
    {"memory_limit_mb", ARG_NUMBER, "At this much memory, stop and keep the data; 0 for no " \
     "limit. By default TRACY_MCP_LIVE_MEMORY_LIMIT_MB", .max = 1e9}, \
    {"fetch_source", ARG_BOOLEAN, .help = "Ask the program for its source files, and keep them " \
     "in the capture"}, \
    {"start_on", ARG_STRING, .help = "Store nothing until zone:NAME, message:TEXT, " \
     "frame:NUMBER (if it has passed, the next frame), or manual (start_capture)"}, \
    {"stop_on", ARG_STRING, .help = "Stop after zone:NAME, message:TEXT or frame:NUMBER"}, \
    {"start_after_s", ARG_NUMBER, "Store nothing for this long", .max = 1e9}, \
    {"duration_s", ARG_NUMBER, "Stop after storing for this long", .max = 1e9}, \
    {"keep_last_s", ARG_NUMBER, "Keep only this recent a window in memory", .max = 1e9}
/* clang-format on */

/* Fills in what ARGS_CAPTURE covers. */
bool call_capture_options(Call *call, CaptureOptions *options);

/* Reads HOST, HOST:PORT, [IPV6]:PORT or a URL of those. Leaves the port alone if there is none. */
bool parse_target(const char *typed, CaptureOptions *options, Error *error);

#endif
