#include "analysis/trees/zone_labels.h"

#include "analysis/zones/pick.h"
#include "analysis/zones/scan.h"

typedef struct {
    Budget *budget;
    TreeLabeller *labeller;
    TreeLabels *labels;
    ZoneLabels texts;
    const ZonePick *pick;
    bool *named;
} Survey;

static uint64_t pair_of(int64_t name, int64_t text)
{
    return (uint64_t)name << 32 | (uint64_t)text;
}

static bool add_pairs(void *state, const Track *track, Span span)
{
    Survey *survey = state;
    int64_t names[CHUNK_ROWS], texts[CHUNK_ROWS];
    labeller_read(&survey->labeller->names, track, span, names);
    labeller_read(&survey->labeller->texts, track, span, texts);
    for (size_t i = 0; i < span.count; i++) {
        uint64_t pair = pair_of(names[i], texts[i]);
        if (texts[i] == NO_LABEL || map_find(&survey->labeller->with_text, pair))
            continue;
        const char *name = survey->labels->items[names[i]].name;
        const char *text = survey->texts.items[texts[i]].name;
        char *both = mem_alloc(survey->budget, strlen(name) + sizeof ": " + strlen(text));
        if (!both ||
            !map_put(survey->budget, &survey->labeller->with_text, pair, survey->labels->count) ||
            !vec_push(survey->budget, survey->labels, (TreeLabel){both}))
            return false;
        memcpy(stpcpy(stpcpy(both, name), ": "), text, strlen(text) + 1);
    }
    return true;
}

static bool mark_named(void *state, const Track *track, Span span)
{
    Survey *survey = state;
    int64_t labels[CHUNK_ROWS], is_meant[CHUNK_ROWS];
    tree_labeller_read(survey->labeller, track, span, labels);
    zone_pick_read(survey->pick, track, span, is_meant);
    for (size_t i = 0; i < span.count; i++)
        survey->named[labels[i]] |= is_meant[i] != 0;
    return true;
}

bool tree_labeller_open(const Scope *scope, const TreeOptions *options, TreeLabeller *labeller,
                        TreeLabels *labels, const bool **named)
{
    TableKind kind = tree_track_kind(options);
    ZonePick pick = {0};
    if (options->name && !zone_pick_open(scope, kind, options->name, &pick))
        return false;
    /* A tree of sites has no node for a name that was given at run time. */
    bool by_site = options->by == TREE_BY_SITE && !pick.names;
    ZoneLabels names = {0};
    *labeller = (TreeLabeller){0};
    if (!labeller_open(scope, by_site ? LABEL_SITE : LABEL_NAME, &names, &labeller->names))
        return false;
    if (!vec_extend(scope->budget, labels, names.count))
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < names.count; i++)
        labels->items[i] =
            (TreeLabel){names.items[i].name, names.items[i].file, names.items[i].line};

    /* Zones outside the filters are on the paths of those inside, so they need labels too. */
    Scope wider = *scope;
    wider.filter = (Filter){ALL_TIME, scope->filter.processes};
    Survey survey = {scope->budget, labeller, labels, .pick = &pick};
    if (options->by == TREE_BY_TEXT &&
        (!labeller_open(scope, LABEL_TEXT, &survey.texts, &labeller->texts) ||
         (labeller->texts.of_string && !zone_scan(&wider, kind, add_pairs, &survey, 0, 1))))
        return false;
    if (!options->name)
        return true;
    if (!(*named = survey.named = mem_zeroed(scope->budget, labels->count, sizeof(bool))))
        return scope_out_of_memory(scope);
    if (labeller->names.of_string || labeller->texts.of_string)
        return zone_scan(&wider, kind, mark_named, &survey, 0, 1);
    for (size_t site = 0; site <= scope->trace->sites.count; site++)
        survey.named[labeller->names.of_site[site]] |= pick.sites[site];
    return true;
}

void tree_labeller_read(const TreeLabeller *labeller, const Track *track, Span span, int64_t *out)
{
    labeller_read(&labeller->names, track, span, out);
    if (labeller->with_text.count == 0)
        return;
    int64_t texts[CHUNK_ROWS];
    labeller_read(&labeller->texts, track, span, texts);
    for (size_t i = 0; i < span.count; i++) {
        const uint64_t *label =
            texts[i] ? map_find(&labeller->with_text, pair_of(out[i], texts[i])) : NULL;
        out[i] = label ? (int64_t)*label : out[i];
    }
}
