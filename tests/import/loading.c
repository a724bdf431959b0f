#include "import/loading.h"

#include "base/file.h"
#include "export/chrome.h"
#include "import/chrome/import.h"
#include "import/open/formats.h"
#include "store/gpu_work.h"
#include "store/zones.h"
#include "support/capture_files.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

Error error;

Trace *try_bytes(const void *data, size_t size, Budget *budget)
{
    int fd = memfd_create("trace", 0);
    ck_assert(fd >= 0 && write_all(fd, data, size));
    Trace *trace = load_any_format(fd, "sample", budget, NULL, &error);
    close(fd);
    return trace;
}

Trace *load_text(const char *text)
{
    Trace *trace = try_bytes(text, strlen(text), test_budget);
    assert_ok(trace, &error);
    return trace;
}

Buffer gzip(const Buffer *text)
{
    z_stream zlib = {.next_in = (uint8_t *)text->data, .avail_in = (unsigned)text->size};
    ck_assert(deflateInit2(&zlib, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, 0) == Z_OK);
    zlib.avail_out = (unsigned)deflateBound(&zlib, text->size);
    Buffer packed = {.data = mem_alloc(test_budget, zlib.avail_out)};
    zlib.next_out = (uint8_t *)packed.data;
    ck_assert(deflate(&zlib, Z_FINISH) == Z_STREAM_END);
    packed.size = zlib.total_out;
    deflateEnd(&zlib);
    return packed;
}

const char *zones_of(Trace *trace)
{
    assert_ok(trace, &error);
    Buffer out = {.budget = test_budget};
    for (size_t thread = 0; thread < trace->threads.count; thread++) {
        const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
        if (zones->end)
            buffer_printf(&out, "%s%s:", out.size ? "\n" : "",
                          trace_name(trace, trace->threads.items[thread].name));
        for (uint64_t row = 0; row < zones->end; row++) {
            int64_t zone[TABLE_MAX_COLUMNS];
            table_get_row(zones, row, zone);
            buffer_printf(&out, " %.*s%s@%" PRId64, (int)zone[ZONE_DEPTH], "........",
                          trace_site_name(trace, zone[ZONE_SITE]), zone[ZONE_TS]);
            if (zone[ZONE_DUR] != ABSENT)
                buffer_printf(&out, "+%" PRId64, zone[ZONE_DUR]);
            StringId text = zone_extra(trace, thread, zone[ZONE_EXTRA]).text;
            buffer_add_text(&out, text ? trace_string(trace, text) : "");
        }
    }
    trace_release(trace);
    return buffer_text(&out);
}

Trace *round_trip(Trace *trace, const Filter *filter)
{
    int fd = memfd_create("export", 0);
    ChromeExport result;
    assert_ok(chrome_export(trace, filter, fd, test_budget, NULL, &result, &error), &error);
    trace_release(trace);
    trace = chrome_load(fd, test_budget, NULL, &error);
    assert_ok(trace && !trace->partial, &error);
    close(fd);
    return trace;
}

Trace *saved_and_loaded(Trace *trace)
{
    Trace *loaded = save_and_load(trace, SAVE_DEFAULTS, NULL);
    trace_release(trace);
    return loaded;
}

uint64_t oddities_of(const Trace *trace, Oddity oddity)
{
    uint64_t count = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        count += trace->processes.items[i].oddities[oddity];
    return count;
}

static void add_gpu_zone(Buffer *out, const Trace *trace, const int64_t *zone)
{
    buffer_printf(out, " %s/%s@%" PRId64 "+%" PRId64,
                  gpu_work_kind_name(gpu_work_kind(trace, zone[GPU_SITE])),
                  trace_site_name(trace, zone[GPU_SITE]), zone[GPU_START],
                  zone[GPU_END] - zone[GPU_START]);
    if (gpu_launch_time(zone) != ABSENT)
        buffer_printf(out, "<%" PRIu64 "@%" PRId64 "+%" PRId64,
                      trace->threads.items[zone[GPU_THREAD]].tid, zone[GPU_CPU_START],
                      zone[GPU_CPU_END] - zone[GPU_CPU_START]);
}

const char *gpu_work_of(const Trace *trace)
{
    Buffer out = {.budget = test_budget};
    for (size_t i = 0; i < trace->gpu_tracks.count; i++) {
        const GpuTrack *track = &trace->gpu_tracks.items[i];
        GpuQueue id = gpu_context_queue(trace, &trace->gpu_contexts.items[track->context]);
        buffer_printf(&out, "%s%" PRId64 ".%" PRId64 ":", i ? "\n" : "", id.device, id.queue);
        const Table *zones = trace_table(trace, track->zones);
        for (uint64_t row = 0; row < zones->end; row++) {
            int64_t zone[TABLE_MAX_COLUMNS];
            table_get_row(zones, row, zone);
            add_gpu_zone(&out, trace, zone);
        }
    }
    return buffer_text(&out);
}

static void add_stack(Buffer *out, const Trace *trace, Callstack stack)
{
    for (uint32_t i = 0; i < stack.count; i++) {
        uint32_t location = trace->callstack_entries.items[stack.first + i];
        const StackFrame *frame = &trace->frames.items[trace->locations.items[location].first];
        buffer_printf(out, "%s%s", i ? "<" : " ", trace_name(trace, frame->function));
        if (frame->file)
            buffer_printf(out, "(%s:%u)", trace_name(trace, frame->file), frame->line);
    }
}

const char *samples_of(const Trace *trace, TableKind kind)
{
    Buffer out = {.budget = test_budget};
    for (size_t thread = 0; thread < trace->threads.count; thread++) {
        const Table *samples = trace_thread_table(trace, thread, kind);
        if (samples->end)
            buffer_printf(&out, "%s%" PRIu64 ":", out.size ? "\n" : "",
                          trace->threads.items[thread].tid);
        for (uint64_t row = 0; row < samples->end; row++) {
            add_stack(&out, trace,
                      trace->callstacks.items[table_get(samples, row, SAMPLE_CALLSTACK)]);
            buffer_printf(&out, "@%" PRId64, table_get(samples, row, SAMPLE_TS));
        }
    }
    return buffer_text(&out);
}

void fail_each_allocation(Buffer file, void (*check)(Trace *trace))
{
    for (uint64_t n = 1;; n++) {
        size_t before = budget_used(test_budget);
        budget_fail_nth(n);
        Trace *trace = try_bytes(file.data, file.size, test_budget);
        bool all_passed = budget_fail_nth(0) != 0;
        if (trace)
            check(trace);
        if (all_passed)
            break;
        ck_assert_msg(trace || error.code == ERROR_OUT_OF_MEMORY, "%s", error.message);
        ck_assert(trace || budget_used(test_budget) == before);
    }
}

Buffer from_loose(const char *text)
{
    Buffer json = {.budget = test_budget};
    for (; *text; text++)
        buffer_add(&json, *text == '\'' ? "\"" : text, 1);
    return json;
}

Trace *load_loose(const char *text)
{
    Buffer json = from_loose(text);
    return load_text(buffer_text(&json));
}
