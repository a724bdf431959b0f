#include "analysis/zones/texts.h"

#include "analysis/zones/scan.h"

typedef struct {
    Budget *budget;
    const Labeller *labeller;
    uint32_t label;
    HeavyTexts texts;
    Map by_hash; /* 1 + a place in `texts` */
} Scales;

static bool add_weight(Scales *scales, HeavyText more)
{
    uint64_t hash = hash_bytes(more.text, strlen(more.text)), *slot;
    do /* A collision moves on to the next hash. */
        slot = map_slot(scales->budget, &scales->by_hash, hash++);
    while (slot && *slot && strcmp(scales->texts.items[*slot - 1].text, more.text) != 0);
    if (!slot || (!*slot && !vec_push(scales->budget, &scales->texts, (HeavyText){more.text})))
        return false;
    *slot = *slot ? *slot : scales->texts.count;
    scales->texts.items[*slot - 1].self_ns += more.self_ns;
    return true;
}

/* Keeps those with over eight times the mean weight, which are less than an eighth of all. */
static bool forget_the_lightest(Scales *scales)
{
    size_t count = scales->texts.count;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += scales->texts.items[i].self_ns;
    scales->texts.count = 0;
    map_free(&scales->by_hash);
    for (size_t i = 0; i < count; i++)
        if (scales->texts.items[i].self_ns / 8 > total / (int64_t)count &&
            !add_weight(scales, scales->texts.items[i]))
            return false;
    return true;
}

static bool weigh_span(void *state, const Track *track, Span span)
{
    Scales *scales = state;
    Bounds bounds = table_bounds(track->zones, span.first, ZONE_EXTRA);
    if (bounds.min > bounds.max)
        return true;
    int64_t labels[CHUNK_ROWS];
    labeller_read(scales->labeller, track, span, labels);
    for (size_t i = 0; i < span.count; i++) {
        if (labels[i] != scales->label)
            continue;
        HeavyText zone = {trace_string(track->trace, track_extra(track, span.first + i).text),
                          track_get(track, span.first + i, ZONE_SELF)};
        if (zone.text && *zone.text && zone.self_ns != ABSENT && !add_weight(scales, zone))
            return false;
    }
    return scales->texts.count <= EXACT_TEXTS || forget_the_lightest(scales);
}

static int heaviest_first(const void *left, const void *right)
{
    const HeavyText *a = left, *b = right;
    return a->self_ns != b->self_ns ? ORDER_OF(b->self_ns, a->self_ns) : strcmp(a->text, b->text);
}

bool zone_heavy_texts(const Scope *scope, const Labeller *labeller, uint32_t label,
                      HeavyTexts *texts)
{
    Scales scales = {scope->budget, labeller, label};
    if (trace_count(scope->trace, TABLE_EXTRAS) &&
        !zone_scan(scope, TABLE_ZONES, weigh_span, &scales, sizeof scales, 1))
        return false;
    map_free(&scales.by_hash);
    vec_sort(&scales.texts, heaviest_first);
    *texts = scales.texts;
    return true;
}
