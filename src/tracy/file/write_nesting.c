/* The file gives a zone's number of children before them, and the store has only depths.
 *
 * Going backwards, `waiting[d]` counts the zones of depth d whose parent has not come yet, so a
 * zone's children are what waits one level below it. A plan goes backwards over all zones, and at
 * each span pushes the few counts that the span's zones will take over: its carries. Writing goes
 * forwards, pops them, and counts inside that span alone. So no memory is needed for each zone. */
#include "store/zones.h"
#include "tracy/file/write.h"

/* Lost pages read as zeros, and such depths would not nest with the others. */
static void read_depths(Writer *writer, const Table *zones, Nesting *nesting)
{
    table_read(zones, nesting->span, table_depth_column(zones), nesting->depths);
    if (segments_have_lost_any() && !trace_check(writer->trace, writer->error))
        longjmp(writer->exit, 1);
}

/* The least depth in the span. A zone is at most one deeper than the one before it, so the depths
 * that reach past the span's end are fewer than its rows. */
static int64_t least_depth(const Table *zones, const Nesting *nesting)
{
    if (nesting->span.count == CHUNK_ROWS)
        return table_bounds(zones, nesting->span.first, table_depth_column(zones)).min;
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < nesting->span.count; i++)
        least = nesting->depths[i] < least ? nesting->depths[i] : least;
    return least;
}

/* `waiting` has room from the span's least depth to one below its deepest. */
static void count_children(Nesting *nesting, uint32_t *waiting, int64_t first_depth)
{
    for (size_t i = nesting->span.count; i-- > 0;) {
        uint32_t *level = waiting + (nesting->depths[i] - first_depth);
        nesting->children[i] = level[1];
        level[1] = 0;
        level[0]++;
    }
}

static size_t levels_needed(const Table *zones, Span span)
{
    int column = table_depth_column(zones);
    return (size_t)table_bounds(zones, span.first, column).max + 2;
}

/* The file counts them in 32 bits, and one more span must not wrap a count. */
#define MOST_SIBLINGS (UINT32_MAX - CHUNK_ROWS)

static void check_siblings(Writer *writer, const uint32_t *waiting, size_t levels)
{
    for (size_t i = 0; i < levels; i++) {
        if (waiting[i] <= MOST_SIBLINGS)
            continue;
        error_set(writer->error, ERROR_TOO_LARGE,
                  "a thread has over 4 billion zones side by side, which Tracy's format cannot "
                  "hold. Save it in parts, with from_ns and to_ns");
        longjmp(writer->exit, 1);
    }
}

static void plan_tree(Writer *writer, Forest *forest, const Table *zones, Tree *tree)
{
    VEC(uint32_t) waiting = {0};
    Nesting nesting;
    tree->rows = rows_in_range(writer, zones);
    for (uint64_t end = tree->rows.end; end > tree->rows.first; end = nesting.span.first) {
        uint64_t first = (end - 1) / CHUNK_ROWS * CHUNK_ROWS;
        first = first > tree->rows.first ? first : tree->rows.first;
        Span span = nesting.span = (Span){first, (size_t)(end - first)};
        size_t levels = levels_needed(zones, span);
        need(writer, levels <= waiting.count ||
                         vec_extend(writer->scratch, &waiting, levels - waiting.count));
        read_depths(writer, zones, &nesting);
        int64_t least = least_depth(zones, &nesting);
        need(writer, vec_append(writer->scratch, &forest->carries, waiting.items + least + 1,
                                (size_t)(nesting.depths[span.count - 1] - least + 1)));
        count_children(&nesting, waiting.items, 0);
        if (tree->rows.end - first > MOST_SIBLINGS)
            check_siblings(writer, waiting.items, waiting.count);

        uint64_t parents = 0;
        for (size_t i = 0; i < span.count; i++)
            parents += nesting.children[i] > 0;
        forest->parents += parents;
        writer_poll(writer);
    }
    /* Zones whose parents are not saved become roots. */
    for (size_t depth = 0; depth < waiting.count; depth++)
        tree->roots += waiting.items[depth];
    forest->zones += tree->rows.end - tree->rows.first;
    vec_free(&waiting);
}

static void count_site_uses(Writer *writer, Forest *forest, const Table *zones, Rows rows)
{
    int64_t sites[CHUNK_ROWS];
    Span span;
    for (Scan scan = {zones, ALL_TIME, rows.first, rows.end}; scan_next(&scan, &span);) {
        table_read(zones, span, zones->kind == TABLE_ZONES ? ZONE_SITE : GPU_SITE, sites);
        for (size_t i = 0; i < span.count; i++)
            forest->site_uses[sites[i] == ABSENT ? writer->trace->sites.count : (size_t)sites[i]]++;
        writer_poll(writer);
    }
}

/* If every zone is saved, the statistics have the counts already. */
static void count_cpu_site_uses(Writer *writer)
{
    const Trace *trace = writer->trace;
    bool is_whole = !trace->windowed && writer->cpu.zones == trace_count(trace, TABLE_ZONES);
    const ZoneStats *stats = is_whole ? trace_stats(trace) : NULL;
    for (size_t i = 0; stats && i < trace->sites.count; i++)
        writer->cpu.site_uses[i] =
            (uint64_t)(stats->sites.items[i].count + stats->sites.items[i].open_count);
    for (size_t i = 0; !stats && i < trace->threads.count; i++)
        count_site_uses(writer, &writer->cpu, trace_thread_table(trace, i, TABLE_ZONES),
                        writer->cpu.trees[i].rows);
}

static void start_forest(Writer *writer, Forest *forest, size_t trees)
{
    forest->trees = writer_zeroed(writer, trees, sizeof *forest->trees);
    forest->site_uses = writer_zeroed(writer, writer->trace->sites.count + 1, sizeof(uint64_t));
}

/* The header comes first, and must know how far the last zones reach past the saved range. */
static void note_last_ends(Writer *writer, const Table *zones, Rows rows)
{
    for (uint64_t row = rows.end - 1; row != NO_ROW && row >= rows.first;
         row = zone_parent(zones, row)) {
        int64_t dur = table_get(zones, row, ZONE_DUR);
        int64_t end = table_get(zones, row, ZONE_TS) + dur + writer->report.time_shift;
        if (dur != ABSENT && end > writer->latest)
            writer->latest = end < LATEST_TIME ? end : LATEST_TIME;
    }
}

void plan_nesting(Writer *writer)
{
    const Trace *trace = writer->trace;
    start_forest(writer, &writer->cpu, trace->threads.count);
    for (size_t i = trace->threads.count; i-- > 0;) {
        const Table *zones = trace_thread_table(trace, i, TABLE_ZONES);
        plan_tree(writer, &writer->cpu, zones, &writer->cpu.trees[i]);
        note_last_ends(writer, zones, writer->cpu.trees[i].rows);
    }
    count_cpu_site_uses(writer);
    writer->expected_bytes += writer->cpu.zones * (sizeof(FileZone) + sizeof(int64_t));

    for (size_t i = 0; i < trace->gpu_tracks.count; i++)
        add_entry(writer, &writer->tracks, (Entry){trace->gpu_tracks.items[i].context, .row = i});
    sort_entries(writer, &writer->tracks);
    start_forest(writer, &writer->gpu, writer->tracks.count);
    for (size_t i = writer->tracks.count; i-- > 0;) {
        const GpuTrack *track = &trace->gpu_tracks.items[writer->tracks.items[i].row];
        const Table *zones = trace_table(trace, track->zones);
        plan_tree(writer, &writer->gpu, zones, &writer->gpu.trees[i]);
        count_site_uses(writer, &writer->gpu, zones, writer->gpu.trees[i].rows);
    }
}

bool nesting_next(Writer *writer, Forest *forest, const Table *zones, Rows *rows, Nesting *nesting)
{
    if (rows->first >= rows->end)
        return false;
    nesting->span = take_span(rows);
    read_depths(writer, zones, nesting);
    if (writer->rehearsing) {
        memset(nesting->children, 0, sizeof nesting->children);
        return true;
    }

    int64_t least = least_depth(zones, nesting);
    size_t carries = (size_t)(nesting->depths[nesting->span.count - 1] - least + 1);
    uint32_t *waiting =
        writer_zeroed(writer, levels_needed(zones, nesting->span) - (size_t)least, sizeof *waiting);
    forest->carries.count -= carries;
    memcpy(waiting + 1, forest->carries.items + forest->carries.count, carries * sizeof *waiting);
    count_children(nesting, waiting, least);
    mem_free(waiting);
    return true;
}
