/* What all foreign formats share. A format hands over its events in any order, with the file's own
 * times in nanoseconds. import_run then sorts them, pairs begins with ends, nests zones, ties GPU
 * work to its launches, stores each call stack once, and builds the trace.
 *
 * An Import belongs to one thread, and what it gathers lives in `scratch`. Functions return false,
 * or an index of -1, only when memory is refused. Processes, tracks, series, queues and stack nodes
 * are numbered by the Import, not as in the finished trace. */
#ifndef IMPORT_IMPORT_H
#define IMPORT_IMPORT_H

#include "base/progress.h"
#include "store/builder.h"
#include "store/gpu_work.h"

/* The end of what never ended: later than any usable time, with room to add to it. */
#define UNENDED (INT64_MAX - 16)

/* Stands in for ids that are names, and for lanes. Above any real thread or process id. */
#define FIRST_MADE_UP_ID (UINT64_C(1) << 32)

/* The `realm` of an operation whose id holds in all processes. */
#define EVERY_PROCESS UINT32_MAX

typedef struct {
    Process info; /* a format may set its pid and names */
    /* It is no real process, only a heading under which the file shows a GPU or the like. What it
     * holds moves to a real one. */
    bool is_heading;
    uint32_t index; /* in the trace, once that is built */
} ImportProcess;

/* What becomes a zone. A format sets the fields up to `yields`. */
typedef struct {
    int64_t ts, end;
    StringId text;
    uint32_t site;
    uint32_t operation;  /* of an async one, from 1: only equal ones nest. Else 0 */
    uint32_t serial : 1; /* its thread does one thing at a time, so any crossing is skew */
    uint32_t yields : 1; /* where it crosses another, it is rather the one to be shortened */
    uint32_t from_edges : 1;
    uint32_t parent : 29; /* 1 + the order of the begin event around it, or 0 */
    uint32_t order;       /* breaks ties */
    int64_t rank;         /* of those that begin together, the greatest comes first */
} Slice;

typedef struct {
    VEC(Slice) all;
    bool inner_first; /* the program writes a slice when it ends, so after those inside it */
} Slices;

/* A thread of the file. */
typedef struct {
    uint32_t process;
    uint64_t tid;
    bool has_tid;    /* else the file gives a name in its place */
    bool is_listed;  /* it becomes a thread even if it has no events */
    bool has_events; /* of a kind that needs a thread */
    StringId name;
    Slices slices, async_slices;
    uint32_t thread; /* 1 + its index in the trace, once it has one */
} ImportTrack;

/* A begin or end event. Those of an async operation pair up within their `realm`, which is a
 * process or EVERY_PROCESS, and what is left over pairs up across realms. */
typedef struct {
    int64_t ts;
    StringId name, text;
    uint32_t track, site, operation, realm;
    bool begins;
    uint32_t order;
} Edge;

typedef enum { SERIES_PLOT, SERIES_CONTINUOUS_FRAMES, SERIES_SEPARATE_FRAMES } SeriesKind;

typedef struct {
    SeriesKind kind;
    uint32_t process;
    StringId name;
    TableId table;
} Series;

/* A message, or a point or frame of a series. */
typedef struct {
    int64_t ts, value; /* the text, the bits of the value, or the duration */
    uint32_t owner;    /* the track of a message, else the series */
    uint32_t order;
    bool is_message;
    Severity severity;
} Moment;

typedef struct {
    int64_t ts, end;
    StringId category, text;
    uint32_t process;
} Section;

/* A frame in a tree of call stacks. It stands for the stack from there to the root. */
typedef struct {
    StackFrame frame; /* without a function, the node is left out of stacks */
    StringId module;
    uint32_t caller; /* 1 + a node, or 0 */
    bool is_idle;    /* its samples were not taken on a CPU */
    uint32_t callstack, callstack_process;
} StackNode;

typedef struct {
    int64_t ts;
    uint32_t track, node;
    bool is_wait; /* taken as the thread left its CPU */
} Sample;

/* A thread gets or leaves a CPU. `state` is what it left in, in Tracy's numbers, or -1. */
typedef struct {
    int64_t ts;
    uint32_t track;
    uint16_t cpu;
    bool runs;
    int8_t state;
} Switch;

/* A kernel, copy or fill. It was launched by the call of the same `correlation`, if not ABSENT. */
typedef struct {
    int64_t ts, end, correlation;
    uint32_t site;
    uint32_t query; /* set by import_gpu_work: 1 + the place of its arguments in the queue's */
} GpuWork;

/* A .tracy file has 16 bits for a query. */
enum { MOST_GPU_QUERIES = UINT16_MAX };

typedef struct {
    uint32_t process; /* that launches its work; if that is a heading, the launches tell */
    GpuQueue id;
    VEC(GpuWork) work;
    VEC(GpuArgs) args; /* the distinct ones */
    Map query_of_args; /* by their hash */
    uint64_t args_left_out;
} ImportQueue;

typedef struct {
    int64_t ts, end, correlation;
    uint32_t track, process;
} Launch;

typedef enum { FLOW_START, FLOW_STEP, FLOW_END } FlowPhase;

/* Each point of a flow gets a link from the one before. See LINK_TO_NEXT for `to_next`. */
typedef struct {
    uint64_t flow;
    int64_t ts;
    StringId name, category;
    uint32_t track;
    FlowPhase phase : 8;
    bool to_next;
} FlowPoint;

typedef struct {
    uint64_t count;
    int64_t earliest, latest;
} Era;

typedef struct {
    Builder *builder;
    Budget *scratch;
    Progress *progress; /* a format takes it to four fifths */
    Origin made_by;
    int64_t base_ns;   /* the file's time 0 since 1970, if the format knows; else 0 */
    Map device_models; /* the number of a GPU to the StringId of its model */

    VEC(ImportProcess) processes;
    VEC(ImportTrack) tracks;
    VEC(Edge) edges;
    VEC(Series) series;
    VEC(Moment) moments;
    VEC(Section) sections;
    VEC(StackNode) nodes;
    VEC(Sample) samples;
    VEC(Switch) switches;
    VEC(ImportQueue) queues;
    VEC(Launch) launches;
    VEC(FlowPoint) flow_points;

    /* Each gives 1 + an index, by the salted hash of what tells one from another. */
    Map process_numbers, track_numbers, site_numbers, series_numbers, node_numbers, queue_numbers;
    Era eras[2];            /* of the times that count from a recent start, and from 1970 */
    uint64_t empty_at_zero; /* events of no length at time 0, which the eras leave out */
    int64_t origin;         /* becomes time 0 */
    uint64_t next_tid;
} Import;

/* Hands over a file's events. It may set the trace's `partial` and `warning`. Where memory is
 * refused it need not set `error`. */
typedef bool ImportReader(Import *import, int fd, Error *error);

/* NULL on failure. */
Trace *import_run(ImportReader *read, int fd, Budget *parent, Progress *progress, Error *error);

/* Whether a thread is no real one, but a lane that an import made for async operations. Their time
 * lies beside that of the threads that do their work. This holds in a saved trace too. */
bool thread_is_async_lane(const Trace *trace, size_t thread);

/* Every time that is handed over, UNENDED aside, must pass this. */
static inline bool import_time_is_usable(int64_t ts)
{
    return ts >= -TIME_LIMIT / 2 && ts <= INT64_C(8000000000000000000);
}

bool import_has_events(const Import *import);

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_bytes((uint64_t[]){first, second}, 2 * sizeof first);
}

/* 0 for an empty one. A failure shows in the builder. */
StringId import_name(Import *import, const char *text);
StringId import_text(Import *import, const char *text);

/* Always true, for `return import_count(...)` where an event is skipped. */
bool import_count(Import *import, uint32_t process, Oddity oddity);

/* Each finds a thing, and adds it if it is new. A `key` is any number that tells it from others. */
int64_t import_process(Import *import, uint64_t key, uint64_t pid);
int64_t import_track(Import *import, uint32_t process, uint64_t tid);
int64_t import_named_track(Import *import, uint32_t process, const char *name);
int64_t import_site(Import *import, StringId name, StringId function, StringId file, uint32_t line);
int64_t import_series(Import *import, SeriesKind kind, uint32_t process, StringId name);
int64_t import_stack_node(Import *import, uint64_t key);
int64_t import_queue(Import *import, uint32_t process, GpuQueue id);

/* Those that take an index as int64_t give false for -1, so that a failure can be passed on. */
bool import_slice(Import *import, uint32_t track, Slice slice);
bool import_edge(Import *import, Edge edge);
bool import_message(Import *import, uint32_t track, int64_t ts, StringId text, Severity severity);
bool import_point(Import *import, int64_t plot, int64_t ts, double value);
bool import_frame(Import *import, int64_t set, int64_t ts, int64_t end);
bool import_section(Import *import, Section section);
bool import_sample(Import *import, Sample sample);
bool import_switch(Import *import, Switch change);
bool import_gpu_work(Import *import, int64_t queue, GpuWork work, const GpuArgs *args);
bool import_launch(Import *import, uint32_t track, int64_t ts, int64_t end, int64_t correlation);
bool import_flow_point(Import *import, FlowPoint point);

/* Adds a frame if `name` is that of one of PyTorch's training steps, ProfilerStep#N. */
bool import_training_step(Import *import, uint32_t process, const char *name, int64_t ts,
                          int64_t end);

#endif
