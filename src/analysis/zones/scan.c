#include "analysis/zones/scan.h"

#include "base/thread.h"

enum { PIECE_ROWS = 64 * CHUNK_ROWS, ROWS_FOR_A_WORKER = 4 * PIECE_ROWS };

typedef struct {
    size_t thread;
    Scan scan;
} Piece;

typedef struct {
    const Scope *scope;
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

static Scan scan_of(const Scope *scope, size_t thread)
{
    if (!scope_has_thread(scope, thread))
        return (Scan){0};
    return table_scan(trace_thread_table(scope->trace, thread, TABLE_ZONES), scope->filter.range);
}

size_t zone_scan_workers(const Scope *scope)
{
    uint64_t rows = 0;
    for (size_t thread = 0; thread < scope->trace->threads.count; thread++) {
        Scan scan = scan_of(scope, thread);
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
    for (size_t thread = 0; thread < scope->trace->threads.count; thread++) {
        for (Scan rest = scan_of(scope, thread); rest.next < rest.end;) {
            Piece piece = {thread, rest};
            rest.next += PIECE_ROWS - rest.next % PIECE_ROWS;
            if (rest.next < rest.end)
                piece.scan.end = rest.next;
            if (!vec_push(scope->budget, &job->pieces, piece))
                return false;
        }
    }
    return true;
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
            if (!job->visit(worker->state, piece.thread, piece.scan.table, span))
                job->out_of_memory = true;
    }
}

bool zone_scan(const Scope *scope, ZoneVisit *visit, void *states, size_t state_size,
               size_t workers)
{
    Job job = {.scope = scope, .visit = visit};
    if (!cut_into_pieces(&job))
        return scope_out_of_memory(scope);

    /* If a thread cannot be started, the others take its share. */
    Worker helpers[MAX_SCAN_WORKERS];
    pthread_t threads[MAX_SCAN_WORKERS];
    size_t started = 1;
    for (Error ignored; started < workers; started++) {
        helpers[started] = (Worker){&job, (char *)states + started * state_size, false};
        if (!thread_start(&threads[started], "zone scan", work, &helpers[started], &ignored))
            break;
    }
    work(&(Worker){&job, states, true});
    for (size_t i = 1; i < started; i++)
        pthread_join(threads[i], NULL);
    vec_free(&job.pieces);
    return job.out_of_memory ? scope_out_of_memory(scope) : !job.cancelled;
}
