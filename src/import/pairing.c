/* Pairs begin and end events into slices. */
#include "import/stages.h"

/* How far out an end event looks for a begin event of its name. */
enum { NAME_SEARCH_DEPTH = 64 };

typedef struct {
    const Edge *edge;
    uint32_t index; /* of a begin event's slice, among those of its track */
} Unpaired;

typedef VEC(Unpaired) UnpairedList;

bool import_end_slice(Import *import, Slice *slice, const Edge *end)
{
    slice->end = end->ts;
    if (!slice->text || !end->text || slice->text == end->text) {
        slice->text = slice->text ? slice->text : end->text;
        return true;
    }
    const char *first = trace_string(import->builder->trace, slice->text);
    const char *second = trace_string(import->builder->trace, end->text);
    Buffer both = {.budget = import->scratch};
    if (first[0] == '{' && second[0] == '{')
        buffer_printf(&both, "%.*s,%s", (int)strlen(first) - 1, first, second + 1);
    else
        buffer_printf(&both, "%s\n%s", first, second);
    slice->text = both.failed ? 0 : import_text(import, both.data);
    buffer_free(&both);
    return slice->text != 0;
}

/* Edges pair up within an async operation and realm, or else within a track. */
static uint64_t edge_scope(const Edge *edge)
{
    return edge->operation ? (uint64_t)edge->operation << 32 | edge->realm : edge->track;
}

static int compare_in_time(const Edge *a, const Edge *b)
{
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF(a->order, b->order);
}

static int compare_edges(const void *left, const void *right)
{
    const Edge *a = left, *b = right;
    return edge_scope(a) != edge_scope(b) ? ORDER_OF(edge_scope(a), edge_scope(b))
                                          : compare_in_time(a, b);
}

static int compare_left_over(const void *left, const void *right)
{
    const Edge *a = ((const Unpaired *)left)->edge, *b = ((const Unpaired *)right)->edge;
    return a->operation != b->operation ? ORDER_OF(a->operation, b->operation)
                                        : compare_in_time(a, b);
}

static bool begin_slice(Import *import, UnpairedList *open, const Edge *edge)
{
    Slices *slices = import_slices_of(import, edge->track, edge->operation);
    Slice slice = {edge->ts, UNENDED, edge->text, edge->site, edge->operation, .from_edges = true};
    if (open->count && vec_last(open)->edge->track == edge->track)
        slice.parent = vec_last(open)->index + 1;
    return vec_push(import->scratch, open, (Unpaired){edge, (uint32_t)slices->all.count}) &&
           vec_push(import->scratch, &slices->all, slice);
}

/* The innermost begin of the end's name, or -1. Where a name is missing, or an id ties the two
 * already, the innermost of all will do. At least one must be open. */
static int64_t find_begin(const UnpairedList *open, const Edge *end)
{
    for (size_t out = 1; end->name && out <= open->count && out <= NAME_SEARCH_DEPTH; out++)
        if (open->items[open->count - out].edge->name == end->name)
            return (int64_t)(open->count - out);
    bool any_will_do = !end->name || end->operation || !vec_last(open)->edge->name;
    return any_will_do ? (int64_t)open->count - 1 : -1;
}

/* An end without a begin goes to `left_over`, or is counted if that is NULL. */
static bool end_slice(Import *import, UnpairedList *open, const Edge *end, UnpairedList *left_over)
{
    int64_t at = open->count ? find_begin(open, end) : -1;
    if (at < 0 && left_over)
        return vec_push(import->scratch, left_over, (Unpaired){end});
    if (at < 0)
        return import_count(import, import->tracks.items[end->track].process,
                            ODDITY_END_WITHOUT_BEGIN);
    Unpaired begun = open->items[at];
    memmove(open->items + at, open->items + at + 1, (--open->count - (size_t)at) * sizeof begun);
    Slices *slices = import_slices_of(import, begun.edge->track, end->operation);
    return import_end_slice(import, &slices->all.items[begun.index], end);
}

static bool pair_within_scopes(Import *import, UnpairedList *open, UnpairedList *left_over)
{
    import_sort(&import->edges, compare_edges);
    for (size_t i = 0; i < import->edges.count; i++) {
        const Edge *edge = &import->edges.items[i];
        if (edge->begins ? !begin_slice(import, open, edge)
                         : !end_slice(import, open, edge, edge->operation ? left_over : NULL))
            return false;
        if (i + 1 < import->edges.count && edge_scope(edge) == edge_scope(edge + 1))
            continue;
        if (edge->operation && !vec_append(import->scratch, left_over, open->items, open->count))
            return false;
        open->count = 0;
    }
    return true;
}

static bool pair_across_realms(Import *import, UnpairedList *open, UnpairedList *left_over)
{
    import_sort(left_over, compare_left_over);
    for (size_t i = 0; i < left_over->count; i++) {
        const Unpaired *next = &left_over->items[i];
        if (i > 0 && next->edge->operation != next[-1].edge->operation)
            open->count = 0;
        if (next->edge->begins ? !vec_push(import->scratch, open, *next)
                               : !end_slice(import, open, next->edge, NULL))
            return false;
    }
    return true;
}

/* Of two slices with the same times, the outer one must come first. */
static void put_outer_first(Slices *slices)
{
    Slice *all = slices->all.items;
    for (size_t i = 0, count = slices->all.count; slices->inner_first && i < count / 2; i++) {
        Slice swapped = all[i];
        all[i] = all[count - 1 - i];
        all[count - 1 - i] = swapped;
    }
}

bool import_pair_edges(Import *import)
{
    for (size_t i = 0; i < import->tracks.count; i++) {
        put_outer_first(&import->tracks.items[i].slices);
        put_outer_first(&import->tracks.items[i].async_slices);
    }
    UnpairedList open = {0}, left_over = {0};
    bool done = pair_within_scopes(import, &open, &left_over) &&
                pair_across_realms(import, &open, &left_over);
    vec_free(&open);
    vec_free(&left_over);
    vec_free(&import->edges);
    return done;
}
