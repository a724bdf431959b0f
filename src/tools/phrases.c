#include "tools/phrases.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/zones.h"

#include <stdio.h>

enum { NAME_BYTES = 80 };

Phrase phrase_quoted(const char *name)
{
    Phrase phrase;
    int shown = (int)utf8_prefix(name, strcspn(name, "\n"), NAME_BYTES);
    snprintf(phrase.text, sizeof phrase.text, "'%.*s%s'", shown, name, name[shown] ? "..." : "");
    return phrase;
}

Phrase phrase_count(int64_t count, const char *noun)
{
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%lld %s%s", (long long)count, noun,
             count == 1 ? "" : "s");
    return phrase;
}

Phrase phrase_bytes(int64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < 10240)
        return phrase_count(bytes, "byte");
    double value = (double)bytes / 1024;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.1f %s", value, units[unit]);
    return phrase;
}

Phrase phrase_share(int64_t part, int64_t whole)
{
    double percent = whole > 0 ? 100 * (double)part / (double)whole : 0;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*f%%", percent < 9.95 ? 1 : 0, percent);
    return phrase;
}

/* A thread that was given no name has its program's, like all the others. */
static bool has_namesake(const Trace *trace, const Thread *thread, const char *name)
{
    for (const Thread *other = trace->threads.items;
         other < trace->threads.items + trace->threads.count; other++)
        if (other != thread && other->process == thread->process && other->name &&
            strcmp(trace_name(trace, other->name), name) == 0)
            return true;
    return false;
}

Phrase phrase_thread(const Trace *trace, size_t thread)
{
    const Thread *found = &trace->threads.items[thread];
    const char *name = trace_string(trace, found->name);
    Phrase phrase;
    if (!name || strcmp(name, UNKNOWN_NAME) == 0)
        snprintf(phrase.text, sizeof phrase.text, "thread %lld", (long long)found->tid);
    else if (has_namesake(trace, found, name))
        snprintf(phrase.text, sizeof phrase.text, "%.120s (tid %lld)", phrase_quoted(name).text,
                 (long long)found->tid);
    else
        return phrase_quoted(name);
    return phrase;
}

Phrase phrase_in_process(const Trace *trace, size_t process)
{
    Phrase phrase = {""};
    if (trace->processes.count > 1)
        snprintf(phrase.text, sizeof phrase.text, " in process %zu (%.100s)", process,
                 phrase_quoted(trace_name(trace, trace->processes.items[process].program)).text);
    return phrase;
}

Phrase phrase_system_thread(const Waits *waits, size_t process, SystemThreadId who)
{
    const Trace *trace = waits->schedule.trace;
    Phrase phrase;
    if (who.thread != ABSENT) {
        size_t own = trace->threads.items[who.thread].process;
        snprintf(phrase.text, sizeof phrase.text, "%.90s%.69s",
                 phrase_thread(trace, (size_t)who.thread).text,
                 own == process ? "" : phrase_in_process(trace, own).text);
        return phrase;
    }
    const char *program = system_thread_info(&waits->cpus, process, who.tid).program;
    bool is_named = program && strcmp(program, UNKNOWN_NAME) != 0;
    snprintf(phrase.text, sizeof phrase.text, "thread %lld of %.100s", (long long)who.tid,
             is_named ? phrase_quoted(program).text : "another program");
    return phrase;
}

Phrase phrase_wait_call(const Waits *waits, uint32_t callstack)
{
    enum { FILE_BYTES = 50 };
    Phrase phrase = {""};
    WaitCall call = wait_call(waits, callstack);
    if (!call.function)
        return phrase;
    int used =
        snprintf(phrase.text, sizeof phrase.text, " in %.*s",
                 (int)utf8_prefix(call.function, strlen(call.function), NAME_BYTES), call.function);
    const char *file = call.file ? source_base_name(call.file) : NULL;
    if (file)
        snprintf(phrase.text + used, sizeof phrase.text - (size_t)used, " (%.*s:%u)",
                 (int)utf8_prefix(file, strlen(file), FILE_BYTES), file, call.line);
    return phrase;
}

Phrase phrase_step(const Trace *trace, size_t set, Frame frame)
{
    Phrase phrase = {""};
    for (size_t thread = 0; thread < trace->threads.count; thread++) {
        if (trace->threads.items[thread].process != trace->frame_sets.items[set].process)
            continue;
        const Table *zones = trace_thread_table(trace, thread, TABLE_ZONES);
        for (uint64_t row = table_seek(zones, frame.ts);
             row < zones->end && table_get(zones, row, ZONE_TS) == frame.ts; row++) {
            const char *name = trace_site_name(trace, table_get(zones, row, ZONE_SITE));
            if (text_after(text_after(name, trace_frame_set_name(trace, set)), "#"))
                snprintf(phrase.text, sizeof phrase.text, " (%.100s)", phrase_quoted(name).text);
        }
    }
    return phrase;
}

bool text_is_bookkeeping(const char *text)
{
    return strcasestr(text, "\"External id\":") || strstr(text, "\"Python id\":") ||
           strstr(text, "\"correlation\":");
}

static void describe_zone(Buffer *out, const Trace *trace, const FrameCause *cause)
{
    const FrameZone *zone = &cause->zones.items[0];
    buffer_printf(out, " %s %s on %s",
                  cause->kind == CAUSE_ZONE ? "The cause is"
                                            : "The extra time is spread over zones, led by",
                  phrase_quoted(trace_site_name(trace, (int64_t)zone->site)).text,
                  phrase_thread(trace, zone->thread).text);
    const Table *zones = trace_thread_table(trace, zone->thread, TABLE_ZONES);
    ZoneExtra extra =
        zone_extra(trace, zone->thread, table_get(zones, zone->longest_row, ZONE_EXTRA));
    const char *text = trace_string(trace, extra.text ? extra.text : extra.name);
    bool is_one_call = zone->count <= 1 || zone->longest_ns >= frame_zone_excess(zone) * 3 / 4;
    if (text && is_one_call && !text_is_bookkeeping(text))
        buffer_printf(out, " (%s)", phrase_quoted(text).text);
    buffer_printf(out, ": %s of self time, typically %s", format_duration(zone->self_ns).text,
                  format_duration(zone->typical_self_ns).text);
    if (zone->count > 1 && is_one_call)
        buffer_printf(out, "; one of %lld calls took most of it", (long long)zone->count);
    else if (zone->count > 1 && zone->count != zone->typical_count)
        buffer_printf(out, ", in %lld calls, typically %lld", (long long)zone->count,
                      (long long)zone->typical_count);
    buffer_add_text(out, ".");
}

static void describe_time_off_cpu(Buffer *out, const Trace *trace, const FrameCause *cause)
{
    const WaitSummary *blocked = &cause->split.blocked;
    const int64_t *ns = cause->split.times.ns;
    buffer_printf(out, " For %s of the frame, %s was off the CPU: %s waiting for one",
                  format_duration(cause->off_cpu_ns).text,
                  phrase_thread(trace, (size_t)cause->thread).text,
                  format_duration(ns[RUNNABLE]).text);
    if (ns[BLOCKED])
        buffer_printf(out, ", and %s %s%s%s", format_duration(ns[BLOCKED]).text,
                      blocked->reason_ns < blocked->total_ns ? "mostly " : "",
                      wait_reason_phrase(blocked->reason),
                      phrase_wait_call(&cause->split.source, blocked->callstack).text);
    if (blocked->waker.tid != ABSENT)
        buffer_printf(
            out, ", woken by %s",
            phrase_system_thread(&cause->split.source, blocked->process, blocked->waker).text);
    buffer_add_text(out, ". critical_path follows the waits.");
}

/* Only waiting that accounts for half of the excess is worth a sentence. */
static void describe_waiting(Buffer *out, const Trace *trace, const FrameCause *cause)
{
    Phrase thread = phrase_thread(trace, (size_t)cause->thread);
    const Blocking *longest = NULL;
    int64_t blocked_ns = 0;
    for (size_t i = 0; i < cause->locks.blockings.count; i++) {
        const Blocking *blocking = &cause->locks.blockings.items[i];
        if (blocking->waiter != (size_t)cause->thread)
            continue;
        longest = longest ? longest : blocking;
        blocked_ns += blocking->lock == longest->lock ? blocking->blocked_ns : 0;
    }
    if (longest && blocked_ns >= cause->excess_ns / 2)
        buffer_printf(out, " Lock %s blocked %s for %s, held longest by %s.",
                      phrase_quoted(trace_lock_name(trace, longest->lock)).text, thread.text,
                      format_duration(blocked_ns).text, phrase_thread(trace, longest->holder).text);
    else if (cause->off_cpu_ns >= cause->excess_ns / 2)
        describe_time_off_cpu(out, trace, cause);
}

void describe_frame_cause(Buffer *out, const Trace *trace, const FrameCause *cause)
{
    if (cause->kind == CAUSE_NONE)
        return;
    if (cause->kind == CAUSE_NO_ZONE)
        buffer_add_text(out, " No zone accounts for the extra time.");
    else
        describe_zone(out, trace, cause);
    if (cause->thread != ABSENT)
        describe_waiting(out, trace, cause);
    if (cause->skips_threads)
        buffer_add_text(out,
                        " That goes by the chosen threads alone: the cause may be on another.");
}
