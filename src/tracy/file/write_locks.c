/* The section of locks. Tracy keeps a lock's threads as the bits of one word, and its count of
 * holders unsigned, so it must not see a 65th thread or the end of a hold that never began. */
#include "tracy/file/write.h"

enum { LOCK_THREADS = 64 };

typedef struct {
    const Table *table;
    bool lacks_start;
    Entries events;        /* `group` is the part, `owner` the thread's place in it */
    VEC(uint64_t) threads; /* their ids, in order of first use */
} LockPlan;

typedef struct {
    Map taken;
    uint32_t next_free;
} LockIds;

static void gather_events(Writer *writer, LockPlan *plan)
{
    Rows rows = rows_in_range(writer, plan->table);
    plan->lacks_start = rows.first > 0;
    Map places = {0};
    for (uint64_t row = rows.first; row < rows.end; row++) {
        int64_t thread = table_get(plan->table, row, LOCK_THREAD);
        count_change(writer, CHANGE_LOCK_EVENTS, thread == ABSENT);
        if (thread == ABSENT)
            continue;
        uint64_t *number = map_slot(writer->scratch, &places, (uint64_t)thread);
        need(writer, number && (*number ||
                                vec_push(writer->scratch, &plan->threads, writer->tids[thread])));
        *number = *number ? *number : plan->threads.count;
        uint64_t place = *number - 1;
        add_entry(writer, &plan->events,
                  (Entry){place / LOCK_THREADS, (int64_t)row, place % LOCK_THREADS, row});
    }
    map_free(&places);
    sort_entries(writer, &plan->events);
}

static void put_events(Writer *writer, const LockPlan *plan, size_t first, size_t end,
                       int64_t clock)
{
    /* For each thread, as an exclusive and as a shared user. */
    struct {
        bool waits;
        uint64_t holds;
    } users[LOCK_THREADS][2] = {0};
    size_t count = put_count(writer);
    for (size_t i = first; i < end; i++) {
        int64_t event[TABLE_MAX_COLUMNS];
        table_get_row(plan->table, plan->events.items[i].row, event);
        uint8_t thread = (uint8_t)plan->events.items[i].owner, kind = (uint8_t)event[LOCK_KIND];
        bool is_shared = kind >= LOCK_WAIT_SHARED;
        uint8_t wait = is_shared ? LOCK_WAIT_SHARED : LOCK_WAIT, step = kind - wait;
        __typeof__(users[0][0]) *user = &users[thread][is_shared];
        if (plan->lacks_start && step == LOCK_RELEASE && user->holds == 0) {
            count_change(writer, CHANGE_LOCK_EVENTS, 1);
            continue;
        }
        int64_t time = file_time(writer, event[LOCK_TS]);
        if (plan->lacks_start && step == LOCK_OBTAIN && !user->waits) {
            count_change(writer, CHANGE_LOCK_WAITS, 1);
            add_to_count(writer, count, 1);
            PUT(writer, FileLockEvent, delta_to(&clock, time), 0, thread, wait);
        }
        user->waits = step == LOCK_WAIT;
        user->holds += step == LOCK_OBTAIN;
        user->holds -= step == LOCK_RELEASE;
        add_to_count(writer, count, 1);
        PUT(writer, FileLockEvent, delta_to(&clock, time), file_site(writer, event[LOCK_MARK_SITE]),
            thread, kind);
    }
}

/* An id that no lock of the trace has. */
static uint32_t spare_id(LockIds *ids)
{
    while (map_find(&ids->taken, ids->next_free))
        ids->next_free++;
    return ids->next_free++;
}

static void put_lock(Writer *writer, size_t index, LockIds *ids, size_t locks)
{
    const Lock *lock = &writer->trace->locks.items[index];
    LockPlan plan = {trace_table(writer->trace, lock->events)};
    gather_events(writer, &plan);
    FileLock header = {
        .id = lock->id,
        .site = file_site(writer, lock->site),
        .is_shared = lock->is_shared,
        .announced = lock->announced,
        .announce_time = lock->announce_ts == ABSENT ? 0 : file_time(writer, lock->announce_ts),
    };
    if (lock->terminate_ts != ABSENT && lock->terminate_ts < writer->options.range.to)
        header.terminate_time = file_time(writer, lock->terminate_ts);
    if (lock->name || writer->is_group)
        header.name = file_text(
            writer, writer_labelled(writer, lock->process, trace_lock_name(writer->trace, index)));
    if (*map_find(&ids->taken, lock->id) != index) {
        header.id = spare_id(ids);
        count_change(writer, CHANGE_LOCK_IDS, 1);
    }
    count_change(writer, CHANGE_LOCKS_SPLIT, plan.threads.count > LOCK_THREADS);

    size_t first_thread = 0, first_event = 0;
    do {
        size_t left = plan.threads.count - first_thread;
        size_t threads = left < LOCK_THREADS ? left : LOCK_THREADS;
        size_t end = group_end(&plan.events, first_event);
        header.id = first_thread > 0 ? spare_id(ids) : header.id;
        add_to_count(writer, locks, 1);
        put(writer, &header, sizeof header);
        PUT(writer, uint64_t, threads);
        for (size_t i = 0; i < threads; i++)
            PUT(writer, uint64_t, plan.threads.items[first_thread++]);
        put_events(writer, &plan, first_event, end, header.announce_time);
        first_event = end;
    } while (first_thread < plan.threads.count);
    vec_free(&plan.events);
    vec_free(&plan.threads);
}

void write_locks(Writer *writer)
{
    const Trace *trace = writer->trace;
    LockIds ids = {0}; /* each id belongs to the first lock that has it */
    for (size_t i = trace->locks.count; i-- > 0;)
        need(writer, map_put(writer->scratch, &ids.taken, trace->locks.items[i].id, i));
    size_t locks = put_count(writer);
    for (size_t i = 0; i < trace->locks.count; i++)
        if (trace->locks.items[i].announce_ts < writer->options.range.to)
            put_lock(writer, i, &ids, locks);
    map_free(&ids.taken);
}
