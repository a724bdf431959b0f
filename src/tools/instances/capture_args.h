/* The arguments that say what to keep of a live capture, shared by the tools that connect. */
#ifndef TOOLS_INSTANCES_CAPTURE_ARGS_H
#define TOOLS_INSTANCES_CAPTURE_ARGS_H

#include "capture/capture.h"
#include "tools/call.h"

/* `how` is the Brief of each: collect lists them by name only, and refers to live_connect. */
/* clang-format off */
#define ARGS_CAPTURE(how) \
    {"memory_limit_mb", ARG_NUMBER, "At this much memory, stop and keep the data; 0 for no " \
     "limit. By default TRACY_MCP_LIVE_MEMORY_LIMIT_MB", .max = 1e9, .brief = (how)}, \
    {"fetch_source", ARG_BOOLEAN, .help = "Ask the program for its source files, and keep them " \
     "in the capture", .brief = (how)}, \
    {"start_on", ARG_STRING, .help = "Store nothing until zone:NAME, zone:NAME>5ms, " \
     "message:TEXT, frame:NUMBER, frame>50ms or manual (start_capture)", .brief = (how)}, \
    {"stop_on", ARG_STRING, .help = "Stop after such an event", .brief = (how)}, \
    {"save_on", ARG_STRING, .help = "Save the window around each such event to output_dir, and " \
     "go on", .brief = (how)}, \
    {"max_saves", ARG_INTEGER, "Most files for save_on", .fallback = "100", .min = 1, .max = 1e6, \
     .brief = (how)}, \
    {"start_after_s", ARG_NUMBER, "Store nothing for this long", .max = 1e9, .brief = (how)}, \
    {"duration_s", ARG_NUMBER, "Stop after storing for this long", .max = 1e9, .brief = (how)}, \
    {"keep_last_s", ARG_NUMBER, "Keep only this recent a window, in memory and on disk", \
     .max = 1e9, .brief = (how)}
/* clang-format on */

/* Fills in what ARGS_CAPTURE covers, and creates the folder that "output_dir" names, if any. After
 * success the caller releases `options->event_files`. */
bool call_capture_options(Call *call, CaptureOptions *options, char output_dir[PATH_MAX]);

/* Reads HOST, HOST:PORT, [IPV6]:PORT or a URL of those. Leaves the port alone if there is none. */
bool parse_target(const char *typed, CaptureOptions *options, Error *error);

#endif
