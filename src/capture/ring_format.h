/* The layout of a ring, which is a recording of version 2, shared by its writer and its reader.
 * docs/flight-recorder.md describes it. A change needs a new version, and a reader for the old one:
 * every number here, and the order of every list in ring_format.c, is part of the format. */
#ifndef CAPTURE_RING_FORMAT_H
#define CAPTURE_RING_FORMAT_H

#include "store/trace.h"

#include <xxhash.h>

enum { RING_VERSION = 2, RING_PAGE_SIZE = 4096, RING_WINDOW_LOG = 17, RING_BATCH = 1024 };

/* Events have a time, and leave with the window. The log of names holds everything else. */
typedef enum { RING_EVENTS, RING_NAMES, RING_LOGS } RingLog;

typedef enum {
    RING_END,
    RING_STRING,  /* `row` bytes follow; the strings of a segment are numbered from 1 */
    RING_COUNT,   /* there are now at most `row` things of this kind */
    RING_THINGS,  /* `count` of them from index `row` on; a run for each field follows */
    RING_RESTART, /* the table is emptied, and its next row is `row` */
    RING_ROWS,    /* `count` of them from `row` on; a run for each field follows */
    RING_CHANGES, /* to `field` of `count` rows; a run of rows and a run of values follow */
    RING_ODDITY   /* the one named by string `owner` has happened `row` times */
} RingVerb;

#pragma pack(push, 1)
typedef struct {
    uint64_t checksum; /* of the rest of the page */
    uint64_t segment;  /* each log numbers its own */
    uint32_t index;    /* among the segment's pages */
    uint16_t size;     /* of the data */
    uint8_t log, is_last;
    uint8_t data[RING_PAGE_SIZE - 24];
} RingPage;

/* Begins each segment of events. The newest whole one says what the ring holds. */
typedef struct {
    int64_t kept_from, kept_to; /* the window */
    int64_t first_time, last_time;
    int64_t earlier_reach;          /* the latest time in earlier segments; INT64_MIN for none */
    uint64_t names_from, names_end; /* the segments of names that go with it */
} RingHead;

typedef struct {
    uint8_t verb, kind, field;
    uint16_t count; /* at most RING_BATCH */
    uint32_t owner; /* the index of the thing that the table belongs to */
    uint64_t row;
} RingStep;

/* Begins a run of values, as codes. For each bit in `planes`, that byte of every code follows. The
 * other bytes of a code are those of `first`. */
typedef struct {
    uint64_t first;
    uint8_t planes;
} RingRun;
#pragma pack(pop)

static inline uint64_t ring_page_checksum(const RingPage *page)
{
    return XXH3_64bits(&page->segment, sizeof *page - sizeof page->checksum);
}

/* ABSENT becomes 0, and values near 0 small numbers. */
static inline uint64_t ring_code(int64_t value)
{
    return ((uint64_t)value << 1 ^ (uint64_t)(value >> 63)) + 1;
}

static inline int64_t ring_value(uint64_t code)
{
    return (int64_t)((code - 1) >> 1 ^ -((code - 1) & 1));
}

/* What a field may hold. Those of a thing are also bounded by their size. */
typedef enum {
    FIELD_END,
    FIELD_ANY,
    FIELD_NUMBER, /* from 0 to `most` */
    FIELD_SIGNED_BYTE,
    FIELD_DOUBLE,
    FIELD_TIME,   /* a run holds the first one, and then their differences */
    FIELD_MOMENT, /* a time, or ABSENT */
    FIELD_SIZE,   /* not negative */
    FIELD_AMOUNT, /* a size, or ABSENT */
    FIELD_STRING, /* its number in the segment; 0 for none */
    FIELD_BLOB,   /* a string that holds a 32-bit size and an LZ4 block */
    /* These refer to things and rows, and are checked once all are read. */
    FIELD_SITE,
    FIELD_SITE_OR_NONE,
    FIELD_THREAD,
    FIELD_THREAD_OR_NONE,
    FIELD_CALLSTACK,
    FIELD_EXTRA,
    FIELD_IMAGE
} FieldType;

typedef struct {
    FieldType type;
    uint32_t place; /* a table's column, or the offset in a thing */
    uint32_t most;
    uint32_t size; /* in a thing */
} RingField;

#define RING_THING_KINDS(X) \
    X(THING_PROCESS, Process, processes) \
    X(THING_THREAD, Thread, threads) \
    X(THING_SITE, Site, sites) \
    X(THING_FRAME_SET, FrameSet, frame_sets) \
    X(THING_PLOT, Plot, plots) \
    X(THING_POOL, Pool, pools) \
    X(THING_LOCK, Lock, locks) \
    X(THING_GPU_CONTEXT, GpuContext, gpu_contexts) \
    X(THING_GPU_TRACK, GpuTrack, gpu_tracks) \
    X(THING_CALLSTACK, Callstack, callstacks) \
    X(THING_CALLSTACK_ENTRY, uint32_t, callstack_entries) \
    X(THING_LOCATION, Location, locations) \
    X(THING_STACK_FRAME, StackFrame, frames)

#define X(kind, Type, name) kind,
typedef enum { RING_THING_KINDS(X) THING_KINDS } ThingKind;
#undef X

enum { MOST_RING_FIELDS = 32, RING_TABLE_KINDS = 26 };

typedef struct {
    TableKind kind;
    ThingKind owner;
    RingField fields[TABLE_MAX_COLUMNS + 1];
} RingTable;

/* Each list of fields is closed by FIELD_END. A step's `kind` is an index in one of these. */
extern const RingField *const ring_thing_fields[THING_KINDS];
extern const RingTable ring_tables[RING_TABLE_KINDS];

static inline RingLog ring_log_of(const RingTable *table)
{
    return table->fields[0].type == FIELD_TIME ? RING_EVENTS : RING_NAMES;
}

typedef struct {
    const char *items;
    size_t count, item_size;
} ThingArray;

ThingArray ring_things(const Trace *trace, ThingKind kind);
/* NULL if the trace has no such owner. */
Table *ring_table_in(const Trace *trace, const RingTable *table, size_t owner);

#endif
