/* A tool's view of one call: checked arguments, the trace, memory and the reply. It belongs to the
 * thread that runs the tool, and all that it holds is released when the call ends. */
#ifndef TOOLS_CALL_H
#define TOOLS_CALL_H

#include "store/filter.h"
#include "store/trace.h"
#include "tools/tool.h"
#include "tools/values.h"

typedef struct Instance Instance;

struct Call {
    Service *service;
    const Tool *tool;
    cJSON *args;        /* checked, of the declared types, with defaults filled in */
    Budget *budget;     /* for scratch memory, which need not be freed */
    Progress *progress; /* never NULL */
    Json *reply;
    Error *error;
    Instance *instance; /* with TOOL_READS_TRACE */
    const Trace *trace; /* likewise */

    bool has_bad_row; /* see rows.h */
    bool only_watches;
    const char *directory; /* or NULL */
    char url[URL_SIZE];    /* where the caller finds the page; empty if there is no server */
    void *context;         /* see Invocation */
    VEC(Instance *) held_instances;
    VEC(Trace *) held_traces;
};

/* Arguments that many tools share. */
#define THREAD_HELP "Only threads with this tid or name or, if none has it, containing it"
/* clang-format off */
#define ARG_INSTANCE \
    {"instance_id", ARG_STRING, "From load_capture, live_connect or list_instances", \
     .required = true, .is_unlinked = true, .brief = BRIEF_NAME_ONLY}
#define ARG_ASYNC(by_default) \
    {"async_mode", ARG_BOOLEAN, "Return a task_id at once; poll it with the task tool", \
     .fallback = (by_default), .is_unlinked = true, .brief = BRIEF_NAME_ONLY}
#define ARGS_RANGE \
    {"from_ns", ARG_INTEGER, "Only what begins at or after this time", .brief = BRIEF_NAME_ONLY}, \
    {"to_ns", ARG_INTEGER, "Only what begins before this time", .brief = BRIEF_NAME_ONLY}
#define ARG_PROCESS \
    {"process_id", ARG_INTEGER, "Only this member of a group", .brief = BRIEF_NAME_ONLY}
#define ARGS_FILTER \
    {"thread", ARG_STRING, THREAD_HELP, .brief = BRIEF_NAME_ONLY}, ARG_PROCESS, ARGS_RANGE
#define ARGS_PAGE \
    {"limit", ARG_INTEGER, "Most rows; by default as many as fit in about 8 KB", .min = 1, \
     .max = 100000, .is_unlinked = true, .brief = BRIEF_NAME_ONLY}, \
    {"offset", ARG_INTEGER, "Rows to skip", .max = 1e15, .brief = BRIEF_NAME_ONLY}
/* clang-format on */

/* An argument that was not given and has no default reads as NULL, 0 or false. */
bool arg_given(const Call *call, const char *name);
const char *arg_string(const Call *call, const char *name);
int64_t arg_integer(const Call *call, const char *name);
double arg_number(const Call *call, const char *name);
bool arg_boolean(const Call *call, const char *name);
/* The position of the value among the argument's `choices`, or -1. */
int arg_choice(const Call *call, const char *name);
/* An array of strings, for cJSON_ArrayForEach. */
const cJSON *arg_strings(const Call *call, const char *name);

/* Holds an instance, or its trace, until the call ends. Both count as a use. NULL on failure. */
Instance *call_hold_instance(Call *call, const char *instance_id);
const Trace *call_hold_trace(Call *call, const char *instance_id);
Trace *call_hold_snapshot(Call *call, const Instance *instance);

/* Reads whichever of ARGS_FILTER the tool has. An unknown thread is an error with near matches. */
bool call_filter(Call *call, const Trace *trace, Filter *filter);

typedef const char *ThingName(const Trace *trace, size_t index);

/* Sets `*picked` to a mask of the `count` things that the argument means (see name_match.h), or to
 * NULL if it was not given. `noun` is for the error, which has near matches. */
bool call_pick(Call *call, const char *argument, const char *noun, size_t count, ThingName *name_of,
               const bool **picked);

/* Makes a user's path absolute and free of links, and checks that it may be used. It need not
 * exist, but its folder must. */
bool call_path(Call *call, const char *typed, char resolved[PATH_MAX]);
/* Likewise, but a missing file is an error, with the nearest name in its folder. */
bool call_existing_path(Call *call, const char *typed, char resolved[PATH_MAX]);

/* Two steps of that. The first expands ~/ and file://, and starts a relative path at `base`, or at
 * "." if that is NULL. The second takes a path that is free of links, and colon-separated folders.
 */
bool path_make_absolute(const char *base, const char *typed, char path[PATH_MAX], Error *error);
bool path_is_in_any(const char *path, const char *folders);

#define call_out_of_memory(call) fail_memory((call)->error, (call)->budget)

#endif
