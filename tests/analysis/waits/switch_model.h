/* Builds traces with context switches, for the tests in this folder. */
#ifndef TESTS_ANALYSIS_WAITS_SWITCH_MODEL_H
#define TESTS_ANALYSIS_WAITS_SWITCH_MODEL_H

#include "analysis/waits/wakers.h"
#include "base/clock.h"
#include "store/zone_writer.h"
#include "support/support.h"

#define MS NS_PER_MS
#define US INT64_C(1000)

enum { FIRST_TID = 100, STRANGER = 999, SITES = 4, NO_REASON = 100 };

static Builder *builder;
static Error error;
static Scope scope;
static Waits waits;

static inline StringId name(const char *text)
{
    return builder_name(builder, text, strlen(text));
}

static inline void begin(int threads, uint64_t first_tid)
{
    static const char *const sites[SITES] = {"a", "b", "c", "d"};
    builder = builder_new(test_budget);
    builder_add_process(builder, (Process){.pid = first_tid});
    for (int i = 0; i < SITES; i++)
        builder_add_site(builder, (Site){.name = name(sites[i])});
    for (int i = 0; i < threads; i++)
        builder_thread(builder, 0, first_tid + (uint64_t)i);
}

static inline Trace *built(int64_t last_time)
{
    builder->trace->processes.items[0].last_time = last_time;
    Trace *trace = builder_finish(builder);
    ck_assert(trace && !builder->failed);
    builder_free(builder);
    return trace;
}

static inline void analyse(const Trace *trace)
{
    scope = (Scope){trace, NO_FILTER, test_budget, NULL, &error};
    assert_ok(waits_open(&scope, &waits), &error);
}

static inline void end(void)
{
    trace_release((Trace *)scope.trace);
}

/* A call stack from a function in the kernel, and one in a library that called it. */
static inline uint32_t stack(const char *in_kernel, const char *in_library)
{
    uint32_t locations[2];
    for (int i = 0; i < 2; i++) {
        uint64_t address = (i ? 0 : UINT64_C(0x3fffffff00000000)) + builder->trace->locations.count;
        StackFrame frame = {name(i ? in_library : in_kernel)};
        locations[i] = (uint32_t)builder_add_location(builder, 0, address);
        builder_resolve_location(builder, locations[i], 0, &frame, 1);
    }
    return (uint32_t)builder_add_callstack(builder, 0, locations, 2);
}

static inline void slice(int64_t tid, int cpu, int64_t start, int64_t stop)
{
    builder_add_row(builder, builder_process_table(builder, 0, TABLE_CPU_SLICES), start,
                    stop - start, cpu, tid);
}

typedef struct {
    size_t thread;
    int cpu;
    int64_t wakeup, start, stop;
    int wakeup_cpu, state;
    uint32_t callstack;
    int reason;
} Stay;

static inline void stay(Stay s)
{
    builder_add_row(builder, builder_thread_table(builder, s.thread, TABLE_SWITCHES), s.wakeup,
                    s.start, s.stop - s.start, s.cpu, s.wakeup_cpu, s.reason ? s.reason : NO_REASON,
                    s.state ? s.state : LINUX_SLEEPING, ABSENT);
    slice((int64_t)builder->trace->threads.items[s.thread].tid, s.cpu, s.start, s.stop);
    if (s.callstack)
        builder_add_row(builder, builder_thread_table(builder, s.thread, TABLE_SWITCH_SAMPLES),
                        s.stop, s.callstack);
}

static inline void zone(size_t thread, uint32_t site, int64_t from, int64_t to)
{
    ZoneWriter *writer = builder_zone_writer(builder, thread);
    ck_assert(zone_writer_begin(writer, from, site, 0) && zone_writer_end(writer, to));
}

#endif
