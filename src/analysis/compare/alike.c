#include "analysis/compare/peers.h"

#include "analysis/zones/labels.h"

#include <ctype.h>

/* Of a long thread, this many evenly spaced chunks show what zones it runs. */
enum { MOST_CHUNKS = 64 };
/* Processes of one name are alike if they share this much of the shorter list of zones, and others
 * if they share this much of the longer. */
#define SHARED_IF_NAMESAKES 0.5
#define SHARED_OTHERWISE 0.8

typedef VEC(uint32_t) Kinds;

const uint32_t *peers_find_kinds(const Scope *scope)
{
    ZoneLabels labels = {0};
    Labeller labeller;
    if (!labeller_open(scope, LABEL_FUNCTION, &labels, &labeller))
        return NULL;
    for (size_t i = 0; i < scope->trace->sites.count; i++)
        labeller.of_site[i] = (uint32_t)labels.items[labeller.of_site[i]].site;
    return labeller.of_site;
}

/* Copies of a program are often numbered, as in solver-1 and solver-12. */
static bool are_namesakes(const char *a, const char *b)
{
    for (;; a++, b++) {
        while (isdigit((unsigned char)*a))
            a++;
        while (isdigit((unsigned char)*b))
            b++;
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static int compare_kinds(const void *left, const void *right)
{
    return ORDER_OF(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* `seen_by` holds, for each kind, 1 + the process whose list took it last. */
static bool list_kinds(const Peers *peers, size_t thread, uint32_t *seen_by, Kinds *list)
{
    const Trace *trace = peers->scope.trace;
    const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
    uint32_t mark = trace->threads.items[thread].process + 1;
    uint64_t skipped = table_count(zones) / CHUNK_ROWS / MOST_CHUNKS * CHUNK_ROWS;
    Span span;
    for (Scan scan = table_scan(zones, ALL_TIME); scan_next(&scan, &span); scan.next += skipped) {
        int64_t sites[CHUNK_ROWS];
        table_read(zones, span, ZONE_SITE, sites);
        for (size_t i = 0; i < span.count; i++) {
            uint32_t kind = peers->kinds[sites[i]];
            if (seen_by[kind] != mark && !vec_push(peers->scope.budget, list, kind))
                return false;
            seen_by[kind] = mark;
        }
    }
    return true;
}

static void sort_without_repeats(Kinds *list)
{
    vec_sort(list, compare_kinds);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (kept == 0 || list->items[kept - 1] != list->items[i])
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static bool are_alike(const Trace *trace, const Kinds *lists, size_t first, size_t second)
{
    const Kinds *a = &lists[first], *b = &lists[second];
    double shared = 0;
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        int order = ORDER_OF(a->items[i], b->items[j]);
        shared += order == 0;
        i += order <= 0;
        j += order >= 0;
    }
    double shorter = (double)(a->count < b->count ? a->count : b->count);
    double longer = (double)(a->count + b->count) - shorter;
    if (are_namesakes(trace_name(trace, trace->processes.items[first].program),
                      trace_name(trace, trace->processes.items[second].program)))
        return shared >= SHARED_IF_NAMESAKES * shorter;
    return shared > 0 && shared >= SHARED_OTHERWISE * longer;
}

static bool list_all_kinds(const Peers *peers, Kinds *lists)
{
    const Scope *scope = &peers->scope;
    const Trace *trace = scope->trace;
    uint32_t *seen_by = mem_zeroed(scope->budget, trace->sites.count, sizeof *seen_by);
    for (size_t i = 0; seen_by && i < trace->threads.count; i++) {
        uint32_t process = trace->threads.items[i].process;
        if (filter_has_process(&scope->filter, process) &&
            !list_kinds(peers, i, seen_by, &lists[process]))
            return false;
    }
    for (size_t i = 0; i < trace->processes.count; i++)
        sort_without_repeats(&lists[i]);
    bool done = seen_by != NULL;
    mem_free(seen_by);
    return done;
}

bool peers_find_alike(const Peers *peers, PeerSets *sets)
{
    const Scope *scope = &peers->scope;
    size_t count = scope->trace->processes.count;
    Kinds *lists = mem_zeroed(scope->budget, count, sizeof *lists);
    *sets = (PeerSets){0};
    if (!lists || !list_all_kinds(peers, lists))
        return scope_out_of_memory(scope);
    for (uint32_t process = 0; process < count; process++) {
        if (!filter_has_process(&scope->filter, process))
            continue;
        if (!progress_check(scope->progress, scope->error))
            return false;
        size_t set = 0;
        while (set < sets->count &&
               !are_alike(scope->trace, lists, sets->items[set].items[0], process))
            set++;
        if ((set == sets->count && !vec_extend(scope->budget, sets, 1)) ||
            !vec_push(scope->budget, &sets->items[set], process))
            return scope_out_of_memory(scope);
    }
    return true;
}

bool peers_narrow(const Peers *all, const PeerSet *set, Peers *some)
{
    bool *processes =
        mem_zeroed(all->scope.budget, all->scope.trace->processes.count, sizeof *processes);
    for (size_t i = 0; processes && i < set->count; i++)
        processes[set->items[i]] = true;
    *some = *all;
    some->scope.filter.processes = processes;
    return processes || scope_out_of_memory(&all->scope);
}
