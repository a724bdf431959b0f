/* The allocations are gone through in stretches of a chunk's length. Each free is handed to the
 * stretch that it falls in, which sorts its frees and merges them with its allocations. */
#include "analysis/pool_usage.h"

#include "base/hot.h"

#include <sys/param.h>

enum { DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS, SLICES_FOR_A_STRETCH = 4 };

typedef struct {
    int64_t ts, size;
} Free;

typedef VEC(Free) Frees;

typedef struct {
    const Scope *scope;
    const Table *table;
    UsageKind kind;
    UsageVisit *visit;
    void *context;
    uint64_t *order;

    /* For each stretch, and a last one for the frees after every allocation. */
    VEC(Span) spans;
    VEC(int64_t) last_times;
    Frees *frees;

    /* Time from `origin` on is cut into slices of 2^slice_bits ns, with the first stretch of each.
     */
    int64_t origin;
    int slice_bits;
    VEC(size_t) slices;

    Frees spare;
    int64_t in_use;
    size_t count;
    Usage usages[USAGES_AT_ONCE];
} Replay;

typedef struct {
    size_t count;
    int64_t ts[CHUNK_ROWS + 1], sizes[CHUNK_ROWS + 1];
    bool is_freed_at_once[CHUNK_ROWS + 1];
} Allocations;

static bool plan_slices(Replay *replay)
{
    const int64_t *last_times = replay->last_times.items;
    size_t stretches = replay->spans.count;
    if (stretches == 0)
        return true;
    replay->origin = last_times[0];
    int64_t length = last_times[stretches - 1] - replay->origin;
    while ((uint64_t)length >> replay->slice_bits > stretches * SLICES_FOR_A_STRETCH)
        replay->slice_bits++;
    for (size_t stretch = 0; stretch < stretches;) {
        int64_t start = replay->origin + (int64_t)(replay->slices.count << replay->slice_bits);
        while (last_times[stretch] < start)
            stretch++;
        if (!vec_push(replay->scope->budget, &replay->slices, stretch))
            return false;
    }
    return true;
}

static bool plan_stretches(Replay *replay)
{
    const Table *table = replay->table;
    Budget *budget = replay->scope->budget;
    TimeRange range = replay->scope->filter.range;
    if (!table_order(table, budget, &replay->order))
        return false;
    if (replay->kind == USAGE_OF_POOL)
        range.from = INT64_MIN;
    Span span;
    for (Scan scan = table_scan(table, replay->order ? ALL_TIME : range);
         scan_next(&scan, &span);) {
        uint64_t last = span.first + span.count - 1 - table->first;
        int64_t last_ts = table_get(table, table_ordered_row(table, replay->order, last), ALLOC_TS);
        if (!vec_push(budget, &replay->spans, span) ||
            !vec_push(budget, &replay->last_times, last_ts))
            return false;
    }
    replay->frees = mem_zeroed(budget, replay->spans.count + 1, sizeof *replay->frees);
    return replay->frees && vec_push(budget, &replay->last_times, INT64_MAX) && plan_slices(replay);
}

/* The first stretch from `first` on that reaches `ts`. */
static size_t stretch_at(const Replay *replay, size_t first, int64_t ts)
{
    const int64_t *last_times = replay->last_times.items;
    if (last_times[first] >= ts)
        return first;
    uint64_t slice = (uint64_t)(ts - replay->origin) >> replay->slice_bits;
    if (slice >= replay->slices.count - 1)
        return replay->spans.count;
    first = replay->slices.items[slice];
    size_t count = MAX(replay->slices.items[slice + 1] - first + 1, 2);
    /* Without branches, which would be mispredicted half of the time. */
    for (; count > 1; count -= count / 2)
        first += (count / 2) & -(size_t)(last_times[first + count / 2 - 1] < ts);
    return first;
}

/* Keeps those of a stretch's allocations that are to be visited, and hands out the frees. */
static bool read_stretch(Replay *replay, size_t stretch, Allocations *kept)
{
    const Filter *filter = &replay->scope->filter;
    Span span = replay->spans.items[stretch];
    int64_t lifetimes[CHUNK_ROWS], threads[CHUNK_ROWS];
    bool is_of_scope = replay->kind == USAGE_OF_SCOPE, picks = is_of_scope && filter->threads;
    table_read_ordered(replay->table, replay->order, span, ALLOC_TS, kept->ts);
    table_read_ordered(replay->table, replay->order, span, ALLOC_LIFETIME, lifetimes);
    table_read_ordered(replay->table, replay->order, span, ALLOC_SIZE, kept->sizes);
    if (picks)
        table_read_ordered(replay->table, replay->order, span, ALLOC_THREAD, threads);
    size_t count = 0;
    for (size_t i = 0; i < span.count && kept->ts[i] < filter->range.to; i++) {
        int64_t ts = kept->ts[i], lifetime = lifetimes[i], size = kept->sizes[i];
        bool is_freed = lifetime != ABSENT;
        if (picks && !filter_has_thread(filter, threads[i]))
            continue;
        if (ts >= filter->range.from) {
            kept->ts[count] = ts;
            kept->is_freed_at_once[count] = is_freed && lifetime <= 0;
            kept->sizes[count++] = size;
        } else if (is_of_scope || (is_freed && ts + lifetime < filter->range.from)) {
            continue;
        } else {
            replay->in_use += size;
        }
        if (!is_freed || lifetime <= 0 || ts + lifetime >= filter->range.to)
            continue;
        Frees *frees = &replay->frees[stretch_at(replay, stretch, ts + lifetime)];
        if (!vec_push(replay->scope->budget, frees, (Free){ts + lifetime, size}))
            return false;
    }
    kept->count = count;
    return true;
}

/* A radix sort, which may swap the vector with the spare one. */
static bool sort_frees(Replay *replay, Frees *frees)
{
    size_t count = frees->count;
    int64_t earliest = INT64_MAX, latest = INT64_MIN;
    for (size_t i = 0; i < count; i++) {
        earliest = MIN(earliest, frees->items[i].ts);
        latest = MAX(latest, frees->items[i].ts);
    }
    replay->spare.count = 0;
    if (!vec_reserve(replay->scope->budget, &replay->spare, count))
        return false;
    uint64_t spread = count ? (uint64_t)(latest - earliest) : 0;
    for (int shift = 0; spread; shift += DIGIT_BITS, spread >>= DIGIT_BITS) {
        Frees from = *frees, to = replay->spare;
        size_t places[DIGITS + 1] = {0};
        for (size_t i = 0; i < count; i++)
            places[1 + ((uint64_t)(from.items[i].ts - earliest) >> shift) % DIGITS]++;
        for (size_t digit = 1; digit < DIGITS; digit++)
            places[digit] += places[digit - 1];
        for (size_t i = 0; i < count; i++)
            to.items[places[((uint64_t)(from.items[i].ts - earliest) >> shift) % DIGITS]++] =
                from.items[i];
        to.count = count;
        *frees = to;
        replay->spare = from;
    }
    return true;
}

/* The frees are sorted, and a sentinel follows each list. */
static void merge(Replay *replay, const Allocations *made, const Frees *frees)
{
    int64_t in_use = replay->in_use;
    size_t count = replay->count;
    const Free *free = frees->items;
    for (size_t left = made->count + frees->count, next = 0; left > 0; left--) {
        /* Without a branch on which comes next, as that cannot be predicted. */
        int64_t is_free = -(int64_t)(free->ts <= made->ts[next]);
        int64_t ts = MIN(free->ts, made->ts[next]), size = made->sizes[next];
        in_use += (size & ~is_free) - (free->size & is_free);
        replay->usages[count++] = (Usage){ts, in_use};
        if (RARELY(made->is_freed_at_once[next]) && !is_free)
            replay->usages[count++] = (Usage){ts, in_use -= size};
        free -= is_free;
        next += (size_t)(is_free + 1);
        if (count + 2 > USAGES_AT_ONCE) {
            replay->visit(replay->context, replay->usages, count);
            count = 0;
        }
    }
    replay->in_use = in_use;
    replay->count = count;
}

static bool replay_stretch(Replay *replay, size_t stretch)
{
    Allocations made;
    made.count = 0;
    Frees *frees = &replay->frees[stretch];
    if ((stretch < replay->spans.count && !read_stretch(replay, stretch, &made)) ||
        !sort_frees(replay, frees) || !vec_reserve(replay->scope->budget, frees, 1))
        return false;
    frees->items[frees->count] = (Free){INT64_MAX};
    made.ts[made.count] = INT64_MAX;
    made.sizes[made.count] = 0;
    made.is_freed_at_once[made.count] = false;
    merge(replay, &made, frees);
    vec_free(frees);
    return true;
}

bool usage_replay(const Scope *scope, const Table *allocations, UsageKind kind, UsageVisit *visit,
                  void *context)
{
    Replay replay = {scope, allocations, kind, visit, context};
    if (!plan_stretches(&replay))
        return scope_out_of_memory(scope);
    for (size_t i = 0; i <= replay.spans.count; i++) {
        if (!replay_stretch(&replay, i))
            return scope_out_of_memory(scope);
        if (!progress_check(scope->progress, scope->error))
            return false;
    }
    visit(context, replay.usages, replay.count);
    mem_free(replay.order);
    mem_free(replay.frees);
    vec_free(&replay.spans);
    vec_free(&replay.last_times);
    vec_free(&replay.slices);
    vec_free(&replay.spare);
    return true;
}
