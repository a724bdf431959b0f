/* A window on a server that has a thread, a lock, a site and a call stack for each request. */
#include "store/recycle.h"
#include "support/sql_support.h"
#include "support/stream.h"
#include "tracy/wire/events.h"

#include <stdio.h>

enum { REQUESTS = 30000, REQUEST_NS = 100, KEPT = 200, LONG_LIVED = 1000000 };

static void stage_site(const char *name)
{
    char site[128] = {0};
    size_t head = sizeof(WireStagedSite);
    int size = snprintf(site + head, sizeof site - head, "handle%cserver.c%c%s", 0, 0, name);
    stream_staged(EVENT_STAGED_SITE, site, head + (size_t)size);
}

static void serve(uint32_t request)
{
    int64_t ts = (int64_t)request * REQUEST_NS;
    char name[64];
    snprintf(name, sizeof name, "request %040u", request);
    stream_thread(request + 1);
    stage_site(name);
    STREAM(EVENT_ZONE_BEGIN_DYNAMIC, ts);
    stream_stack((uint64_t[]){1 + request % 7, 100 + request % 199, 1000 + request / 199}, 3);
    STREAM(EVENT_STACK, 0);
    stream_text(name);
    STREAM(EVENT_MESSAGE_STACK, ts + 1);
    STREAM(EVENT_ZONE_END, 5);
    stream_event(EVENT_LOCK_ANNOUNCE, &(WireLockAnnounce){request, ts, 1});
    stream_text(name);
    STREAM(EVENT_LOCK_NAME, request);
    stream_event(EVENT_LOCK_TERMINATE, &(WireLockAnnounce){request, ts + 2});
}

START_TEST(memory_stays_bounded_and_what_is_kept_stays_right)
{
    Decoder *decoder = stream_open(76, 8 * MIB);
    stage_site("main loop");
    STREAM(EVENT_ZONE_BEGIN_DYNAMIC, 1);
    Trace *early = NULL;
    for (uint32_t request = 1; request <= REQUESTS; request++) {
        serve(request);
        if (request % 100)
            continue;
        stream_feed();
        decoder_drop_before(decoder, ((int64_t)request - KEPT + 1) * REQUEST_NS);
        if (request == 1000) {
            early = builder_snapshot(decoder_builder(decoder), test_budget);
            stream_event(EVENT_LOCK_ANNOUNCE, &(WireLockAnnounce){LONG_LIVED, 5, 1});
            stream_text("global");
            STREAM(EVENT_LOCK_NAME, LONG_LIVED);
        }
    }
    ck_assert(!decoder_status(decoder)->out_of_memory);
    Trace *trace = stream_finish(ALL_TIME);
    ck_assert(trace->sites.count < 2000 && trace->threads.count < 2000 &&
              trace->callstacks.count < 2000 && trace->locks.count < 500);
    for (int i = 0; i < 2; i++) {
        const Trace *window = i ? trace : early;
        ck_assert_str_eq(answer(window, "SELECT count(*) FROM zones WHERE tid = ts / 100 + 1 AND "
                                        "name = printf('request %040d', ts / 100)"),
                         "[200]");
        const Table *messages = trace_process_table(window, 0, TABLE_MESSAGES);
        uint64_t right = 0;
        for (uint64_t row = messages->first; row < messages->end; row++) {
            Callstack stack = window->callstacks.items[table_get(messages, row, MESSAGE_CALLSTACK)];
            const uint32_t *entries = window->callstack_entries.items + stack.first;
            right += stack.count == 3 &&
                     window->locations.items[entries[1]].address == 100 + (row + 1) % 199;
        }
        ck_assert_uint_eq(right, KEPT);
    }
    ck_assert_str_eq(answer(trace, "SELECT count(*) = count(DISTINCT tid) FROM threads"), "[1]");
    ck_assert_str_eq(answer(trace, "SELECT count(*) FROM locks WHERE name = 'global'"), "[1]");
    ck_assert_str_eq(trace_site_name(trace, 0), "main loop");
    trace_release(early);
    trace_release(trace);
}
END_TEST

START_TEST(drops_that_come_only_when_wanted_are_enough)
{
    Decoder *decoder = stream_open(76, 8 * MIB);
    const Builder *builder = decoder_builder(decoder);
    uint32_t drops = 0;
    for (uint32_t request = 1; request <= REQUESTS; request++) {
        serve(request);
        stream_feed();
        if (!recycle_wants_drop(builder))
            continue;
        decoder_drop_before(decoder, ((int64_t)request - KEPT + 1) * REQUEST_NS);
        drops++;
    }
    ck_assert(!decoder_status(decoder)->out_of_memory && drops < REQUESTS / 200);
    Trace *trace = stream_finish(ALL_TIME);
    ck_assert(trace->sites.count < 2000 && trace->threads.count < 2000 &&
              trace->locks.count < 2000);
    trace_release(trace);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, drops_that_come_only_when_wanted_are_enough);
    tcase_add_test(tests, memory_stays_bounded_and_what_is_kept_stays_right);
}
