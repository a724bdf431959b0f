#include "history/histograms.h"

#include "analysis/compare/zone_kinds.h"
#include "analysis/zones/scan.h"
#include "history/series.h"

#include <inttypes.h>

enum { STEP_BITS = 2, STEPS = 1 << STEP_BITS, BUCKETS = 256 };

static unsigned bucket_of(uint64_t ns)
{
    if (ns < STEPS)
        return (unsigned)ns;
    unsigned shift = 63 - (unsigned)__builtin_clzll(ns) - STEP_BITS;
    return shift * STEPS + (unsigned)(ns >> shift);
}

static uint64_t least_in(unsigned bucket)
{
    return bucket < STEPS ? bucket : (uint64_t)(STEPS + bucket % STEPS) << (bucket / STEPS - 1);
}

typedef struct {
    ZoneKinds kinds;
    Map counts; /* by kind * BUCKETS + bucket */
} Counter;

static bool count_span(void *state, const Track *track, Span span)
{
    Counter *counter = state;
    int64_t kinds[CHUNK_ROWS], self[CHUNK_ROWS];
    if (!zone_kinds_read(&counter->kinds, track, span, kinds))
        return false;
    track_read(track, span, ZONE_SELF, self);
    for (size_t i = 0; i < span.count; i++) {
        if (self[i] == ABSENT)
            continue;
        uint64_t key =
            (uint64_t)kinds[i] * BUCKETS + bucket_of(self[i] > 0 ? (uint64_t)self[i] : 0);
        uint64_t *count = map_slot(counter->kinds.budget, &counter->counts, key);
        if (!count)
            return false;
        ++*count;
    }
    return true;
}

static int by_key(const void *left, const void *right)
{
    return ORDER_OF(((const MapEntry *)left)->key, ((const MapEntry *)right)->key);
}

/* `places` gives each item's place in `texts` by its series. */
static bool write_texts(const Counter *counter, Subject subject, const Map *places,
                        const char **texts)
{
    Budget *budget = counter->kinds.budget;
    VEC(MapEntry) buckets = {0};
    size_t position = 0;
    for (const MapEntry *entry; (entry = map_next(&counter->counts, &position));)
        if (!vec_push(budget, &buckets, *entry))
            return false;
    vec_sort(&buckets, by_key);
    for (size_t at = 0; at < buckets.count;) {
        uint64_t kind = buckets.items[at].key / BUCKETS;
        Buffer text = {.budget = budget};
        for (; at < buckets.count && buckets.items[at].key / BUCKETS == kind; at++)
            buffer_printf(&text, "%s%" PRIu64 ":%" PRIu64, text.size ? " " : "",
                          least_in(buckets.items[at].key % BUCKETS), buckets.items[at].value);
        if (text.failed)
            return false;
        RunItem item = {subject};
        zone_kinds_name(&counter->kinds, kind, &item);
        const uint64_t *place = map_find(places, (uint64_t)series_key(0, &item));
        if (place)
            texts[*place] = text.data;
    }
    vec_free(&buckets);
    return true;
}

static bool measure(const Scope *scope, Counter *counter, Subject subject, const Map *places,
                    const char **texts)
{
    TableKind kind = subject == SUBJECT_ZONES ? TABLE_ZONES : TABLE_GPU_ZONES;
    bool done = zone_scan(scope, kind, count_span, counter, sizeof *counter, 1) &&
                (write_texts(counter, subject, places, texts) || scope_out_of_memory(scope));
    map_free(&counter->counts);
    return done;
}

bool histograms_measure(const Scope *scope, const RunSummary *summary, const char ***texts)
{
    Map places = {0};
    bool going = (*texts = mem_zeroed(scope->budget, summary->items.count, sizeof **texts));
    for (size_t i = 0; going && i < summary->items.count; i++)
        going =
            map_put(scope->budget, &places, (uint64_t)series_key(0, &summary->items.items[i]), i);
    if (!going)
        return scope_out_of_memory(scope);
    Counter counter = {0};
    return zone_kinds_open(scope, false, false, &counter.kinds) &&
           measure(scope, &counter, SUBJECT_ZONES, &places, *texts) &&
           measure(scope, &counter, SUBJECT_GPU_ZONES, &places, *texts);
}
