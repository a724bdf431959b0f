#include "store/builder.h"

#include "store/recycle.h"
#include "store/view.h"
#include "store/zone_writer.h"

#include <lz4.h>

/* Appends to one of the trace's arrays, giving the index or -1. */
#define ADD(builder, array, value) \
    (builder_check(builder, (builder)->trace->array.count < UINT32_MAX && \
                                vec_push((builder)->budget, &(builder)->trace->array, value)) \
         ? (int64_t)(builder)->trace->array.count - 1 \
         : -1)

/* Comes before a change to one of CODE_ARRAYS, as loan_prepare does. */
#define PREPARE(builder, array, first, extra) \
    builder_check(builder, loan_prepare((builder)->budget, &(builder)->trace->loans.array, \
                                        &(builder)->trace->array, first, extra))
#define PREPARE_TO_ADD(builder, array, extra) PREPARE(builder, array, SIZE_MAX, extra)

Builder *builder_new(Budget *parent)
{
    Trace *trace = trace_new(parent);
    Builder *builder = trace ? mem_zeroed(trace->budget, 1, sizeof *builder) : NULL;
    if (!builder || !(trace->segments = segments_new(trace->budget))) {
        trace_release(trace);
        return NULL;
    }
    builder->strings.segments = trace->segments;
    builder->trace = trace;
    builder->budget = trace->budget;
    builder->strings.strings = &trace->strings;
    return builder;
}

void builder_free(Builder *builder)
{
    if (!builder)
        return;
    for (size_t i = 0; i < builder->zone_writers.count; i++)
        zone_writer_free(builder->zone_writers.items[i]);
    for (size_t i = 0; i < builder->threads_by_tid.count; i++)
        map_free(&builder->threads_by_tid.items[i]);
    vec_free(&builder->zone_writers);
    vec_free(&builder->retired.sites);
    vec_free(&builder->retired.threads);
    vec_free(&builder->retired.callstacks);
    vec_free(&builder->retired.locks);
    vec_free(&builder->threads_by_tid);
    map_free(&builder->strings.names);
    Trace *trace = builder->trace;
    mem_free(builder);
    trace_release(trace);
}

static bool publish_zone_writers(Builder *builder, bool is_final)
{
    for (size_t i = 0; i < builder->zone_writers.count; i++)
        if (builder->zone_writers.items[i] &&
            !zone_writer_publish(builder->zone_writers.items[i], is_final))
            return false;
    return true;
}

static bool name_hosts(Builder *builder)
{
    for (size_t i = 0; i < builder->trace->processes.count; i++) {
        Process *process = &builder->trace->processes.items[i];
        char host[128];
        process_host(builder->trace, process, host, sizeof host);
        process->host = *host ? builder_name(builder, host, strlen(host)) : 0;
        if (*host && !process->host)
            return false;
    }
    return true;
}

Trace *builder_finish(Builder *builder)
{
    budget_allow_overdraft(builder->budget, true);
    bool done = name_hosts(builder) && publish_zone_writers(builder, true) &&
                running_stats_settle(builder->budget, &builder->trace->running_stats);
    for (size_t i = 0; done && i < builder->trace->tables.count; i++)
        done = table_seal(builder->budget, builder->trace->tables.items[i]);
    segments_seal(builder->trace->segments);
    budget_allow_overdraft(builder->budget, false);
    return done ? trace_retain(builder->trace) : NULL;
}

Trace *builder_snapshot(Builder *builder, Budget *parent)
{
    /* A reader's bad luck with memory loses no event, so it must not end the capture. */
    bool failed = builder->failed;
    Trace *view = name_hosts(builder) && publish_zone_writers(builder, false)
                      ? view_of_unfinished(parent, builder->trace)
                      : NULL;
    builder->failed = failed;
    return view;
}

void builder_drop_before(Builder *builder, int64_t ts)
{
    Trace *trace = builder->trace;
    for (size_t i = 0; i < trace->tables.count; i++)
        if (trace->tables.items[i]->layout->types[0] == COLUMN_TIME)
            table_drop_before(trace->tables.items[i], ts);
    recycle_texts(builder, ts);
    builder->retired.since_drop = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i].first_time < ts)
            trace->processes.items[i].first_time = ts;
    trace->windowed = true;
}

StringId builder_name(Builder *builder, const char *text, size_t size)
{
    StringId id = strings_add_name(builder->budget, &builder->strings, text, size);
    builder_check(builder, id != 0);
    return id;
}

StringId builder_text(Builder *builder, const char *text, size_t size, int64_t ts)
{
    StringId id = strings_add_text(builder->budget, &builder->strings, text, size, ts);
    builder_check(builder, id != 0);
    return id;
}

StringId builder_label(Builder *builder, const char *text, size_t size, int64_t ts)
{
    return builder->trace->windowed ? builder_text(builder, text, size, ts)
                                    : builder_name(builder, text, size);
}

StringId builder_blob(Builder *builder, const void *data, size_t size, int64_t ts)
{
    uint32_t plain_size = (uint32_t)size;
    int bound = size <= BLOB_LIMIT ? LZ4_compressBound((int)size) : 0;
    char *stored = bound ? mem_alloc(builder->budget, sizeof plain_size + (size_t)bound) : NULL;
    if (!stored) {
        builder->failed = true;
        return 0;
    }
    memcpy(stored, &plain_size, sizeof plain_size);
    int made = LZ4_compress_default(data, stored + sizeof plain_size, (int)size, bound);
    StringId id = builder_text(builder, stored, sizeof plain_size + (size_t)made, ts);
    mem_free(stored);
    return id;
}

Table *builder_new_table(Builder *builder, TableKind kind)
{
    Table *table = table_new(builder->budget, kind);
    if (builder_check(builder, table != NULL))
        table->segments = builder->trace->segments;
    return table;
}

/* Adds one table of each kind from `first` to `last`. */
static bool add_tables(Builder *builder, TableKind first, TableKind last, TableId *id)
{
    *id = (TableId)builder->trace->tables.count;
    for (TableKind kind = first; kind <= last; kind++) {
        Table *table = builder_new_table(builder, kind);
        if (!table || ADD(builder, tables, table) < 0)
            return false;
    }
    return true;
}

static bool add_table(Builder *builder, TableKind kind, TableId *id)
{
    return add_tables(builder, kind, kind, id);
}

int64_t builder_add_process(Builder *builder, Process process)
{
    if (!add_tables(builder, TABLE_EXTRAS, TABLE_SOURCE_FILES, &process.tables) ||
        !builder_check(builder, vec_extend(builder->budget, &builder->threads_by_tid, 1)))
        return -1;
    return ADD(builder, processes, process);
}

int64_t builder_add_site(Builder *builder, Site site)
{
    Trace *trace = builder->trace;
    FreePlaces *places = &builder->retired.sites;
    builder->retired.added++;
    builder->retired.since_drop++;
    if (places->count) {
        Site *place = builder_edit_site(builder, *vec_last(places));
        if (!place)
            return -1;
        site.generation = place->generation + 1;
        *place = site;
        return places->items[--places->count];
    }
    bool has_room =
        PREPARE_TO_ADD(builder, sites, 1) && vec_reserve(builder->budget, &trace->sites, 1) &&
        running_stats_cover(builder->budget, &trace->running_stats, trace->sites.count + 1);
    return builder_check(builder, has_room) ? ADD(builder, sites, site) : -1;
}

Site *builder_edit_site(Builder *builder, size_t site)
{
    return PREPARE(builder, sites, site, 0) ? &builder->trace->sites.items[site] : NULL;
}

int64_t builder_add_frame_set(Builder *builder, FrameSet set)
{
    return add_table(builder, TABLE_FRAMES, &set.frames) ? ADD(builder, frame_sets, set) : -1;
}

int64_t builder_add_plot(Builder *builder, Plot plot)
{
    return add_table(builder, TABLE_PLOT_POINTS, &plot.points) ? ADD(builder, plots, plot) : -1;
}

int64_t builder_add_pool(Builder *builder, Pool pool)
{
    return add_table(builder, TABLE_ALLOCATIONS, &pool.allocations) ? ADD(builder, pools, pool)
                                                                    : -1;
}

int64_t builder_add_lock(Builder *builder, Lock lock)
{
    FreePlaces *places = &builder->retired.locks;
    builder->retired.since_drop++;
    if (places->count) {
        Lock *place = &builder->trace->locks.items[*vec_last(places)];
        lock.events = place->events;
        *place = lock;
        return places->items[--places->count];
    }
    return add_table(builder, TABLE_LOCK_EVENTS, &lock.events) ? ADD(builder, locks, lock) : -1;
}

int64_t builder_add_gpu_context(Builder *builder, GpuContext context)
{
    if (!add_table(builder, TABLE_GPU_NOTES, &context.notes) ||
        !add_table(builder, TABLE_GPU_NOTE_NAMES, &context.note_names))
        return -1;
    return ADD(builder, gpu_contexts, context);
}

int64_t builder_add_gpu_track(Builder *builder, GpuTrack track)
{
    return add_table(builder, TABLE_GPU_ZONES, &track.zones) ? ADD(builder, gpu_tracks, track) : -1;
}

int64_t builder_add_location(Builder *builder, uint32_t process, uint64_t address)
{
    Location location = {.process = process, .address = address};
    return PREPARE_TO_ADD(builder, locations, 1) ? ADD(builder, locations, location) : -1;
}

int64_t builder_add_callstack(Builder *builder, uint32_t process, const uint32_t *locations,
                              size_t count)
{
    Trace *trace = builder->trace;
    Callstack callstack = {process, (uint32_t)trace->callstack_entries.count, (uint32_t)count};
    if (!PREPARE_TO_ADD(builder, callstack_entries, count) ||
        !builder_check(
            builder, trace->callstack_entries.count + count < UINT32_MAX &&
                         vec_append(builder->budget, &trace->callstack_entries, locations, count)))
        return -1;
    FreePlaces *places = &builder->retired.callstacks;
    builder->retired.added++;
    builder->retired.since_drop++;
    if (places->count == 0)
        return PREPARE_TO_ADD(builder, callstacks, 1) ? ADD(builder, callstacks, callstack) : -1;
    if (!PREPARE(builder, callstacks, *vec_last(places), 0))
        return -1;
    trace->callstacks.items[*vec_last(places)] = callstack;
    return places->items[--places->count];
}

bool builder_resolve_location(Builder *builder, uint32_t location, StringId image,
                              const StackFrame *frames, size_t count)
{
    Trace *trace = builder->trace;
    size_t first = trace->frames.count;
    if (!PREPARE(builder, locations, location, 0) || !PREPARE_TO_ADD(builder, frames, count) ||
        !builder_check(builder, first + count < UINT32_MAX &&
                                    vec_append(builder->budget, &trace->frames, frames, count)))
        return false;
    Location *resolved = &trace->locations.items[location];
    resolved->image = image;
    resolved->first = (uint32_t)first;
    resolved->count = (uint32_t)count;
    return true;
}

int64_t builder_find_thread(const Builder *builder, uint32_t process, uint64_t tid)
{
    const uint64_t *number = map_find(&builder->threads_by_tid.items[process], tid);
    return number && *number && !builder->trace->threads.items[*number - 1].is_retired
               ? (int64_t)*number - 1
               : -1;
}

/* A retired thread, or -1. One that comes back gets its own place, so that no id is there twice. */
static int64_t find_retired_thread(Builder *builder, uint64_t own_number)
{
    FreePlaces *places = &builder->retired.threads;
    while (places->count && !builder->trace->threads.items[*vec_last(places)].is_retired)
        places->count--;
    return own_number ? (int64_t)own_number - 1 : places->count ? (int64_t)*vec_last(places) : -1;
}

int64_t builder_thread(Builder *builder, uint32_t process, uint64_t tid)
{
    uint64_t *number = map_slot(builder->budget, &builder->threads_by_tid.items[process], tid);
    if (!number) {
        builder->failed = true;
        return -1;
    }
    Thread *threads = builder->trace->threads.items;
    if (*number && !threads[*number - 1].is_retired)
        return (int64_t)*number - 1;
    builder->retired.added++;
    builder->retired.since_drop++;
    int64_t index = find_retired_thread(builder, *number);
    Thread thread = {
        .process = process, .number = (uint32_t)builder->trace->threads.count, .tid = tid};
    if (index < 0) {
        if (add_tables(builder, TABLE_ZONES, TABLE_SWITCHES, &thread.tables))
            *number = (uint64_t)(ADD(builder, threads, thread) + 1);
        return (int64_t)*number - 1;
    }
    Thread retired = threads[index];
    thread.number = retired.number;
    thread.tables = retired.tables;
    thread.generation = retired.generation + 1;
    threads[index] = thread;
    bool is_own = *number != 0;
    *number = (uint64_t)index + 1;
    if (!is_own)
        map_remove(&builder->threads_by_tid.items[retired.process], retired.tid);
    return index;
}
