/* The syntax of Chrome's trace-event JSON: streams a file and hands over one event at a time,
 * as text. What events mean is in chrome_import.c. No locking. */
#ifndef IMPORT_CHROME_PARSE_H
#define IMPORT_CHROME_PARSE_H

#include "import/text_source.h"

typedef enum {
    FIELD_PH,
    FIELD_TS,
    FIELD_DUR,
    FIELD_PID,
    FIELD_TID,
    FIELD_NAME,
    FIELD_CAT,
    FIELD_ID,
    FIELD_SCOPE,
    FIELD_LOC,
    FIELD_COUNT
} ChromeField;

typedef struct {
    Buffer fields[FIELD_COUNT]; /* strings and numbers alike; empty if absent */
    bool has_global_id;
    Buffer args;    /* as compact JSON; empty if there are none */
    Buffer scalars; /* the strings and numbers directly in `args`: key, NUL, value, NUL, ... */
    size_t arg_count;
    bool args_dropped; /* they were too large to keep */
} ChromeEvent;

/* Returns false when out of memory. An element that is no object comes with no fields. */
typedef bool ChromeEventHandler(void *context, const ChromeEvent *event);

typedef struct {
    bool has_event_list;   /* a `traceEvents` array began */
    bool has_system_trace; /* `systemTraceEvents` or `samples` hold something */
    int64_t base_ns;       /* time 0 since 1970, if the file tells; else 0 */
    char problem[256];     /* why parsing stopped early, and where; or empty */
} ChromeOutcome;

/* Bad JSON is no failure: it shows in `outcome`. What is left in `scratch` is the caller's to
 * release. */
bool chrome_parse(TextSource *source, Budget *scratch, ChromeEventHandler *handler, void *context,
                  ChromeOutcome *outcome, Error *error);

/* Reads a decimal number times 10 to the `scale`, rounded, with no detour through a double. */
bool parse_scaled(const char *text, int scale, int64_t *value);

#endif
