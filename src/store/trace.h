/* A trace as readers see it: one or more processes, the things in them, and tables of events.
 *
 * A Trace that has left its builder never changes, is shared by counting references, and needs no
 * lock. Things refer to each other by index, never by pointer, and a builder's user makes sure that
 * every index is valid: readers do not check. A group of processes is a Trace like any other (see
 * view.h), so equal names may have different ids, and equal sites different indexes. */
#ifndef STORE_TRACE_H
#define STORE_TRACE_H

#include "base/buffer.h"
#include "store/oddities.h"
#include "store/running_stats.h"
#include "store/strings.h"
#include "store/table.h"

typedef uint32_t TableId; /* index in Trace.tables */

#define TRACY_VERSION(major, minor, patch) ((major) << 16 | (minor) << 8 | (patch))

typedef enum {
    END_NONE,
    END_EXITED,
    END_CRASHED,
    END_CONNECTION_LOST,
    END_MEMORY_LIMIT,
    END_STOPPED,
    END_PROTOCOL_ERROR
} EndReason;

/* How the operating system saw a process end. */
typedef enum { EXIT_UNKNOWN, EXIT_WITH_CODE, EXIT_BY_SIGNAL } ExitKind;

typedef struct {
    ExitKind kind;
    uint8_t number;
} ExitStatus;

/* The exit code or the signal, or ABSENT if it did not end in that way. */
static inline int64_t exit_number(ExitStatus status, ExitKind kind)
{
    return status.kind == kind ? status.number : ABSENT;
}

/* Ties a process's time 0 to clocks outside it. */
typedef struct {
    bool has_ticks;
    int64_t ticks;    /* the process's timer at time 0 */
    StringId boot_id; /* when known: processes with the same one share that timer */
    int64_t wall_ns;  /* the best guess at time 0 since 1970; 0 if there is none */
    int64_t wall_error_ns;
} ClockAnchor;

typedef struct {
    bool happened;
    uint32_t thread;
    int64_t ts;
    StringId message;
    uint32_t callstack;
} Crash;

/* The kind of profiler that measured a process. Advice about Tracy's macros suits only the first.
 */
typedef enum { ORIGIN_TRACY, ORIGIN_CHROME, ORIGIN_NSIGHT } Origin;

typedef struct {
    uint64_t pid;
    StringId program, capture_name, host_info;
    StringId label;      /* tells it from other processes of its program; may be 0 */
    StringId host;       /* the name in host_info, which the builder sets for readers; may be 0 */
    StringId command;    /* as much of its command line as was kept; may be 0 */
    uint64_t parent_pid; /* 0 if it is not known */
    Origin origin;
    uint32_t tracy_version; /* of the file, or the release that speaks the protocol; 0 if neither */
    uint32_t protocol;      /* 0 unless it was captured live */
    bool on_demand;
    EndReason end_reason; /* END_NONE while it records, and where a file does not say */
    ExitStatus exit;

    int64_t first_time;   /* where the data begins: after 0 for on-demand clients and windows */
    int64_t last_time;    /* kept up to date by the decoder */
    int64_t clock_offset; /* what a view has added to all its times */
    ClockAnchor anchor;
    double timer_mul; /* nanoseconds in a tick */
    int64_t resolution, delay, sampling_period;
    uint64_t capture_time, executable_time; /* seconds since 1970 */
    uint64_t frame_offset;                  /* frames that passed before an on-demand connection */
    uint8_t cpu_architecture;
    uint32_t cpu_id;
    char cpu_manufacturer[13];

    Crash crash;
    uint64_t oddities[ODDITY_COUNT];
    TableId tables; /* see trace_process_table */
} Process;

typedef struct {
    uint32_t process;
    uint32_t number; /* in zone ids: its index, except in a group that is still growing */
    uint64_t tid;
    StringId name;
    bool is_fiber;
    bool is_retired;     /* see recycle.h */
    uint16_t generation; /* changes when a window gives its place to another thread */
    int32_t group_hint;
    uint64_t kernel_samples;
    TableId tables; /* see trace_thread_table */
} Thread;

/* A source location. */
typedef struct {
    StringId name, function, file;
    uint32_t line, color;
    bool is_dynamic;     /* made at run time */
    uint32_t generation; /* changes when a window gives its place to another site */
} Site;

/* A process's default set has no name, and comes before its others. */
typedef struct {
    uint32_t process;
    StringId name;
    bool continuous;
    TableId frames;
} FrameSet;

/* The name of the frames of a display, given its number. */
#define VSYNC_NAME "[%u] Vsync"

typedef enum { PLOT_USER, PLOT_MEMORY, PLOT_CPU_USAGE, PLOT_POWER } PlotKind;

typedef struct {
    uint32_t process;
    StringId name;
    PlotKind kind;
    uint8_t format; /* number, memory, percentage, watt */
    bool steps, fill;
    uint32_t color;
    TableId points;
} Plot;

typedef struct {
    uint32_t process;
    bool is_default;
    StringId name;
    TableId allocations;
} Pool;

typedef struct {
    uint32_t process;
    uint32_t id;
    StringId name; /* given at run time; else the site names it */
    int64_t site;  /* may be ABSENT */
    bool is_shared, announced;
    int64_t announce_ts, terminate_ts; /* may be ABSENT */
    TableId events;
} Lock;

typedef struct {
    uint32_t process;
    uint32_t id;
    StringId name;
    uint64_t tid; /* 0 if any thread may use it */
    float period;
    uint8_t type;
    bool calibrated, placeholder;
    uint64_t overflow;
    TableId notes, note_names;
} GpuContext;

/* The zones that one thread, or with tid 0 all of them, sent to a context. */
typedef struct {
    uint32_t context;
    uint64_t tid;
    TableId zones;
} GpuTrack;

/* A call stack is a run of Trace.callstack_entries, innermost first; each is an index in
 * Trace.locations. A location is a run of Trace.frames: the inlined calls at an address, innermost
 * first, then the function that holds them. It has none until the address is resolved. */
typedef struct {
    uint32_t process;
    uint32_t first, count;
} Callstack;

typedef struct {
    uint32_t process;
    uint64_t address; /* as files key it, flag bits included: see location_address */
    StringId image;
    uint32_t first, count;
} Location;

typedef struct {
    StringId function, file;
    uint32_t line;
    uint64_t symbol;
} StackFrame;

/* The arrays of plain data in a trace. Call stack 0 is empty and stands for none. */
#define TRACE_ARRAYS(X) TRACK_ARRAYS(X) CODE_ARRAYS(X)
#define TRACK_ARRAYS(X) \
    X(Process, processes) \
    X(Thread, threads) \
    X(FrameSet, frame_sets) \
    X(Plot, plots) \
    X(Pool, pools) \
    X(Lock, locks) \
    X(GpuContext, gpu_contexts) \
    X(GpuTrack, gpu_tracks)
/* These can be long, so a snapshot borrows them. A builder's user must not write to them. */
#define CODE_ARRAYS(X) \
    X(Site, sites) \
    X(Callstack, callstacks) \
    X(uint32_t, callstack_entries) \
    X(Location, locations) \
    X(StackFrame, frames)

typedef struct Trace {
#define X(Type, name) VEC(Type) name; /* NOLINT(bugprone-macro-parentheses): a declaration */
    TRACE_ARRAYS(X)
#undef X
    VEC(Table *) tables;
    Strings strings;

    RunningStats running_stats; /* see trace_stats */
    bool windowed;     /* old events were dropped, so the statistics cover more than the tables */
    bool partial;      /* the input was cut short */
    char warning[512]; /* for the user, or empty */

    atomic_size_t references;
    Budget *budget;
    VEC(struct Trace *) sources; /* whose memory this one shares */
    struct Mapping *cache_file;  /* if it comes from one: holds its arrays, chunks and strings */
    Segments *segments;          /* if a builder made it */
    struct {
#define X(Type, name) Loan *name;
        CODE_ARRAYS(X)
#undef X
    } loans;
} Trace;

/* An empty trace, with a budget of its own under `parent`. For builders and views. */
Trace *trace_new(Budget *parent);
Trace *trace_retain(Trace *trace);
void trace_release(Trace *trace); /* accepts NULL */

/* The statistics of every zone ever added, by site. NULL when out of memory, which only a snapshot
 * of a growing trace can be. */
static inline const ZoneStats *trace_stats(const Trace *trace)
{
    return running_stats_read(trace->budget, &trace->running_stats);
}

/* Fails if a part that had moved to disk is lost. Answers count only if it succeeds after them. */
bool trace_check(const Trace *trace, Error *error);

static inline const Table *trace_table(const Trace *trace, TableId id)
{
    return trace->tables.items[id];
}

static inline TableId thread_table_id(const Thread *thread, TableKind kind)
{
    return thread->tables + kind - TABLE_ZONES;
}

static inline TableId process_table_id(const Process *process, TableKind kind)
{
    return process->tables + kind - TABLE_EXTRAS;
}

static inline const Table *trace_thread_table(const Trace *trace, size_t thread, TableKind kind)
{
    return trace_table(trace, thread_table_id(&trace->threads.items[thread], kind));
}

static inline const Table *trace_process_table(const Trace *trace, size_t process, TableKind kind)
{
    return trace_table(trace, process_table_id(&trace->processes.items[process], kind));
}

/* NULL for none. */
static inline const char *trace_string(const Trace *trace, StringId id)
{
    return strings_get(&trace->strings, id, NULL);
}

/* Decompresses a blob into `budget`. A blob that is missing comes out empty. */
void *trace_blob(const Trace *trace, StringId id, Budget *budget, size_t *size);

/* That of its first process. */
static inline Origin trace_origin(const Trace *trace)
{
    return trace->processes.count ? trace->processes.items[0].origin : ORIGIN_TRACY;
}

/* The rows in all tables of one kind. */
uint64_t trace_count(const Trace *trace, TableKind kind);
/* From the earliest first_time to just after the latest last_time. */
TimeRange trace_extent(const Trace *trace);

/* Names for display; never NULL. What the capture does not name is UNKNOWN_NAME. */
#define UNKNOWN_NAME "???"
const char *trace_name(const Trace *trace, StringId id);
const char *trace_site_name(const Trace *trace, int64_t site); /* its name, else its function */
const char *trace_frame_set_name(const Trace *trace, size_t set);
const char *trace_plot_name(const Trace *trace, size_t plot);
const char *trace_pool_name(const Trace *trace, size_t pool);
const char *trace_lock_name(const Trace *trace, size_t lock);
const char *plot_kind_name(PlotKind kind);
const char *end_reason_name(EndReason reason); /* NULL for END_NONE */

/* The machine's name out of Process.host_info; empty if it is not there. */
void host_in(const char *host_info, char *host, size_t capacity);
void process_host(const Trace *trace, const Process *process, char *host, size_t capacity);

/* Appends how it ended, as in "exited, exit code 0", if that is known. */
void process_describe_end(const Process *process, Buffer *out);

/* Sets the wall clock's part from when a program says it started, in whole seconds since 1970. */
void anchor_to_start_time(ClockAnchor *anchor, uint64_t seconds);
/* A client that has no name for a thread sends its number, and the system may know better. */
StringId better_thread_name(const Trace *trace, uint64_t tid, StringId own, StringId system);

/* ABSENT for a frame that never ended. */
int64_t frame_duration(const Trace *trace, const FrameSet *set, uint64_t row);
/* Whether a row is a mark that Tracy makes up, or the stretch before the program's first. */
bool frame_is_startup(const Trace *trace, const FrameSet *set, uint64_t row);
/* The number that Tracy's GUI shows, which goes up by one with each row. Replies and SQL use it. */
int64_t frame_number(const Trace *trace, const FrameSet *set, uint64_t row);

/* The instruction's address, without the flags in the top two bits. */
static inline uint64_t location_address(const Location *location)
{
    return (uint64_t)((int64_t)(location->address << 2) >> 2);
}

#endif
