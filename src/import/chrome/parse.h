/* The outline of a Chrome trace or CPU profile: streams the file, and hands over each event, and
 * each other value that matters, as tokens. After a flaw it goes on at the next event, or at the
 * next of the file's own keys. What events mean is in events.c. No locking. */
#ifndef IMPORT_CHROME_PARSE_H
#define IMPORT_CHROME_PARSE_H

#include "import/chrome/json_tokens.h"
#include "import/text_source.h"

/* The members of the file's outermost object. The first five are lists that come item by item. */
typedef enum {
    MEMBER_EVENTS,
    MEMBER_NODES,
    MEMBER_SAMPLES,
    MEMBER_TIMESTAMPS,
    MEMBER_TIME_DELTAS,
    MEMBER_HEAD,
    MEMBER_START_TIME,
    MEMBER_STACK_FRAMES,
    MEMBER_BASE_US,
    MEMBER_BASE_NS,
    MEMBER_DEVICES,
    MEMBER_JOB,
    MEMBER_SYSTEM_EVENTS,
    MEMBER_OTHER
} ChromeMember;

/* Returns false when out of memory. The tokens last only for the call. */
typedef bool ChromeHandler(void *context, ChromeMember member, const Token *value);

typedef struct {
    bool has_event_list; /* a `traceEvents` array began */
    uint64_t flawed_events;
    char problem[256]; /* why parsing stopped early, and where; or empty */
} ChromeOutcome;

/* Bad JSON is no failure: it shows in `outcome`. */
bool chrome_parse(TextSource *source, Budget *scratch, ChromeHandler *handler, void *context,
                  ChromeOutcome *outcome, Error *error);

#endif
