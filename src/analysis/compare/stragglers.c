#include "analysis/compare/peers.h"

#include "analysis/frames/frames.h"
#include "base/map.h"
#include "store/zones.h"

/* The search for laggards reads about this many zones, and skips frames to keep to that. */
enum { MOST_ZONES_READ = 2000000 };

typedef struct {
    size_t thread;
    Scan scan;
    int64_t next_ts; /* INT64_MAX at the end */
} ThreadCursor;

typedef struct {
    uint32_t process;
    const FrameSet *set; /* NULL when the whole range is one frame */
    uint64_t next_frame, end_frame;
    int64_t compared_frames;
    VEC(ThreadCursor) threads;
} Member;

typedef struct {
    Straggler found;
    int64_t greatest_call_ns;
} Spent;

typedef struct {
    const Peers *peers;
    VEC(Member) members;
    VEC(Spent) spent;   /* in the frame at hand */
    size_t *last_spent; /* for each kind of zone, where it was last put in `spent` */
    size_t most;
    int64_t least_excess;
    Stragglers *found; /* one of these two is NULL */
    Laggards *laggards;
    Map laggard_places; /* a process and kind, to 1 + their place in `laggards` */
    uint64_t zones;     /* of all members */
} Search;

static int64_t excess_of(const Straggler *straggler)
{
    return straggler->self_ns - straggler->peer_median_ns;
}

static int compare_excess(const void *left, const void *right)
{
    const Straggler *a = left, *b = right;
    if (excess_of(a) != excess_of(b))
        return ORDER_OF(excess_of(b), excess_of(a));
    return ORDER_OF(a->zone_id, b->zone_id);
}

static void keep_the_worst(Search *search)
{
    vec_sort(search->found, compare_excess);
    if (search->found->count > search->most) {
        search->least_excess = excess_of(&search->found->items[search->most]);
        search->found->count = search->most;
    }
}

static void read_next_ts(ThreadCursor *cursor)
{
    const Scan *scan = &cursor->scan;
    cursor->next_ts =
        scan->next < scan->end ? table_get(scan->table, scan->next, ZONE_TS) : INT64_MAX;
}

static bool add_zone(Search *search, size_t first_spent, uint32_t process, const ThreadCursor *at)
{
    const Scope *scope = &search->peers->scope;
    int64_t self = table_get(at->scan.table, at->scan.next, ZONE_SELF);
    if (self == ABSENT)
        return true;
    uint32_t kind = search->peers->kinds[table_get(at->scan.table, at->scan.next, ZONE_SITE)];
    size_t *index = &search->last_spent[kind];
    if (*index < first_spent || *index >= search->spent.count ||
        search->spent.items[*index].found.site != kind) {
        *index = search->spent.count;
        if (!vec_push(scope->budget, &search->spent, (Spent){{process, kind}, -1}))
            return false;
    }
    Spent *spent = &search->spent.items[*index];
    spent->found.self_ns += self;
    if (self > spent->greatest_call_ns) {
        spent->greatest_call_ns = self;
        spent->found.zone_id = zone_id(scope->trace, at->thread, at->scan.next);
        spent->found.ts = at->next_ts;
    }
    return true;
}

static TimeRange take_frame(const Scope *scope, Member *member)
{
    uint64_t row = member->next_frame++;
    if (!member->set)
        return scope->filter.range;
    int64_t ts = table_get(trace_table(scope->trace, member->set->frames), row, FRAME_TS);
    int64_t dur = frame_duration(scope->trace, member->set, row);
    return (TimeRange){ts, dur == ABSENT ? INT64_MAX : ts + dur};
}

static bool add_frame(Search *search, Member *member)
{
    const Scope *scope = &search->peers->scope;
    TimeRange frame = take_frame(scope, member);
    size_t first_spent = search->spent.count;
    for (size_t i = 0; i < member->threads.count; i++) {
        ThreadCursor *at = &member->threads.items[i];
        if (at->next_ts < frame.from) {
            at->scan.next = table_seek(at->scan.table, frame.from);
            read_next_ts(at);
        }
        while (at->next_ts < frame.to) {
            if (at->scan.next % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
                return false;
            if (!add_zone(search, first_spent, member->process, at))
                return scope_out_of_memory(scope);
            at->scan.next++;
            read_next_ts(at);
        }
    }
    return true;
}

static int compare_spent(const void *left, const void *right)
{
    const Straggler *a = &((const Spent *)left)->found, *b = &((const Spent *)right)->found;
    return a->site != b->site ? ORDER_OF(a->site, b->site) : ORDER_OF(b->self_ns, a->self_ns);
}

/* `run` holds the times in one kind of zone, greatest first. Peers that are not in it spent none.
 */
static int64_t median_of_others(const Spent *run, size_t count, size_t own, size_t peers)
{
    const size_t middles[] = {(peers - 1) / 2, peers / 2};
    int64_t sum = 0;
    for (size_t i = 0; i < COUNT_OF(middles); i++) {
        size_t index = middles[i] + (middles[i] >= own);
        sum += index < count ? run[index].found.self_ns : 0;
    }
    return sum / 2;
}

static bool note_laggard(Search *search, const Straggler *one)
{
    if ((double)one->self_ns <= LAGGARD_RATIO * (double)one->peer_median_ns)
        return true;
    Budget *budget = search->peers->scope.budget;
    uint64_t *place =
        map_slot(budget, &search->laggard_places, (uint64_t)one->process << 32 | one->site);
    if (!place ||
        (!*place && !vec_push(budget, search->laggards, (Laggard){one->process, one->site})))
        return false;
    if (!*place)
        *place = search->laggards->count;
    Laggard *laggard = &search->laggards->items[*place - 1];
    laggard->slow_frames++;
    laggard->own_ns += one->self_ns;
    laggard->peers_ns += one->peer_median_ns;
    return true;
}

static bool note_straggler(Search *search, const Straggler *one)
{
    if (excess_of(one) >= search->least_excess &&
        !vec_push(search->peers->scope.budget, search->found, *one))
        return false;
    if (search->found->count / 2 > search->most)
        keep_the_worst(search);
    return true;
}

static bool judge_frame(Search *search, int64_t frame, size_t peers)
{
    vec_sort(&search->spent, compare_spent);
    const Spent *spent = search->spent.items;
    for (size_t first = 0, end = 0; peers && first < search->spent.count; first = end) {
        while (end < search->spent.count && spent[end].found.site == spent[first].found.site)
            end++;
        for (size_t i = first; i < end; i++) {
            Straggler one = spent[i].found;
            one.frame = frame;
            one.peers = (int64_t)peers;
            one.peer_median_ns = median_of_others(spent + first, end - first, i - first, peers);
            if (!(search->laggards ? note_laggard : note_straggler)(search, &one))
                return false;
        }
    }
    search->spent.count = 0;
    return true;
}

/* INT64_MAX when it has no more. */
static int64_t next_number(const Trace *trace, const Member *member)
{
    if (member->next_frame >= member->end_frame)
        return INT64_MAX;
    return member->set ? frame_number(trace, member->set, member->next_frame) : ABSENT;
}

static bool list_members(Search *search, bool by_frame)
{
    const Scope *scope = &search->peers->scope;
    const Trace *trace = scope->trace;
    if (!vec_extend(scope->budget, &search->members, trace->processes.count))
        return false;
    for (size_t i = 0; i < trace->threads.count; i++) {
        uint32_t process = trace->threads.items[i].process;
        const FrameSet *set = by_frame ? search->peers->frame_sets[process] : NULL;
        const Table *zones = trace_thread_table(trace, i, TABLE_ZONES);
        if (!scope_has_thread(scope, i) || !table_count(zones) || (by_frame && !set))
            continue;
        Member *member = &search->members.items[process];
        Scan frames = set ? table_scan(trace_table(trace, set->frames), scope->filter.range)
                          : (Scan){.end = 1};
        member->process = process;
        member->set = set;
        member->next_frame = frames.next;
        member->end_frame = frames.end;
        ThreadCursor cursor = {i,
                               table_scan(zones, (TimeRange){scope->filter.range.from, INT64_MAX})};
        read_next_ts(&cursor);
        search->zones += cursor.scan.end - cursor.scan.next;
        if (!vec_push(scope->budget, &member->threads, cursor))
            return false;
    }
    return true;
}

static int64_t earliest_frame(const Search *search)
{
    int64_t frame = INT64_MAX;
    for (size_t i = 0; i < search->members.count; i++) {
        int64_t number = next_number(search->peers->scope.trace, &search->members.items[i]);
        frame = number < frame ? number : frame;
    }
    return frame;
}

static bool search_frames(Search *search, bool by_frame)
{
    const Scope *scope = &search->peers->scope;
    search->last_spent = mem_zeroed(scope->budget, scope->trace->sites.count, sizeof(size_t));
    if (!search->last_spent || !list_members(search, by_frame))
        return scope_out_of_memory(scope);
    /* An odd stride does not fall in step with work that alternates between frames. */
    uint64_t stride = search->laggards ? search->zones / MOST_ZONES_READ | 1 : 1, seen = 0;
    for (int64_t frame; (frame = earliest_frame(search)) != INT64_MAX; seen++) {
        size_t present = 0;
        for (size_t i = 0; i < search->members.count; i++)
            present += next_number(scope->trace, &search->members.items[i]) == frame;
        for (size_t i = 0; i < search->members.count; i++) {
            Member *member = &search->members.items[i];
            if (next_number(scope->trace, member) != frame)
                continue;
            if (present < 2 || seen % stride) {
                member->next_frame++;
                continue;
            }
            member->compared_frames++;
            if (!add_frame(search, member))
                return false;
        }
        if (!judge_frame(search, frame, present - 1))
            return scope_out_of_memory(scope);
    }
    mem_free(search->last_spent);
    return true;
}

bool peers_find_stragglers(const Peers *peers, bool by_frame, size_t most, Stragglers *found)
{
    Search search = {.peers = peers, .most = most, .least_excess = 1, .found = found};
    if (!search_frames(&search, by_frame))
        return false;
    keep_the_worst(&search);
    return true;
}

bool peers_find_laggards(const Peers *peers, Laggards *found)
{
    Search search = {.peers = peers, .laggards = found};
    size_t first = found->count;
    if (!search_frames(&search, true))
        return false;
    for (size_t i = first; i < found->count; i++) {
        Laggard *laggard = &found->items[i];
        laggard->frames = search.members.items[laggard->process].compared_frames;
        laggard->own_ns /= laggard->slow_frames;
        laggard->peers_ns /= laggard->slow_frames;
    }
    return true;
}

void peers_choose_frame_sets(const Trace *trace, const FrameSet **sets)
{
    for (size_t i = trace->frame_sets.count; i-- > 0;)
        if (frames_count_whole(trace, &trace->frame_sets.items[i]))
            sets[trace->frame_sets.items[i].process] = &trace->frame_sets.items[i];
}
