/* Joins the points of each flow into links. */
#include "import/stages.h"

typedef struct {
    const FlowPoint *from, *to;
} Link;

static int compare_points(const void *left, const void *right)
{
    const FlowPoint *a = left, *b = right;
    if (a->flow != b->flow)
        return ORDER_OF(a->flow, b->flow);
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF((int)a->phase, (int)b->phase);
}

/* The numbers of flows are salted hashes, so they must not decide the order. */
static int compare_links(const void *left, const void *right)
{
    const Link *a = left, *b = right;
    const int64_t keys[][2] = {{a->from->ts, b->from->ts},
                               {a->to->ts, b->to->ts},
                               {a->from->track, b->from->track},
                               {a->to->track, b->to->track},
                               {a->from->name, b->from->name}};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][0] != keys[i][1])
            return ORDER_OF(keys[i][0], keys[i][1]);
    return 0;
}

static bool leads_to_next(const FlowPoint *point)
{
    return point->flow == point[1].flow && point->phase != FLOW_END && point[1].phase != FLOW_START;
}

static void add_link(Import *import, Link link)
{
    ImportTrack *from = &import->tracks.items[link.from->track];
    ImportTrack *to = &import->tracks.items[link.to->track];
    if (!import_admit(import, from->process, link.from->ts, link.from->ts) ||
        !import_admit(import, to->process, link.to->ts, link.to->ts))
        return;
    int64_t from_thread = import_thread_of(import, from), to_thread = import_thread_of(import, to);
    Table *links =
        builder_process_table(import->builder, import_index_of(import, from->process), TABLE_LINKS);
    builder_add_row(import->builder, links, [LINK_TS] = link.from->ts - import->origin,
                    [LINK_THREAD] = from_thread, [LINK_TO_TS] = link.to->ts - import->origin,
                    [LINK_TO_THREAD] = to_thread, [LINK_TO_NEXT] = link.to->to_next,
                    [LINK_NAME] = link.from->name, [LINK_CATEGORY] = link.from->category);
}

bool import_place_links(Import *import)
{
    VEC(Link) links = {0};
    import_sort(&import->flow_points, compare_points);
    bool was_reached = false;
    for (size_t i = 0; i < import->flow_points.count; i++) {
        const FlowPoint *point = &import->flow_points.items[i];
        bool leads_on = i + 1 < import->flow_points.count && leads_to_next(point);
        if (leads_on && !vec_push(import->scratch, &links, (Link){point, point + 1}))
            return false;
        if (!leads_on && !was_reached)
            builder_count_oddity(
                import->builder,
                import_index_of(import, import->tracks.items[point->track].process),
                ODDITY_SKIPPED_FLOW);
        was_reached = leads_on;
    }
    import_sort(&links, compare_links);
    for (size_t i = 0; i < links.count && !import->builder->failed; i++)
        add_link(import, links.items[i]);
    vec_free(&links);
    vec_free(&import->flow_points);
    return !import->builder->failed;
}
