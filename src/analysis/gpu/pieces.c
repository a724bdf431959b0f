#include "analysis/gpu/pieces.h"

#include "store/gpu_work.h"

#include <sys/param.h>

typedef struct {
    int64_t ts;
    uint64_t row;
} Start;

/* Steps through rows if they are in order of time, as imported ones are, and else through `order`.
 */
typedef struct QueueCursor {
    GpuPiece piece;
    uint64_t next, end;
    VEC(Start) order;
} QueueCursor;

typedef enum { ROW_OUTSIDE, ROW_UNTIMED, ROW_INSIDE } RowPlace;

static bool in_range(TimeRange range, int64_t ts)
{
    return ts >= range.from && ts < range.to;
}

static RowPlace place_row(const PieceReader *reader, GpuPiece *piece, uint64_t row)
{
    const Table *zones = piece->queue->zones;
    TimeRange range = reader->range;
    piece->row = row;
    piece->thread = table_get(zones, row, GPU_THREAD);
    if (!filter_has_thread(&reader->scope->filter, piece->thread))
        return ROW_OUTSIDE;
    int64_t ts = table_get(zones, row, GPU_START), end = table_get(zones, row, GPU_END);
    bool is_timed = ts != ABSENT && end != ABSENT;
    if (!is_timed || !gpu_queue_context(piece->queue)->calibrated) {
        if (!in_range(range, table_get(zones, row, GPU_CPU_START)))
            return ROW_OUTSIDE;
        if (!is_timed)
            return ROW_UNTIMED;
        range = ALL_TIME;
    }
    piece->is_cut = ts < range.from;
    piece->ts = MAX(ts, range.from);
    piece->end = MIN(MAX(ts, end), range.to);
    return in_range(range, ts) || piece->end > piece->ts ? ROW_INSIDE : ROW_OUTSIDE;
}

static bool advance(const PieceReader *reader, QueueCursor *cursor)
{
    for (; cursor->next < cursor->end;) {
        uint64_t row = cursor->order.items ? cursor->order.items[cursor->next].row : cursor->next;
        cursor->next++;
        if (place_row(reader, &cursor->piece, row) == ROW_INSIDE)
            return true;
    }
    vec_free(&cursor->order);
    return false;
}

static bool chunk_may_count(const Table *zones, uint64_t row, TimeRange range)
{
    Bounds launches = table_bounds(zones, row, GPU_CPU_START);
    Bounds starts = table_bounds(zones, row, GPU_START);
    return (launches.min < range.to && launches.max >= range.from) ||
           (starts.min < range.to &&
            MAX(starts.max, table_bounds(zones, row, GPU_END).max) >= range.from);
}

/* Narrows the cursor to the rows that count. Returns whether they are in order of time. */
static bool find_rows(PieceReader *reader, QueueCursor *cursor)
{
    const Table *zones = cursor->piece.queue->zones;
    bool is_sorted = true;
    int64_t last_ts = INT64_MIN;
    for (uint64_t row = zones->first; row < zones->end;) {
        uint64_t end = MIN(zones->end, row + CHUNK_ROWS - row % CHUNK_ROWS);
        if (!chunk_may_count(zones, row, reader->range))
            row = end;
        for (; row < end; row++) {
            RowPlace place = place_row(reader, &cursor->piece, row);
            reader->untimed += place == ROW_UNTIMED;
            if (place != ROW_INSIDE)
                continue;
            cursor->next = cursor->end ? cursor->next : row;
            cursor->end = row + 1;
            is_sorted &= cursor->piece.ts >= last_ts;
            last_ts = cursor->piece.ts;
        }
    }
    return is_sorted;
}

static int compare_starts(const void *left, const void *right)
{
    const Start *a = left, *b = right;
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF(a->row, b->row);
}

static bool sort_rows(const PieceReader *reader, QueueCursor *cursor)
{
    for (uint64_t row = cursor->next; row < cursor->end; row++)
        if (place_row(reader, &cursor->piece, row) == ROW_INSIDE &&
            !vec_push(reader->scope->budget, &cursor->order, (Start){cursor->piece.ts, row}))
            return false;
    vec_sort(&cursor->order, compare_starts);
    cursor->next = 0;
    cursor->end = cursor->order.count;
    return true;
}

static void sift_down(PieceReader *reader, size_t at)
{
    QueueCursor *heap = reader->cursors.items;
    for (size_t child; (child = 2 * at + 1) < reader->cursors.count; at = child) {
        if (child + 1 < reader->cursors.count && heap[child + 1].piece.ts < heap[child].piece.ts)
            child++;
        if (heap[at].piece.ts <= heap[child].piece.ts)
            return;
        QueueCursor parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

bool pieces_open(const Scope *scope, const Track *queues, size_t count, TimeRange range,
                 PieceReader *reader)
{
    *reader = (PieceReader){scope, range};
    for (size_t i = 0; i < count; i++) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        QueueCursor cursor = {.piece.queue = &queues[i]};
        if ((!find_rows(reader, &cursor) && !sort_rows(reader, &cursor)) ||
            (advance(reader, &cursor) && !vec_push(scope->budget, &reader->cursors, cursor)))
            return scope_out_of_memory(scope);
    }
    for (size_t i = reader->cursors.count / 2; i-- > 0;)
        sift_down(reader, i);
    return true;
}

bool pieces_next(PieceReader *reader, GpuPiece *piece)
{
    if (reader->cursors.count == 0)
        return false;
    QueueCursor *first = reader->cursors.items;
    *piece = first->piece;
    if (!advance(reader, first))
        *first = reader->cursors.items[--reader->cursors.count];
    sift_down(reader, 0);

    const Table *zones = piece->queue->zones;
    int64_t zone[TABLE_MAX_COLUMNS];
    zone[GPU_THREAD] = piece->thread;
    for (int column = GPU_CPU_START; column <= GPU_SITE; column++)
        zone[column] = table_get(zones, piece->row, column);
    piece->site =
        zone[GPU_SITE] == ABSENT ? reader->scope->trace->sites.count : (size_t)zone[GPU_SITE];
    piece->launch_ts = gpu_launch_time(zone);
    piece->launch_end = zone[GPU_CPU_END];
    return true;
}

void pieces_close(PieceReader *reader)
{
    vec_free(&reader->cursors);
}
