#include "analysis/compare/zone_kinds.h"

bool zone_kinds_open(const Scope *scope, bool by_name, bool by_text, ZoneKinds *kinds)
{
    *kinds = (ZoneKinds){scope->budget, by_text};
    return labeller_open(scope, by_name ? LABEL_NAME : LABEL_FUNCTION, &kinds->labels,
                         &kinds->of_zone) &&
           (!by_text || labeller_open(scope, LABEL_TEXT, &kinds->labels, &kinds->of_text));
}

bool zone_kinds_read(ZoneKinds *kinds, const Track *track, Span span, int64_t *out)
{
    labeller_read(&kinds->of_zone, track, span, out);
    if (!kinds->by_text)
        return true;
    int64_t texts[CHUNK_ROWS];
    labeller_read(&kinds->of_text, track, span, texts);
    for (size_t i = 0; i < span.count; i++) {
        uint64_t pair = (uint64_t)out[i] << 32 | (uint64_t)texts[i];
        uint64_t *slot = map_slot(kinds->budget, &kinds->by_pair, pair);
        if (!slot || (!*slot && !vec_push(kinds->budget, &kinds->pairs, pair)))
            return false;
        if (!*slot)
            *slot = kinds->pairs.count;
        out[i] = (int64_t)*slot - 1;
    }
    return true;
}

void zone_kinds_name(const ZoneKinds *kinds, size_t kind, RunItem *item)
{
    uint64_t pair = kinds->by_text ? kinds->pairs.items[kind] : (uint64_t)kind << 32;
    const ZoneLabel *label = &kinds->labels.items[pair >> 32];
    item->name = label->name;
    item->function = label->function;
    item->text = kinds->labels.items[pair & UINT32_MAX].name;
}
