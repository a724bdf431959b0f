/* What a tool is, and how one is called. One table of tools drives HTTP, MCP, the command line,
 * argument checks and the reference page: a new tool is a Tool and a line in tools/list.h.
 * Tools are constant, and any number of calls may run at once. */
#ifndef TOOLS_TOOL_H
#define TOOLS_TOOL_H

#include "base/json.h"
#include "base/progress.h"
#include "service/service.h"

#include <cJSON.h>

typedef enum { ARG_STRING, ARG_INTEGER, ARG_NUMBER, ARG_BOOLEAN, ARG_STRINGS } ArgType;

/* What the brief list of tools, which every agent pays for before its first call, says of an
 * argument. The full list and the manual always say everything. */
typedef enum {
    BRIEF_WITH_HELP,
    BRIEF_NAME_ONLY, /* many tools have it, and the server's instructions explain it once */
    BRIEF_LEFT_OUT   /* only the page or an old script needs it */
} Brief;

typedef struct {
    const char *name;
    ArgType type;
    const char *help;
    bool required;
    const char *fallback; /* the default, as a user would type it */
    double min, max;      /* checked unless both are 0 */
    const char *choices;  /* such as "total|self" */
    bool is_path;         /* the command line makes it absolute before it calls a server */
    bool is_unlinked; /* it does not change what is shown, so a link to the page leaves it out */
    Brief brief;
} Arg;

typedef enum {
    /* Needs ARG_INSTANCE. Counts as a use of the instance, and gets its trace. */
    TOOL_READS_TRACE = 1 << 0,
    /* Needs ARG_ASYNC, with which it runs as a task. */
    TOOL_CAN_BE_TASK = 1 << 1,
    /* Its paths name captures to open, which may be bare names or the server's own files. It goes
     * on loading after `wait_s`. */
    TOOL_OPENS_CAPTURES = 1 << 2,
    /* Only the page needs it, so the brief list leaves it out. */
    TOOL_FOR_PAGE = 1 << 3,
    /* The rest are MCP's annotations. A tool without them is read-only and closed-world. */
    TOOL_CHANGES_STATE = 1 << 4,
    TOOL_DESTRUCTIVE = 1 << 5,
    TOOL_IDEMPOTENT = 1 << 6,
    TOOL_OPEN_WORLD = 1 << 7
} ToolFlag;

enum { URL_SIZE = 288 }; /* holds a scheme, the longest host name and a port */

typedef struct Call Call;

typedef struct {
    const char *name, *title, *description;
    unsigned flags;
    const Arg *args; /* ends with one that has no name */
    /* Adds members to the open object call->reply, or sets call->error and returns false. */
    bool (*run)(Call *call);
    const char *view; /* the view of the web page that the reply links to, if any */
    /* Optional. Finds what would fail at once, before a task is started for the call. */
    bool (*check)(Call *call);
} Tool;

#define TOOL(name) extern const Tool name##_tool;
#include "tools/list.h"
#undef TOOL

extern const Tool *const tool_table[];
extern const size_t tool_count;

/* NULL, with near matches in the error, if there is none. */
const Tool *tool_find(const char *name, Error *error);

/* Writes the JSON Schema of the tool's arguments. */
void tool_write_schema(const Tool *tool, bool is_brief, Json *json, const char *key);

typedef struct {
    Budget *budget; /* holds `json` */
    const char *json;
    size_t size;
} Reply;

/* Checks the arguments (an object, or NULL for none) and runs the tool. `progress` may be NULL.
 * A call that `only_watches` does not count as a use of its instance. */
typedef struct {
    const Tool *tool;
    const cJSON *args;
    Progress *progress;
    bool only_watches;
    const char *directory; /* the caller's, for relative paths; NULL for the server's own */
    const char *url;       /* by which the caller reached the server; NULL for the server's own */
    void *context;         /* for a tool that its caller has defined */
} Invocation;

bool tool_invoke(Service *service, const Invocation *invocation, Reply *reply, Error *error);
void reply_free(Reply *reply);

/* Writes {"code", "message"}, and "path" if there is one. */
void error_write_json(const Error *error, Json *json, const char *key);

#endif
