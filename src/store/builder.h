/* The one way into a trace. Decoders add things and events; readers get snapshots meanwhile, and
 * the trace itself at the end.
 *
 * One thread writes. It may set the fields of things in TRACK_ARRAYS directly. Taking a snapshot
 * counts as writing, so threads that share a builder need a lock of their own.
 *
 * After a refused allocation `failed` stays set: that event is lost, the trace stays
 * consistent, and the decoder should stop soon. Zones are in zone_writer.h. */
#ifndef STORE_BUILDER_H
#define STORE_BUILDER_H

#include "store/table_write.h"
#include "store/trace.h"

typedef struct ZoneWriter ZoneWriter;

typedef VEC(uint32_t) FreePlaces;

/* See recycle.h. */
typedef struct {
    FreePlaces sites, threads, callstacks, locks;
    size_t added, due_at; /* count sites, threads and call stacks */
    size_t since_drop;    /* counts locks too */
} Retired;

typedef struct {
    Trace *trace;
    Budget *budget; /* the trace's: a decoder's own tables belong here too, so that they count */
    bool failed;
    StringWriter strings;
    VEC(Map) threads_by_tid;        /* for each process */
    VEC(ZoneWriter *) zone_writers; /* for each thread */
    Retired retired;
} Builder;

/* Starts with no process. NULL when out of memory. */
Builder *builder_new(Budget *parent);
void builder_free(Builder *builder); /* accepts NULL */

/* Seals the trace, passing memory limits if it must, and returns a reference to it. The builder is
 * then good only for builder_free. NULL if the system refuses memory. */
Trace *builder_finish(Builder *builder);

/* The trace as it is now. What is not shared is charged to `parent`. NULL when out of memory. */
Trace *builder_snapshot(Builder *builder, Budget *parent);

/* Forgets the events before `ts`, and their texts. For things, see recycle.h. */
void builder_drop_before(Builder *builder, int64_t ts);

/* Passes on `succeeded`, remembering a failure. */
static inline bool builder_check(Builder *builder, bool succeeded)
{
    builder->failed |= !succeeded;
    return succeeded;
}

/* Each returns 0 on failure. For names and texts, see strings.h. A blob is kept compressed, for
 * good if `ts` is INT64_MAX, and holds at most BLOB_LIMIT bytes. */
#define BLOB_LIMIT ((size_t)1 << 30)
StringId builder_name(Builder *builder, const char *text, size_t size);
StringId builder_text(Builder *builder, const char *text, size_t size, int64_t ts);
/* A name, unless the trace is a window: then it lasts only while a run-time site, a thread or a
 * lock has it. `ts` is the present time. */
StringId builder_label(Builder *builder, const char *text, size_t size, int64_t ts);
StringId builder_blob(Builder *builder, const void *data, size_t size, int64_t ts);

/* Each returns the new thing's index, or -1, and gives it empty tables. */
int64_t builder_add_process(Builder *builder, Process process);
int64_t builder_add_site(Builder *builder, Site site);
int64_t builder_add_frame_set(Builder *builder, FrameSet set);
int64_t builder_add_plot(Builder *builder, Plot plot);
int64_t builder_add_pool(Builder *builder, Pool pool);
int64_t builder_add_lock(Builder *builder, Lock lock);
int64_t builder_add_gpu_context(Builder *builder, GpuContext context);
int64_t builder_add_gpu_track(Builder *builder, GpuTrack track);
int64_t builder_add_location(Builder *builder, uint32_t process, uint64_t address);
int64_t builder_add_callstack(Builder *builder, uint32_t process, const uint32_t *locations,
                              size_t count);
bool builder_resolve_location(Builder *builder, uint32_t location, StringId image,
                              const StackFrame *frames, size_t count);

/* A site whose fields may be set, until the next snapshot or new site. NULL on failure. */
Site *builder_edit_site(Builder *builder, size_t site);

/* A table for the caller to keep, or to swap with one of the trace's. It must be freed before the
 * trace is. NULL on failure. */
Table *builder_new_table(Builder *builder, TableKind kind);

/* The thread's index, or -1. The first adds the thread if it is new. */
int64_t builder_thread(Builder *builder, uint32_t process, uint64_t tid);
int64_t builder_find_thread(const Builder *builder, uint32_t process, uint64_t tid);

/* The pointer stays valid for the builder's life. */
static inline Table *builder_table(Builder *builder, TableId id)
{
    return builder->trace->tables.items[id];
}

static inline Table *builder_thread_table(Builder *builder, size_t thread, TableKind kind)
{
    return builder_table(builder, thread_table_id(&builder->trace->threads.items[thread], kind));
}

static inline Table *builder_process_table(Builder *builder, size_t process, TableKind kind)
{
    return builder_table(builder,
                         process_table_id(&builder->trace->processes.items[process], kind));
}

/* Appends a row, given a value for every column. Returns its number, or -1. */
static inline int64_t builder_append(Builder *builder, Table *table, const int64_t *values)
{
    if (table_append(builder->budget, table, values))
        return (int64_t)table->end - 1;
    builder->failed = true;
    return -1;
}

/* As in builder_add_row(builder, table, [SAMPLE_TS] = ts, [SAMPLE_CALLSTACK] = stack). Columns
 * that are left out hold 0. */
#define builder_add_row(builder, table, ...) \
    builder_append(builder, table, (const int64_t[TABLE_MAX_COLUMNS]){__VA_ARGS__})

static inline bool builder_set(Builder *builder, Table *table, uint64_t row, int column,
                               int64_t value)
{
    return builder_check(builder, table_set(builder->budget, table, row, column, value));
}

static inline void builder_count_oddity(Builder *builder, uint32_t process, Oddity oddity)
{
    builder->trace->processes.items[process].oddities[oddity]++;
}

#endif
