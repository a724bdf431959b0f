#include "analysis/compare/peers.h"

#include "analysis/gpu/source.h"
#include "analysis/zones/scan.h"
#include "base/text.h"

typedef struct {
    uint32_t kind, process;
    int64_t ts, end;
    uint32_t site;
} Collective;

typedef struct {
    const Peers *peers;
    bool *is_collective; /* by site, and one more: see track_read */
    VEC(Collective) calls;
    RankWaits *ranks; /* by process */
    Span *lists;      /* of `calls`: for the kind at hand, one for each rank that has it */
    const Collective **met;
} Search;

/* NCCL runs an all-to-all in the same kernel as a send that joins only two ranks. */
static bool may_join_only_two(const char *name)
{
    return strcasestr(name, "send") || strcasestr(name, "recv");
}

static bool names_a_collective(const char *name, TableKind kind)
{
    if (kind == TABLE_GPU_ZONES)
        return kernel_communicates(name);
    if (may_join_only_two(name))
        return false;
    return text_after(name, "gloo:") || text_after(name, "MPI_All") ||
           text_after(name, "MPI_Barrier");
}

static bool gather(void *state, const Track *track, Span span)
{
    Search *search = state;
    int64_t sites[CHUNK_ROWS], ts[CHUNK_ROWS], dur[CHUNK_ROWS], self[CHUNK_ROWS];
    track_read(track, span, ZONE_SITE, sites);
    track_read(track, span, ZONE_TS, ts);
    track_read(track, span, ZONE_DUR, dur);
    track_read(track, span, ZONE_SELF, self);
    for (size_t i = 0; i < span.count; i++) {
        if (self[i] == ABSENT)
            continue;
        if (!search->is_collective[sites[i]])
            search->ranks[track->process].other_work_ns += self[i];
        else if (!vec_push(search->peers->scope.budget, &search->calls,
                           (Collective){search->peers->kinds[sites[i]], track->process, ts[i],
                                        ts[i] + dur[i], (uint32_t)sites[i]}))
            return false;
    }
    return true;
}

static int compare_calls(const void *left, const void *right)
{
    const Collective *a = left, *b = right;
    if (a->kind != b->kind)
        return ORDER_OF(a->kind, b->kind);
    return a->process != b->process ? ORDER_OF(a->process, b->process) : ORDER_OF(a->ts, b->ts);
}

/* All ranks leave a collective together, so the one that spent least in it came last. */
static void judge_meeting(Search *search, size_t ranks)
{
    const Collective *last = search->met[0];
    for (size_t i = 1; i < ranks; i++)
        if (search->met[i]->end - search->met[i]->ts < last->end - last->ts)
            last = search->met[i];
    int64_t waited = 0;
    for (size_t i = 0; i < ranks; i++) {
        const Collective *call = search->met[i];
        int64_t wait = (call->end - call->ts) - (last->end - last->ts);
        search->ranks[call->process].collectives++;
        search->ranks[call->process].own_wait_ns += wait;
        waited += wait;
    }
    search->ranks[last->process].came_last += waited > 0;
    search->ranks[last->process].others_waited_ns += waited / (int64_t)(ranks - 1);
}

/* Ranks that made equally many calls meet in order, which needs no common clock. Otherwise, or
 * where a call may join only two, calls meet if those of all ranks overlap in time. */
static void judge_kind(Search *search, size_t ranks)
{
    Span *lists = search->lists;
    uint32_t site = search->calls.items[lists[0].first].site;
    bool in_order = !may_join_only_two(trace_site_name(search->peers->scope.trace, site));
    for (size_t i = 1; i < ranks; i++)
        in_order &= lists[i].count == lists[0].count;
    for (;;) {
        size_t first_to_end = 0;
        int64_t last_start = INT64_MIN;
        for (size_t i = 0; i < ranks; i++) {
            if (!lists[i].count)
                return;
            const Collective *call = search->met[i] = &search->calls.items[lists[i].first];
            last_start = call->ts > last_start ? call->ts : last_start;
            first_to_end = call->end < search->met[first_to_end]->end ? i : first_to_end;
        }
        bool is_meeting = in_order || last_start <= search->met[first_to_end]->end;
        if (is_meeting)
            judge_meeting(search, ranks);
        for (size_t i = 0; i < ranks; i++)
            if (is_meeting || search->met[i]->end < last_start)
                lists[i] = (Span){lists[i].first + 1, lists[i].count - 1};
    }
}

static void judge_all(Search *search)
{
    vec_sort(&search->calls, compare_calls);
    const Collective *calls = search->calls.items;
    for (size_t first = 0, end = 0; first < search->calls.count; first = end) {
        size_t ranks = 0;
        for (; end < search->calls.count && calls[end].kind == calls[first].kind; end++) {
            if (end == first || calls[end].process != calls[end - 1].process)
                search->lists[ranks++] = (Span){end, 0};
            search->lists[ranks - 1].count++;
        }
        if (ranks > 1)
            judge_kind(search, ranks);
    }
}

static bool gather_all(Search *search, TableKind kind)
{
    const Scope *scope = &search->peers->scope;
    const Trace *trace = scope->trace;
    bool has_any = false;
    for (size_t i = 0; i < trace->sites.count; i++)
        has_any |= search->is_collective[i] =
            names_a_collective(trace_site_name(trace, (int64_t)i), kind);
    memset(search->ranks, 0, trace->processes.count * sizeof *search->ranks);
    return !has_any || zone_scan(scope, kind, gather, search, sizeof *search, 1);
}

static int compare_ranks(const void *left, const void *right)
{
    const RankWaits *a = left, *b = right;
    int order = ORDER_OF(b->others_waited_ns, a->others_waited_ns);
    return order ? order : ORDER_OF(a->process, b->process);
}

bool peers_find_waited_for(const Peers *peers, WaitedFor *found)
{
    const Scope *scope = &peers->scope;
    size_t count = scope->trace->processes.count;
    Search search = {peers, mem_zeroed(scope->budget, scope->trace->sites.count + 1, sizeof(bool)),
                     .ranks = mem_zeroed(scope->budget, count, sizeof(RankWaits)),
                     .lists = mem_zeroed(scope->budget, count, sizeof(Span)),
                     .met = mem_zeroed(scope->budget, count, sizeof(Collective *))};
    if (!search.is_collective || !search.ranks || !search.lists || !search.met)
        return scope_out_of_memory(scope);
    if (!gather_all(&search, TABLE_GPU_ZONES) ||
        (!search.calls.count && !gather_all(&search, TABLE_ZONES)))
        return false;
    judge_all(&search);
    for (uint32_t process = 0; process < count; process++) {
        search.ranks[process].process = process;
        if (search.ranks[process].collectives &&
            !vec_push(scope->budget, found, search.ranks[process]))
            return scope_out_of_memory(scope);
    }
    vec_sort(found, compare_ranks);
    vec_free(&search.calls);
    return true;
}
