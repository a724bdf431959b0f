/* The events of a Chrome trace between reading and storing. They may come in any order, so
 * chrome_import.c gathers them here and chrome_layout.c sorts, pairs and nests them. Times are the
 * file's own, in nanoseconds. All of it lives in `scratch`. No locking. */
#ifndef IMPORT_CHROME_EVENTS_H
#define IMPORT_CHROME_EVENTS_H

#include "base/progress.h"
#include "store/builder.h"

/* Later than any time that is accepted, with room to add to it. */
#define UNENDED (INT64_MAX - 16)

/* Stands in for ids that are names, and for lanes. Above any real thread or process id. */
#define FIRST_MADE_UP_ID (UINT64_C(1) << 32)

/* What becomes a zone. */
typedef struct {
    int64_t ts, end;
    int64_t rank; /* of those that begin together, the greatest comes first */
    StringId text;
    uint32_t site;
    uint32_t operation;   /* of an async one: only equal ones nest. Else 0 */
    uint32_t order;       /* breaks ties */
    uint32_t parent : 31; /* 1 + the order of the begin event around it, or 0 */
    uint32_t from_edges : 1;
} Slice;

typedef struct {
    VEC(Slice) all;
    bool inner_first; /* the program writes a slice when it ends, so after those inside it */
} Slices;

/* A pid and tid. */
typedef struct {
    uint32_t process;
    uint64_t tid;
    bool has_tid;   /* else the file gives a name in its place */
    bool is_thread; /* it has a name or slices, not only counters and the like */
    StringId name;
    Slices slices, async_slices;
} Track;

/* A begin or end event. */
typedef struct {
    int64_t ts;
    StringId name, text;
    uint32_t track, site, operation, order;
    bool begins;
} Edge;

/* A row for a table of messages, plot points or frames. */
typedef struct {
    int64_t ts, value; /* the text, value or duration */
    TableId table;
    uint32_t track, order;
    Severity severity;
} Moment;

typedef struct {
    Builder *builder;
    Budget *scratch;
    VEC(Track) tracks;
    VEC(Edge) edges;
    VEC(Moment) moments;
    int64_t origin; /* becomes time 0 */
} ChromeEvents;

/* Adds a whole slice to its track. */
bool chrome_add_slice(ChromeEvents *events, uint32_t track, Slice slice);
/* The slice from one edge to another, with the arguments of both. */
bool chrome_end_slice(ChromeEvents *events, Slice *slice, const Edge *end);

/* Moves everything into the builder. */
bool chrome_lay_out(ChromeEvents *events, Progress *progress, Error *error);

#endif
