#include "analysis/zones/scan.h"

#include "base/thread.h"

enum { PIECE_ROWS = 64 * CHUNK_ROWS, ROWS_FOR_A_WORKER = 4 * PIECE_ROWS };

typedef struct {
    Track track;
    Scan scan;
} Piece;

typedef struct {
    const Scope *scope;
    TableKind kind;
    ZoneVisit *visit;
    VEC(Piece) pieces;
    atomic_size_t next_piece;
    atomic_bool cancelled, out_of_memory;
} Job;

typedef struct {
    Job *job;
    void *state;
    bool reports; /* only the calling thread does */
} Worker;

/* The rows that may be in the scope. A GPU queue is not in order of time, so all of its rows may.
 */
static Scan scan_of(const Scope *scope, const Track *track)
{
    if (track->is_gpu ? !filter_has_process(&scope->filter, track->process)
                      : !scope_has_thread(scope, track->index))
        return (Scan){0};
    return table_scan(track->zones, track->is_gpu ? ALL_TIME : scope->filter.range);
}

size_t zone_scan_workers(const Scope *scope, TableKind kind)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < track_count(scope->trace, kind); i++) {
        Track track = track_at(scope->trace, kind, i);
        Scan scan = scan_of(scope, &track);
        rows += scan.next < scan.end ? scan.end - scan.next : 0;
    }
    size_t workers = 1 + rows / ROWS_FOR_A_WORKER, cores = thread_core_count();
    if (workers > cores)
        workers = cores;
    return workers < MAX_SCAN_WORKERS ? workers : MAX_SCAN_WORKERS;
}

static bool cut_into_pieces(Job *job)
{
    const Scope *scope = job->scope;
    for (size_t i = 0; i < track_count(scope->trace, job->kind); i++) {
        Track track = track_at(scope->trace, job->kind, i);
        for (Scan rest = scan_of(scope, &track); rest.next < rest.end;) {
            Piece piece = {track, rest};
            rest.next += PIECE_ROWS - rest.next % PIECE_ROWS;
            if (rest.next < rest.end)
                piece.scan.end = rest.next;
            if (!vec_push(scope->budget, &job->pieces, piece))
                return false;
        }
    }
    return true;
}

/* Visits each run of the span's GPU zones that pass the filter. */
static bool visit_gpu_span(const Worker *worker, const Track *track, Span span)
{
    const Filter *filter = &worker->job->scope->filter;
    bool has_range = filter_has_range(filter);
    Bounds starts = table_bounds(track->zones, span.first, GPU_START);
    if (has_range && (starts.max < filter->range.from || starts.min >= filter->range.to))
        return true;
    int64_t start[CHUNK_ROWS], thread[CHUNK_ROWS];
    table_read(track->zones, span, GPU_START, start);
    table_read(track->zones, span, GPU_THREAD, thread);
    for (size_t first = 0, end; first < span.count; first = end + 1) {
        for (end = first; end < span.count && filter_has_thread(filter, thread[end]); end++)
            if (has_range && (start[end] == ABSENT || start[end] < filter->range.from ||
                              start[end] >= filter->range.to))
                break;
        if (end > first &&
            !worker->job->visit(worker->state, track, (Span){span.first + first, end - first}))
            return false;
    }
    return true;
}

static bool visit_span(const Worker *worker, const Track *track, Span span)
{
    const Filter *filter = &worker->job->scope->filter;
    return track->is_gpu && (filter->threads || filter_has_range(filter))
               ? visit_gpu_span(worker, track, span)
               : worker->job->visit(worker->state, track, span);
}

static void work(void *context)
{
    const Worker *worker = context;
    Job *job = worker->job;
    while (!job->cancelled && !job->out_of_memory) {
        size_t index = job->next_piece++;
        if (index >= job->pieces.count)
            return;
        if (worker->reports &&
            !progress_report(job->scope->progress, index, job->pieces.count, job->scope->error))
            job->cancelled = true;
        Piece piece = job->pieces.items[index];
        for (Span span; !job->out_of_memory && scan_next(&piece.scan, &span);)
            if (!visit_span(worker, &piece.track, span))
                job->out_of_memory = true;
    }
}

bool zone_scan(const Scope *scope, TableKind kind, ZoneVisit *visit, void *states,
               size_t state_size, size_t workers)
{
    Job job = {.scope = scope, .kind = kind, .visit = visit};
    if (!cut_into_pieces(&job))
        return scope_out_of_memory(scope);

    /* If a thread cannot be started, the others take its share. */
    Worker all[MAX_SCAN_WORKERS] = {{&job, states, true}};
    for (size_t i = 1; i < workers; i++)
        all[i] = (Worker){&job, (char *)states + i * state_size, false};
    HelperThreads helpers;
    helper_threads_start(&helpers, "zone scan", workers - 1, work, all + 1, sizeof *all);
    work(all);
    helper_threads_join(&helpers);
    vec_free(&job.pieces);
    return job.out_of_memory ? scope_out_of_memory(scope) : !job.cancelled;
}

bool scan_gap_before(Budget *budget, ScanGap *gap, const Track *track, Span span)
{
    gap->is_new_track = gap->zones != track->zones;
    uint64_t unseen = gap->is_new_track ? track->zones->first : gap->next_row;
    gap->zones = track->zones;
    gap->next_row = span.first + span.count;
    gap->ancestors.count = 0;
    for (uint64_t row = span.first;
         row > unseen && (row = zone_parent(track->zones, row)) != NO_ROW && row >= unseen;)
        if (!vec_push(budget, &gap->ancestors, row))
            return false;
    return true;
}

bool enclosing_prepare(Budget *budget, Enclosing *enclosing, const Track *track, Span span)
{
    if (!scan_gap_before(budget, &enclosing->gap, track, span))
        return false;
    if (enclosing->gap.is_new_track)
        enclosing->by_depth.count = 0;
    Bounds depths = table_bounds(track->zones, span.first, table_depth_column(track->zones));
    size_t needed = (size_t)depths.max + 2;
    return enclosing->by_depth.count >= needed ||
           vec_extend(budget, &enclosing->by_depth, needed - enclosing->by_depth.count);
}
