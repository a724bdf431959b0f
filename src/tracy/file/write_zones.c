/* The sections of zone texts, of threads with their zones and samples, and of GPU zones. */
#include "base/hot.h"
#include "store/zones.h"
#include "tracy/file/write.h"

/* Zones of a site that had no room carry its name in their extra. */
static bool has_extra(const Writer *writer, int64_t extra, int64_t site)
{
    return extra || writer->site_numbers[site] == writer->shared_site;
}

/* Those zones of a span that have an extra. */
typedef struct {
    size_t thread, count;
    int64_t extras[CHUNK_ROWS], sites[CHUNK_ROWS];
    uint32_t texts[CHUNK_ROWS], names[CHUNK_ROWS]; /* their numbers */
} Annotated;

static void find_annotated(Writer *writer, const Table *zones, Span span, Annotated *found)
{
    table_read(zones, span, ZONE_EXTRA, found->extras);
    table_read(zones, span, ZONE_SITE, found->sites);
    size_t count = 0;
    for (size_t i = 0; i < span.count; i++) {
        found->extras[count] = found->extras[i];
        found->sites[count] = found->sites[i];
        count += has_extra(writer, found->extras[i], found->sites[i]);
    }
    found->count = count;
    const Trace *trace = writer->trace;
    StringId ids[CHUNK_ROWS];
    zone_extras_read(trace, found->thread, found->extras, count, EXTRA_TEXT, ids);
    file_string_numbers(writer, ids, count, found->texts);
    zone_extras_read(trace, found->thread, found->extras, count, EXTRA_NAME, ids);
    for (size_t i = 0; writer->shared_site && i < count; i++) {
        const Site *site = &trace->sites.items[found->sites[i]];
        if (!ids[i] && writer->site_numbers[found->sites[i]] == writer->shared_site)
            ids[i] = site->name ? site->name : site->function;
    }
    file_string_numbers(writer, ids, count, found->names);
}

static void put_extras(Writer *writer, const Annotated *zones)
{
    if (writer->rehearsing) {
        writer->expected_bytes += zones->count * sizeof(FileExtra);
        writer_poll(writer);
        return;
    }
    int64_t callstacks[CHUNK_ROWS], colors[CHUNK_ROWS];
    FileExtra records[CHUNK_ROWS];
    const Trace *trace = writer->trace;
    zone_extras_read(trace, zones->thread, zones->extras, zones->count, EXTRA_CALLSTACK,
                     callstacks);
    zone_extras_read(trace, zones->thread, zones->extras, zones->count, EXTRA_COLOR, colors);
    for (size_t i = 0; i < zones->count; i++) {
        records[i].callstack = file_callstack(writer, callstacks[i]);
        records[i].text = string_within_limit(writer, zones->texts[i]);
        records[i].name = string_within_limit(writer, zones->names[i]);
        records[i].color = (uint32_t)colors[i];
    }
    put(writer, records, zones->count * sizeof *records);
}

/* In the order of their zones, so that those can number them by counting. */
void write_extras(Writer *writer)
{
    size_t count = put_count(writer);
    add_to_count(writer, count, 1);
    PUT(writer, FileExtra, 0);
    for (size_t thread = 0; thread < writer->trace->threads.count; thread++) {
        const Table *zones = trace_thread_table(writer->trace, thread, TABLE_ZONES);
        Rows rows = writer->cpu.trees[thread].rows;
        while (rows.first < rows.end) {
            Span span = take_span(&rows);
            if (table_bounds(zones, span.first, ZONE_EXTRA).max <= 0 && !writer->shared_site)
                continue;
            Annotated found;
            found.thread = thread;
            find_annotated(writer, zones, span, &found);
            add_to_count(writer, count, found.count);
            put_extras(writer, &found);
        }
    }
}

typedef struct {
    int64_t starts[CHUNK_ROWS], ends[CHUNK_ROWS], sites[CHUNK_ROWS], extras[CHUNK_ROWS];
} FileColumns;

static void convert_zones(Writer *writer, const Table *zones, Span span, FileColumns *out)
{
    table_read(zones, span, ZONE_TS, out->starts);
    table_read(zones, span, ZONE_DUR, out->ends);
    table_read(zones, span, ZONE_SITE, out->sites);
    table_read(zones, span, ZONE_EXTRA, out->extras);
    Bounds starts = table_bounds(zones, span.first, ZONE_TS);
    Bounds durs = table_bounds(zones, span.first, ZONE_DUR);
    int64_t shift = writer->report.time_shift;
    if (!durs.has_absent && starts.min + shift >= 0 &&
        starts.max + durs.max + shift <= LATEST_TIME) {
        for (size_t i = 0; i < span.count; i++) {
            out->starts[i] += shift;
            out->ends[i] += out->starts[i];
        }
    } else {
        for (size_t i = 0; i < span.count; i++) {
            out->ends[i] = file_end(writer, out->starts[i], out->ends[i]);
            out->starts[i] = file_time(writer, out->starts[i]);
        }
    }
    if (table_bounds(zones, span.first, ZONE_EXTRA).max > 0 || writer->shared_site)
        for (size_t i = 0; i < span.count; i++)
            out->extras[i] =
                has_extra(writer, out->extras[i], out->sites[i]) ? ++writer->extras_used : 0;
    for (size_t i = 0; i < span.count; i++)
        out->sites[i] = writer->site_numbers[out->sites[i]];
}

/* So many ends are written before each zone whether they are due or not, as a loop whose length
 * cannot be predicted costs more. */
enum { EAGER_ENDS = 4 };

/* After EAGER_ENDS unused places, `times` has the ends of the open zones, outermost first, and then
 * the time last written: the order of writing, backwards. */
typedef struct {
    VEC(int64_t) times;
    size_t open;
    int64_t least_depth; /* so far; zones of that depth are written as roots */
} ZoneStack;

static inline void encode_end(uint8_t *out, const int64_t *last, size_t number)
{
    const int64_t *earlier = last - number;
    memcpy(out + number * sizeof *last, &(int64_t){earlier[-1] - earlier[0]}, sizeof *last);
}

/* The hot loop of a save. `stack` has room for the span, and `out` for its records and all ends.
 * Returns the end of what it wrote. */
static uint8_t *encode_zones(const Nesting *nesting, const FileColumns *columns, ZoneStack *stack,
                             uint8_t *out)
{
    int64_t *times = stack->times.items + EAGER_ENDS, least_depth = stack->least_depth;
    size_t open = stack->open;
    for (size_t i = 0, count = nesting->span.count; i < count; i++) {
        least_depth = nesting->depths[i] < least_depth ? nesting->depths[i] : least_depth;
        size_t level = (size_t)(nesting->depths[i] - least_depth), due = open - level;
#pragma GCC unroll 4
        for (size_t end = 0; end < EAGER_ENDS; end++)
            encode_end(out, times + open, end);
        for (size_t end = EAGER_ENDS; RARELY(end < due); end++)
            encode_end(out, times + open, end);
        out += due * sizeof *times;
        *(FileZone *)out = (FileZone){(int16_t)columns->sites[i], columns->starts[i] - times[level],
                                      (uint32_t)columns->extras[i], nesting->children[i]};
        out += sizeof(FileZone);
        times[level] = columns->ends[i];
        times[level + 1] = columns->starts[i];
        open = level + 1;
    }
    stack->open = open;
    stack->least_depth = least_depth;
    return out;
}

static void put_zones(Writer *writer, const Table *zones, Rows rows)
{
    ZoneStack stack = {.least_depth = INT64_MAX};
    VEC(uint8_t) encoded = {0};
    Nesting nesting;
    FileColumns columns;
    while (nesting_next(writer, &writer->cpu, zones, &rows, &nesting)) {
        size_t places = EAGER_ENDS + stack.open + nesting.span.count + 1;
        size_t most_bytes = nesting.span.count * sizeof(FileZone) + places * sizeof(int64_t);
        need(writer, places <= stack.times.count ||
                         vec_extend(writer->scratch, &stack.times, places - stack.times.count));
        need(writer, vec_reserve(writer->scratch, &encoded, most_bytes));
        convert_zones(writer, zones, nesting.span, &columns);
        const uint8_t *end = encode_zones(&nesting, &columns, &stack, encoded.items);
        put(writer, encoded.items, (size_t)(end - encoded.items));
    }
    for (size_t place = EAGER_ENDS + stack.open; place > EAGER_ENDS; place--)
        PUT(writer, int64_t, stack.times.items[place - 1] - stack.times.items[place]);
    vec_free(&stack.times);
    vec_free(&encoded);
}

/* A walk over samples, one at a time. */
typedef struct {
    Walk walk;
    size_t next;
} SampleCursor;

static void start_samples(SampleCursor *cursor, Writer *writer, const Table *samples)
{
    walk_start(&cursor->walk, writer, samples);
    walk_next(&cursor->walk);
    cursor->next = 0;
}

/* INT64_MAX after the last. */
static int64_t next_sample_time(const SampleCursor *cursor)
{
    return cursor->walk.count ? cursor->walk.columns[SAMPLE_TS][cursor->next] : INT64_MAX;
}

static int64_t take_sample_stack(SampleCursor *cursor)
{
    int64_t stack = cursor->walk.columns[SAMPLE_CALLSTACK][cursor->next++];
    if (cursor->next == cursor->walk.count) {
        walk_next(&cursor->walk);
        cursor->next = 0;
    }
    return stack;
}

/* A file lists a thread's wait stacks twice: alone, with `on_cpu` NULL, and then among its other
 * samples. Of two with the same time the wait stack goes first, which the reader relies on. */
static void put_samples(Writer *writer, const Table *waits, const Table *on_cpu)
{
    size_t count = put_count(writer);
    SampleCursor cursors[2];
    start_samples(&cursors[0], writer, waits);
    start_samples(&cursors[1], writer, on_cpu);
    for (int64_t clock = 0; cursors[0].walk.count || cursors[1].walk.count;) {
        SampleCursor *first = &cursors[next_sample_time(&cursors[1]) < next_sample_time(cursors)];
        int64_t ts = next_sample_time(first);
        uint32_t callstack = file_sample_stack(writer, take_sample_stack(first));
        if (callstack)
            PUT(writer, FileSample, delta_to(&clock, file_time(writer, ts)), callstack);
        add_to_count(writer, count, callstack != 0);
        count_change(writer, CHANGE_SAMPLES, on_cpu && !callstack);
    }
}

void write_threads(Writer *writer)
{
    const Trace *trace = writer->trace;
    PUT(writer, uint64_t, writer->cpu.zones);
    PUT(writer, uint64_t, writer->cpu.parents);
    PUT(writer, uint64_t, trace->threads.count);
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        const Tree *tree = &writer->cpu.trees[i];
        PUT(writer, FileThread, writer->tids[i], tree->rows.end - tree->rows.first,
            thread->kernel_samples, thread->is_fiber);
        if (writer->options.version >= SINCE_GROUP_HINT)
            PUT(writer, int32_t, thread->group_hint);
        else
            count_change(writer, CHANGE_GROUP_HINTS, thread->group_hint != 0);
        PUT(writer, uint32_t, (uint32_t)tree->roots);
        if (!writer->rehearsing)
            put_zones(writer, trace_thread_table(trace, i, TABLE_ZONES), tree->rows);
        write_thread_messages(writer, i);
        const Table *waits = trace_thread_table(trace, i, TABLE_SWITCH_SAMPLES);
        put_samples(writer, waits, NULL);
        put_samples(writer, waits, trace_thread_table(trace, i, TABLE_SAMPLES));
    }
}

typedef struct {
    int64_t depth;
    uint64_t row;
} Unclosed;

typedef struct {
    const Table *zones;
    int64_t cpu_clock, gpu_clock;
    VEC(Unclosed) open;
} GpuWalk;

static int64_t time_or_never(Writer *writer, int64_t time)
{
    return time == ABSENT ? NEVER : file_time(writer, time);
}

static void end_gpu_zones(Writer *writer, GpuWalk *walk, int64_t depth)
{
    while (walk->open.count > 0 && vec_last(&walk->open)->depth >= depth) {
        uint64_t row = walk->open.items[--walk->open.count].row;
        int64_t cpu_end = time_or_never(writer, table_get(walk->zones, row, GPU_CPU_END));
        int64_t gpu_end = time_or_never(writer, table_get(walk->zones, row, GPU_END));
        PUT(writer, int64_t, delta_to(&walk->cpu_clock, cpu_end));
        PUT(writer, int64_t, delta_to(&walk->gpu_clock, gpu_end));
        if (writer->options.version >= SINCE_GPU_NOTES)
            PUT(writer, uint16_t, (uint16_t)table_get(walk->zones, row, GPU_QUERY));
    }
}

static void put_gpu_zones(Writer *writer, const Table *zones, Rows rows)
{
    GpuWalk walk = {zones};
    Nesting nesting;
    while (nesting_next(writer, &writer->gpu, zones, &rows, &nesting)) {
        for (size_t i = 0; i < nesting.span.count; i++) {
            int64_t zone[TABLE_MAX_COLUMNS];
            table_get_row(zones, nesting.span.first + i, zone);
            end_gpu_zones(writer, &walk, zone[GPU_DEPTH]);
            PUT(writer, FileGpuZone,
                delta_to(&walk.cpu_clock, file_time(writer, zone[GPU_CPU_START])),
                delta_to(&walk.gpu_clock, time_or_never(writer, zone[GPU_START])),
                file_site(writer, zone[GPU_SITE]), file_callstack(writer, zone[GPU_CALLSTACK]),
                file_thread(zone[GPU_THREAD]), nesting.children[i]);
            Unclosed open = {zone[GPU_DEPTH], nesting.span.first + i};
            need(writer, vec_push(writer->scratch, &walk.open, open));
        }
    }
    end_gpu_zones(writer, &walk, INT64_MIN);
    vec_free(&walk.open);
}

static void put_gpu_note_names(Writer *writer, const Table *names)
{
    PUT(writer, uint64_t, table_count(names));
    for (uint64_t row = names->first; row < names->end; row++) {
        PUT(writer, int64_t, table_get(names, row, GPU_NOTE_NAME_ID));
        put_u24(writer, file_string_or_unknown(writer, table_get(names, row, GPU_NOTE_NAME_TEXT)));
    }
}

static void put_gpu_notes(Writer *writer, const Table *notes)
{
    Entries entries = {0};
    for (uint64_t row = notes->first; row < notes->end; row++)
        add_entry(writer, &entries,
                  (Entry){(uint16_t)table_get(notes, row, GPU_NOTE_QUERY), .row = row});
    sort_entries(writer, &entries);
    size_t queries = put_count(writer);
    for (size_t i = 0; i < entries.count;) {
        size_t end = group_end(&entries, i);
        add_to_count(writer, queries, 1);
        PUT(writer, uint16_t, (uint16_t)entries.items[i].group);
        PUT(writer, uint64_t, end - i);
        for (; i < end; i++) {
            PUT(writer, int64_t, table_get(notes, entries.items[i].row, GPU_NOTE_ID));
            PUT(writer, int64_t, table_get(notes, entries.items[i].row, GPU_NOTE_VALUE));
        }
    }
    vec_free(&entries);
}

/* Tracy looks the name of the API up without a check. Forks add their own, and can read those. */
static uint8_t file_gpu_type(Writer *writer, const GpuContext *context)
{
    enum { DIRECT3D_11 = 5, CUDA = 8, ROCPROF = 9, WEBGPU = 10 };
    uint32_t version = writer->options.version;
    uint8_t last = version < TRACY_VERSION(0, 11, 2)   ? DIRECT3D_11
                   : version < SINCE_GPU_NOTES         ? CUDA
                   : version < TRACY_VERSION(0, 13, 2) ? ROCPROF
                                                       : WEBGPU;
    bool is_too_new = context->type > last &&
                      writer->trace->processes.items[context->process].tracy_version > version;
    count_change(writer, CHANGE_GPU_TYPES, is_too_new);
    return is_too_new ? 0 : context->type;
}

/* Its tracks are those from `first` to before `end` in writer->tracks. */
static void put_gpu_context(Writer *writer, const GpuContext *context, size_t first, size_t end)
{
    const Trace *trace = writer->trace;
    uint64_t zones = 0;
    for (size_t i = first; i < end; i++)
        zones += writer->gpu.trees[i].rows.end - writer->gpu.trees[i].rows.first;
    const char *name = trace_string(trace, context->name);
    bool is_named = name || writer->is_group;
    PUT(writer, FileGpuContext, file_tid(writer, context->process, context->tid),
        context->calibrated, zones, context->period, file_gpu_type(writer, context),
        is_named ? file_text(writer, writer_labelled(writer, context->process, name ? name : "GPU"))
                 : 0,
        context->overflow);

    bool has_notes = writer->options.version >= SINCE_GPU_NOTES;
    if (has_notes)
        put_gpu_note_names(writer, trace_table(trace, context->note_names));
    PUT(writer, uint64_t, end - first);
    for (size_t i = first; i < end; i++) {
        const GpuTrack *track = &trace->gpu_tracks.items[writer->tracks.items[i].row];
        PUT(writer, uint64_t, file_tid(writer, context->process, track->tid));
        PUT(writer, uint64_t, writer->gpu.trees[i].roots);
        put_gpu_zones(writer, trace_table(trace, track->zones), writer->gpu.trees[i].rows);
    }
    if (has_notes)
        put_gpu_notes(writer, trace_table(trace, context->notes));
    else
        count_change(writer, CHANGE_GPU_NOTES, table_count(trace_table(trace, context->notes)));
}

void write_gpu(Writer *writer)
{
    PUT(writer, uint64_t, writer->gpu.zones);
    PUT(writer, uint64_t, writer->gpu.parents);
    PUT(writer, uint64_t, writer->trace->gpu_contexts.count);
    for (size_t context = 0, end = 0; context < writer->trace->gpu_contexts.count; context++) {
        size_t first = end;
        while (end < writer->tracks.count && writer->tracks.items[end].group == context)
            end++;
        put_gpu_context(writer, &writer->trace->gpu_contexts.items[context], first, end);
    }
}
