/* Traces that outgrow memory, and what snapshots share with a growing trace. */
#include "store/zone_run.h"
#include "store/zones.h"
#include "support/support.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMORY (16 * MIB)

enum { ZONES = 3 << 20, ZONES_PER_TEXT = 256, ZONES_PER_FRAME = 4096, TEXT_SIZE = 1000 };

static Budget *memory;
static uint64_t disk_used, disk_size;

static bool take_room(void *unused, uint64_t size, Error *error)
{
    (void)unused;
    if (disk_used + size > disk_size) {
        error_set(error, ERROR_DISK_FULL, "no room");
        return false;
    }
    disk_used += size;
    return true;
}

static void return_room(void *unused, uint64_t size)
{
    (void)unused;
    disk_used -= size;
}

static SpillPlace place = {".", take_room, return_room};

static bool spill(void *unused, size_t shortfall, Error *problem)
{
    (void)unused;
    return segments_spill(memory, shortfall, &place, problem);
}

static bool reclaim_nothing(void *unused, size_t shortfall)
{
    (void)unused, (void)shortfall;
    return false;
}

static Builder *start(Budget *parent, size_t sites)
{
    Builder *builder = builder_new(parent);
    ck_assert(builder_add_process(builder, (Process){0}) == 0 &&
              builder_thread(builder, 0, 1) == 0);
    for (size_t i = 0; i < sites; i++)
        builder_add_site(builder, (Site){.line = (uint32_t)i});
    return builder;
}

static void limit_memory(uint64_t disk)
{
    memory = budget_new(test_budget, MEMORY);
    budget_on_pressure(memory, reclaim_nothing, NULL);
    budget_on_spill(memory, spill);
    budget_set_disk(memory, spill_place_disk(&place));
    disk_size = disk;
}

/* Rows at multiples of ZONES_PER_FRAME hold the rest, so their chunks are packed while open. */
static int64_t duration_of(int64_t row)
{
    return row % ZONES_PER_FRAME ? row * 7919 % 100000 : ZONES_PER_FRAME * INT64_C(100000) - 1;
}

static void text_of(int64_t row, char text[TEXT_SIZE + 1])
{
    snprintf(text, TEXT_SIZE + 1, "%*lld", TEXT_SIZE, (long long)row);
}

static bool write_zones(Builder *builder, int64_t first, int64_t end)
{
    ZoneWriter *writer = builder_zone_writer(builder, 0);
    bool done = true;
    for (int64_t row = first; done && row < end; row++) {
        char text[TEXT_SIZE + 1];
        done = zone_writer_begin(writer, row * 100000, 0, 0);
        if (done && row % ZONES_PER_TEXT == 1) {
            text_of(row, text);
            done = zone_writer_add_text(writer, text, TEXT_SIZE);
        }
        if (done && row % ZONES_PER_FRAME)
            done = zone_writer_end(writer, row * 100000 + duration_of(row));
        if (done && (row + 1) % ZONES_PER_FRAME == 0)
            done = zone_writer_end(writer, (row + 1) * 100000 - 1);
    }
    return done;
}

static uint64_t count_wrong(const Trace *trace, uint64_t end)
{
    const Table *zones = trace_thread_table(trace, 0, TABLE_ZONES);
    uint64_t wrong = zones->end < end;
    for (uint64_t row = zones->first; row < end; row++) {
        wrong += table_get(zones, row, ZONE_DUR) != duration_of((int64_t)row);
        if (row % ZONES_PER_TEXT != 1)
            continue;
        char text[TEXT_SIZE + 1];
        text_of((int64_t)row, text);
        StringId stored = zone_extra(trace, 0, table_get(zones, row, ZONE_EXTRA)).text;
        wrong += strcmp(trace_name(trace, stored), text) != 0;
    }
    return wrong;
}

static Trace *finish(Builder *builder)
{
    Trace *trace = builder_finish(builder);
    builder_free(builder);
    return trace;
}

static void assert_all_is_returned(Trace *trace)
{
    trace_release(trace);
    ck_assert(budget_used(memory) == 0 && budget_spilled(memory) == 0 && disk_used == 0);
    budget_release(memory);
    ck_assert_uint_eq(budget_used(test_budget), 0);
}

START_TEST(a_trace_outgrows_memory_under_a_reader)
{
    limit_memory(UINT64_MAX);
    Builder *builder = start(memory, 1);
    ck_assert(write_zones(builder, 0, ZONES / 3));
    Trace *snapshot = builder_snapshot(builder, memory);
    ck_assert_uint_eq(disk_used, 0);
    ck_assert(write_zones(builder, ZONES / 3, ZONES));
    Trace *trace = finish(builder);
    ck_assert(budget_used(trace->budget) > 2 * MEMORY && budget_used(memory) <= MEMORY);
    ck_assert_uint_eq(budget_spilled(trace->budget), disk_used);
    segments_trim();
    ck_assert_uint_eq(count_wrong(snapshot, ZONES / 3) + count_wrong(trace, ZONES), 0);
    trace_release(snapshot);
    assert_all_is_returned(trace);
}
END_TEST

START_TEST(a_limit_on_size_counts_what_is_on_disk)
{
    limit_memory(UINT64_MAX);
    Budget *limited = budget_new(memory, 24 * MIB);
    Builder *builder = start(limited, 1);
    ck_assert(!write_zones(builder, 0, ZONES));
    ck_assert(budget_refusing_share(limited) == 24 * MIB && disk_used > 0);
    budget_release(limited);
    assert_all_is_returned(finish(builder));
}
END_TEST

/* Either the quota refuses, or the write itself fails. */
START_TEST(a_full_disk_is_a_refusal_that_says_so)
{
    limit_memory(_i ? UINT64_MAX : 4 * MIB);
    signal(SIGXFSZ, SIG_IGN);
    if (_i)
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * MIB + 5, RLIM_INFINITY});
    Builder *builder = start(memory, 1);
    ck_assert(!write_zones(builder, 0, ZONES));
    Error error;
    budget_explain(builder->budget, &error);
    ck_assert_ptr_nonnull(strstr(error.message, _i ? "File too large" : "to disk: no room"));
    Trace *trace = finish(builder);
    ck_assert(trace_check(trace, &error) && disk_used > 0);
    ck_assert_uint_eq(count_wrong(trace, ZONES / 3), 0);
    assert_all_is_returned(trace);
}
END_TEST

/* The spill file is this process's only large one that has no name. */
static int find_spill_file(void)
{
    struct stat status;
    for (int fd = 0; fd < 64; fd++)
        if (fstat(fd, &status) == 0 && status.st_nlink == 0 && status.st_size > (off_t)MIB)
            return fd;
    return -1;
}

START_TEST(a_cut_file_is_an_error_and_no_crash)
{
    limit_memory(UINT64_MAX);
    Builder *builder = start(memory, 1);
    ck_assert(write_zones(builder, 0, ZONES));
    Trace *snapshot = builder_snapshot(builder, memory);
    ck_assert_int_eq(ftruncate(find_spill_file(), 12345), 0);
    Error error;
    if (_i)
        ck_assert_uint_gt(count_wrong(snapshot, ZONES), 0);
    ck_assert(!trace_check(snapshot, &error) && error.code == ERROR_IO);
    ck_assert(segments_have_lost_any());
    trace_release(snapshot);
    assert_all_is_returned(finish(builder));
}
END_TEST

START_TEST(a_window_uses_its_places_on_disk_again)
{
    enum { KEPT = ZONES / 2, STEP = ZONES / 24 };
    limit_memory(UINT64_MAX);
    Builder *builder = start(memory, 1);
    for (int64_t row = 0; row < INT64_C(2) * ZONES; row += STEP) {
        ck_assert(write_zones(builder, row, row + STEP));
        builder_drop_before(builder, (row - KEPT) * 100000);
    }
    struct stat file;
    ck_assert(fstat(find_spill_file(), &file) == 0 && file.st_size < (off_t)MEMORY);
    Trace *trace = finish(builder);
    ck_assert_uint_eq(count_wrong(trace, UINT64_C(2) * ZONES), 0);
    assert_all_is_returned(trace);
}
END_TEST

static sem_t has_hung, may_go_on;

static bool hang(void *unused, uint64_t size, Error *error)
{
    sem_post(&has_hung);
    sem_wait(&may_go_on);
    return take_room(unused, size, error);
}

static void *spill_to_hung_disk(void *unused)
{
    static const SpillPlace hung = {".", hang, return_room};
    (void)unused;
    segments_spill(memory, 1, &hung, &(Error){0});
    return NULL;
}

START_TEST(a_hung_disk_stalls_only_the_thread_that_writes)
{
    limit_memory(UINT64_MAX);
    Builder *builder = start(memory, 1);
    ck_assert(write_zones(builder, 0, ZONES / 3));
    pthread_t thread;
    ck_assert(sem_init(&has_hung, 0, 0) == 0 && sem_init(&may_go_on, 0, 0) == 0 &&
              pthread_create(&thread, NULL, spill_to_hung_disk, NULL) == 0);
    sem_wait(&has_hung);

    Builder *other = start(test_budget, 1);
    ck_assert(write_zones(other, 0, ZONES / 3));
    trace_release(finish(other));
    segments_trim();
    ck_assert_ptr_null(mem_alloc(memory, MEMORY - MIB));
    Error error;
    budget_explain(memory, &error);
    ck_assert_ptr_nonnull(strstr(error.message, "a write to the disk has not returned"));

    sem_post(&may_go_on);
    pthread_join(thread, NULL);
    Trace *trace = finish(builder);
    ck_assert(disk_used > 0 && count_wrong(trace, ZONES / 3) == 0);
    assert_all_is_returned(trace);
}
END_TEST

START_TEST(work_on_a_spilled_trace_may_outgrow_memory_too)
{
    limit_memory(UINT64_MAX);
    Budget *call = budget_new(memory, 0);
    ck_assert_ptr_null(mem_alloc(call, 2 * MEMORY));
    Builder *builder = start(memory, 1);
    ck_assert(write_zones(builder, 0, ZONES));
    uint64_t of_trace = disk_used, wrong = 0;

    VEC(uint64_t) list = {0};
    for (uint64_t i = 0; i < 2 * MEMORY / sizeof i; i++)
        wrong += !vec_push(call, &list, i);
    for (size_t i = 0; i < list.count; i++)
        wrong += list.items[i] != i;
    ck_assert_uint_eq(wrong + budget_resident(call), 0);
    ck_assert(disk_used >= of_trace + 2 * MEMORY && disk_used == budget_spilled(memory));
    vec_free(&list);
    const char *zeros = mem_zeroed(call, 2, MEMORY);
    ck_assert(zeros && !zeros[0] && memcmp(zeros, zeros + 1, 2 * MEMORY - 1) == 0);

    ck_assert_msg(!mem_alloc(call, 100 * MEMORY), "it stays in proportion to the trace");
    Budget *limited = budget_new(call, MEMORY);
    ck_assert_msg(!mem_alloc(limited, 2 * MEMORY), "a limit on size still holds");
    budget_release(limited);
    disk_size = disk_used;
    ck_assert_msg(!mem_alloc(call, 2 * MEMORY), "and so does the disk's");
    budget_release(call);
    assert_all_is_returned(finish(builder));
}
END_TEST

static void add_round(Builder *builder, size_t sites, int64_t *now)
{
    ZoneWriter *writer = builder_zone_writer(builder, 0);
    for (uint32_t site = 0; site < sites; site++) {
        zone_writer_begin(writer, *now, site, 0);
        zone_writer_end(writer, *now += 1 + (int64_t)random_below(50));
    }
}

/* Short rounds stay in the backlog, and long ones make the writer copy. */
START_TEST(overlapping_snapshots_hold_still_and_copy_nothing_long)
{
    enum { SITES = 20000, ROUNDS = 8 };
    size_t active = _i ? SITES : 300;
    Builder *builder = start(test_budget, SITES);
    Trace *snapshots[ROUNDS];
    int64_t now = 0, times[ROUNDS];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        zone_writer_begin(builder_zone_writer(builder, 0), now, SITES - 1, 0);
        add_round(builder, active - 1, &now);
        builder_edit_site(builder, 0)->color = round;
        builder_add_site(builder, (Site){0});
        builder_add_callstack(builder, 0, NULL, 0);
        snapshots[round] = builder_snapshot(builder, test_budget);
        times[round] = now;
        ck_assert_uint_lt(budget_used(snapshots[round]->budget), 40000);
        zone_writer_end(builder_zone_writer(builder, 0), now);
    }
    trace_release(finish(builder));
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const Trace *trace = snapshots[round];
        ck_assert(trace->sites.items[0].color == round && trace->callstacks.count == round + 2);
        const SiteStats *sites = trace_stats(trace)->sites.items;
        int64_t total = 0;
        for (size_t site = 0; site < active - 1; site++)
            total += sites[site].count == round + 1 ? sites[site].total_ns : -1;
        ck_assert_int_eq(total, times[round]);
        ck_assert(sites[SITES - 1].count == round && sites[SITES - 1].open_count == 1);
        trace_release(snapshots[round]);
    }
    ck_assert_uint_eq(budget_used(test_budget), 0);
}
END_TEST

START_TEST(histograms_count_past_32_bits)
{
    ZoneStats stats = {0}, sum = {0}, joined = {0};
    ck_assert(vec_extend(test_budget, &stats.sites, 1) && vec_extend(test_budget, &sum.sites, 1));
    stats.sites.items[0] = (SiteStats){.count = UINT32_MAX, .min_ns = 20, .max_ns = 20};
    const int64_t durations[] = {10, 30, 20, 20, 20}, zeros[5] = {0};
    ck_assert(zone_stats_add_many(test_budget, &stats,
                                  (ZoneColumns){zeros, durations, zeros, zeros}, 5) == 5);
    ck_assert_int_eq(zone_stats_percentile(&stats, 0, 0.5), 20);
    for (int i = 0; i < 3; i++)
        ck_assert(zone_stats_merge(test_budget, &sum, 0, &stats, 0));
    ck_assert(zone_stats_append(test_budget, &joined, &stats) &&
              zone_stats_append(test_budget, &joined, &sum));
    ck_assert_int_eq(joined.sites.items[1].count, 3 * (UINT32_MAX + INT64_C(5)));
    ck_assert_int_eq(zone_stats_percentile(&joined, 1, 0.99), 20);
}
END_TEST

START_TEST(zone_ids_hold_in_a_window_that_has_run_for_long)
{
    Builder *builder = start(test_budget, 1);
    uint64_t first = (UINT64_C(1) << ZONE_ROW_BITS) - CHUNK_ROWS, row;
    table_start_at(builder_thread_table(builder, 0, TABLE_ZONES), first);
    builder_zone_writer(builder, 0)->tallied = first;
    ck_assert(write_zones(builder, 0, ZONES_PER_FRAME));
    Trace *trace = finish(builder);
    size_t thread;
    ck_assert(zone_locate(trace, zone_id(trace, 0, first + 2000), &thread, &row));
    ck_assert(thread == 0 && row == first + 2000);
    ck_assert_int_eq(table_get(trace_thread_table(trace, 0, TABLE_ZONES), row, ZONE_DUR),
                     duration_of(2000));
    trace_release(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_trace_outgrows_memory_under_a_reader);
    tcase_add_test(tests, a_limit_on_size_counts_what_is_on_disk);
    tcase_add_loop_test(tests, a_full_disk_is_a_refusal_that_says_so, 0, 2);
    tcase_add_loop_test(tests, a_cut_file_is_an_error_and_no_crash, 0, 2);
    tcase_add_test(tests, a_window_uses_its_places_on_disk_again);
    tcase_add_test(tests, a_hung_disk_stalls_only_the_thread_that_writes);
    tcase_add_test(tests, work_on_a_spilled_trace_may_outgrow_memory_too);
    tcase_add_loop_test(tests, overlapping_snapshots_hold_still_and_copy_nothing_long, 0, 2);
    tcase_add_test(tests, histograms_count_past_32_bits);
    tcase_add_test(tests, zone_ids_hold_in_a_window_that_has_run_for_long);
}
