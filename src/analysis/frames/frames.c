#include "analysis/frames/frames.h"

#include "base/clock.h"

int64_t frames_count_whole(const Trace *trace, const FrameSet *set)
{
    const Table *table = trace_table(trace, set->frames);
    int64_t count = 0;
    for (uint64_t row = table->first; row < table->end; row++)
        count += !frame_is_startup(trace, set, row) && frame_duration(trace, set, row) != ABSENT;
    return count;
}

static int compare_durations(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return ORDER_OF(a, b);
}

static int64_t percentile(const int64_t *sorted, size_t count, size_t percent)
{
    return sorted[(count * percent + 99) / 100 - 1];
}

/* A hitch stands out in three ways: in proportion, by enough for a person to notice, and from the
 * usual spread (Tukey's outer fence). */
static int64_t hitch_threshold(const FrameStats *stats)
{
    int64_t margin = stats->p50_ns / 2 > 2 * NS_PER_MS ? stats->p50_ns / 2 : 2 * NS_PER_MS;
    int64_t fence = stats->p75_ns + 3 * (stats->p75_ns - stats->p25_ns);
    return fence > stats->p50_ns + margin ? fence : stats->p50_ns + margin;
}

static bool summarise(const Scope *scope, FrameStats *stats)
{
    size_t count = stats->frames.count;
    int64_t *sorted = mem_zeroed(scope->budget, count, sizeof *sorted);
    if (!sorted)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = stats->frames.items[i].dur;
        stats->total_ns += sorted[i];
    }
    qsort(sorted, count, sizeof *sorted, compare_durations);
    stats->min_ns = sorted[0];
    stats->p25_ns = percentile(sorted, count, 25);
    stats->p50_ns = percentile(sorted, count, 50);
    stats->p75_ns = percentile(sorted, count, 75);
    stats->p90_ns = percentile(sorted, count, 90);
    stats->p99_ns = percentile(sorted, count, 99);
    stats->max_ns = sorted[count - 1];
    stats->hitch_ns = hitch_threshold(stats);
    mem_free(sorted);
    return true;
}

bool frames_measure(const Scope *scope, size_t set, FrameStats *stats)
{
    const Trace *trace = scope->trace;
    *stats = (FrameStats){.set = set};
    const FrameSet *found = &trace->frame_sets.items[set];
    const Table *table = trace_table(trace, found->frames);
    Span span;
    for (Scan scan = table_scan(table, scope->filter.range); scan_next(&scan, &span);) {
        for (uint64_t row = span.first; row < span.first + span.count; row++) {
            int64_t dur = frame_duration(trace, found, row);
            Frame frame = {row, table_get(table, row, FRAME_TS), dur > 0 ? dur : 0};
            if (frame_is_startup(trace, found, row))
                stats->startup_marks++;
            else if (dur == ABSENT)
                stats->unfinished++;
            else if (!vec_push(scope->budget, &stats->frames, frame))
                return scope_out_of_memory(scope);
        }
    }
    return stats->frames.count == 0 || summarise(scope, stats);
}

static int longest_first(const void *left, const void *right)
{
    const Frame *a = left, *b = right;
    if (a->dur != b->dur)
        return ORDER_OF(b->dur, a->dur);
    return ORDER_OF(a->row, b->row);
}

bool frames_by_duration(const Scope *scope, const FrameStats *stats, Frames *sorted)
{
    *sorted = (Frames){0};
    if (!vec_append(scope->budget, sorted, stats->frames.items, stats->frames.count))
        return scope_out_of_memory(scope);
    vec_sort(sorted, longest_first);
    return true;
}

static Frame longest_among(const Frame *frames, size_t first, size_t end)
{
    Frame longest = frames[first];
    for (size_t i = first + 1; i < end; i++)
        if (frames[i].dur > longest.dur)
            longest = frames[i];
    return longest;
}

bool frames_thin(const Scope *scope, const FrameStats *stats, size_t count, Frames *thinned)
{
    *thinned = (Frames){0};
    size_t total = stats->frames.count, runs = count < total ? count : total;
    for (size_t i = 0; i < runs; i++) {
        Frame frame = longest_among(stats->frames.items, i * total / runs, (i + 1) * total / runs);
        if (!vec_push(scope->budget, thinned, frame))
            return scope_out_of_memory(scope);
    }
    return true;
}

int64_t frames_longer_than(const FrameStats *stats, int64_t ns)
{
    int64_t count = 0;
    for (size_t i = 0; i < stats->frames.count; i++)
        count += stats->frames.items[i].dur > ns;
    return count;
}

Frame frames_worst(const FrameStats *stats)
{
    return longest_among(stats->frames.items, 0, stats->frames.count);
}
