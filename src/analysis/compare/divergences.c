#include "analysis/compare/peers.h"

typedef struct {
    size_t thread;
    uint32_t process;
    const char *name;
    size_t ordinal; /* among the threads of its process with that name */
    const Table *zones;
    int64_t first_ts;
    int64_t step; /* at the position at hand: depth and kind of zone, or ABSENT past the end */
} Sequence;

/* A thread that the program did not name goes by its id, or by the program's name. */
static const char *role_of(const Trace *trace, const Thread *thread)
{
    const char *name = trace_name(trace, thread->name);
    const char *program = trace_name(trace, trace->processes.items[thread->process].program);
    bool is_number = name[strspn(name, "0123456789")] == '\0';
    return is_number || strcmp(name, program) == 0 ? UNKNOWN_NAME : name;
}

static int compare_by_start(const void *left, const void *right)
{
    const Sequence *a = left, *b = right;
    int order =
        a->process != b->process ? ORDER_OF(a->process, b->process) : strcmp(a->name, b->name);
    if (order == 0)
        order = ORDER_OF(a->first_ts, b->first_ts);
    return order ? order : ORDER_OF(a->thread, b->thread);
}

static int compare_by_role(const void *left, const void *right)
{
    const Sequence *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : ORDER_OF(a->ordinal, b->ordinal);
}

static int compare_by_step(const void *left, const void *right)
{
    const Sequence *a = left, *b = right;
    return a->step != b->step ? ORDER_OF(a->step, b->step) : ORDER_OF(a->process, b->process);
}

/* Returns whether they all agree. */
static bool read_steps(const Peers *peers, Sequence *group, size_t count, uint64_t position)
{
    bool agree = true;
    for (size_t i = 0; i < count; i++) {
        const Table *zones = group[i].zones;
        uint64_t row = zones->first + position;
        group[i].step = row < zones->end ? table_get(zones, row, ZONE_DEPTH) * ((int64_t)1 << 32) +
                                               peers->kinds[table_get(zones, row, ZONE_SITE)]
                                         : ABSENT;
        agree &= group[i].step == group[0].step;
    }
    return agree;
}

/* The commonest step; of equals, that of the first process. */
static Span find_majority(Sequence *group, size_t count)
{
    qsort(group, count, sizeof *group, compare_by_step);
    Span best = {0, 0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && group[end].step == group[first].step)
            end++;
        if (end - first > best.count ||
            (end - first == best.count && group[first].process < group[best.first].process))
            best = (Span){first, end - first};
    }
    return best;
}

static int64_t frame_at(const Peers *peers, uint32_t process, int64_t ts)
{
    const Trace *trace = peers->scope.trace;
    const FrameSet *set = peers->frame_sets[process];
    if (!set)
        return ABSENT;
    const Table *frames = trace_table(trace, set->frames);
    uint64_t after = table_seek(frames, ts + 1);
    return after > frames->first ? frame_number(trace, set, after - 1) : ABSENT;
}

static Divergence divergence_of(const Peers *peers, const Sequence *odd, uint64_t position,
                                int64_t expected, size_t agreeing)
{
    uint64_t row = odd->step == ABSENT ? odd->zones->end - 1 : odd->zones->first + position;
    int64_t ts = table_get(odd->zones, row, ZONE_TS);
    return (Divergence){
        .thread = odd->thread,
        .position = position,
        .row = odd->step == ABSENT ? ABSENT : (int64_t)row,
        .ts = ts,
        .frame = frame_at(peers, odd->process, ts),
        .expected_site = expected == ABSENT ? ABSENT : expected & UINT32_MAX,
        .expected_depth = expected == ABSENT ? ABSENT : expected >> 32,
        .agreeing = agreeing,
    };
}

/* Whoever diverges drops out, and the others go on. */
static bool follow(const Peers *peers, Sequence *group, size_t count, Divergences *found)
{
    const Scope *scope = &peers->scope;
    for (uint64_t position = 0; count > 1 && group[0].step != ABSENT; position++) {
        if (position % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        if (read_steps(peers, group, count, position))
            continue;
        Span majority = find_majority(group, count);
        int64_t expected = group[majority.first].step;
        for (size_t i = 0; i < count; i++)
            if (group[i].step != expected &&
                !vec_push(scope->budget, found,
                          divergence_of(peers, &group[i], position, expected, majority.count)))
                return scope_out_of_memory(scope);
        group += majority.first;
        count = majority.count;
    }
    return true;
}

static int compare_divergences(const void *left, const void *right)
{
    const Divergence *a = left, *b = right;
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF(a->thread, b->thread);
}

bool peers_find_divergences(const Peers *peers, Divergences *found)
{
    const Scope *scope = &peers->scope;
    const Trace *trace = scope->trace;
    VEC(Sequence) all = {0};
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        const Table *zones = trace_thread_table(trace, i, TABLE_ZONES);
        if (scope_has_thread(scope, i) && table_count(zones) &&
            !vec_push(scope->budget, &all,
                      (Sequence){i, thread->process, role_of(trace, thread), 0, zones,
                                 table_get(zones, zones->first, ZONE_TS)}))
            return scope_out_of_memory(scope);
    }
    vec_sort(&all, compare_by_start);
    for (size_t i = 1; i < all.count; i++)
        if (all.items[i].process == all.items[i - 1].process &&
            strcmp(all.items[i].name, all.items[i - 1].name) == 0)
            all.items[i].ordinal = all.items[i - 1].ordinal + 1;

    vec_sort(&all, compare_by_role);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        while (end < all.count && compare_by_role(&all.items[first], &all.items[end]) == 0)
            end++;
        if (!follow(peers, all.items + first, end - first, found))
            return false;
    }
    vec_sort(found, compare_divergences);
    return true;
}
