/* What the tools that use the history share. It belongs to the call's thread. */
#ifndef TOOLS_HISTORY_HISTORY_CALL_H
#define TOOLS_HISTORY_HISTORY_CALL_H

#include "history/runs.h"
#include "tools/call.h"

/* For compare. */
/* clang-format off */
#define ARGS_HISTORY_BASE \
    {"base_project", ARG_STRING, .help = "The base is this project's last archived runs"}, \
    {"base_labels", ARG_STRINGS, .help = "Only runs with these, such as branch=main"}, \
    {"base_last", ARG_INTEGER, "How many runs; by default 10", .min = 1, .max = 1000, \
     .brief = BRIEF_NAME_ONLY}
/* clang-format on */

/* On success it must be closed. */
bool call_open_history(Call *call, bool creates, History *history);
/* Checks a list of KEY=VALUE, and joins it as labels.h wants. */
bool call_labels(Call *call, const char *argument, const char **labels);

/* Fills in what a capture tells about its run: time, program, host and machine. */
bool call_describe_run(Call *call, Run *run);

bool call_has_history_base(const Call *call);
/* Appends the summaries that ARGS_HISTORY_BASE choose for comparing with the call's trace, with the
 * items of `subjects` (a bit for each), and names the first and last run in the reply. */
bool call_history_base(Call *call, unsigned subjects, RunSummaries *base);

void json_labels(Json *json, const char *key, const char *labels);

#endif
