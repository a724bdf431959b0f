#include "capture/trigger.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>

#define NEVER ((Occurrence){ABSENT, ABSENT})

static const char *value_after(const char *text, const char *prefix)
{
    const char *value = text_after(text, prefix);
    return value && *value ? value : NULL;
}

static bool parse_number(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    text += strspn(text, " ");
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

bool trigger_parse(const char *what, const char *text, Trigger *trigger, Error *error)
{
    const char *zone = value_after(text, "zone:"), *message = value_after(text, "message:");
    const char *frame = value_after(text, "frame:");
    *trigger = (Trigger){zone      ? TRIGGER_ZONE
                         : message ? TRIGGER_MESSAGE
                         : frame   ? TRIGGER_FRAME
                                   : TRIGGER_MANUAL};
    if (zone || message)
        return text_copy(trigger->text, sizeof trigger->text, zone ? zone : message) ||
               fail(error, ERROR_INVALID_ARGUMENT, "the text in \"%s\" is over %zu bytes long",
                    what, sizeof trigger->text - 1);
    if (frame ? parse_number(frame, &trigger->frame) : strcmp(text, "manual") == 0)
        return true;
    return fail(error, ERROR_INVALID_ARGUMENT,
                "\"%s\" is \"%.200s\"; write zone:NAME, message:TEXT or frame:NUMBER", what, text);
}

/* The part of time in which an earlier one may still be found. */
static TimeRange before(Occurrence first, int64_t from)
{
    return (TimeRange){from, first.ts == ABSENT ? INT64_MAX : first.ts};
}

static void find_site(const Table *zones, int64_t site, int64_t from, Occurrence *first)
{
    Span span;
    for (Scan scan = table_scan(zones, before(*first, from)); scan_next(&scan, &span);) {
        Bounds bounds = table_bounds(zones, span.first, ZONE_SITE);
        if (site < bounds.min || site > bounds.max)
            continue;
        int64_t sites[CHUNK_ROWS];
        table_read(zones, span, ZONE_SITE, sites);
        for (size_t i = 0; i < span.count; i++)
            if (sites[i] == site) {
                *first = (Occurrence){table_get(zones, span.first + i, ZONE_TS),
                                      table_get(zones, span.first + i, ZONE_DUR)};
                return;
            }
    }
}

static Occurrence find_zone(const Trace *trace, const char *name, int64_t from)
{
    Occurrence first = NEVER;
    for (int64_t site = 0; site < (int64_t)trace->sites.count; site++)
        if (strcmp(trace_site_name(trace, site), name) == 0)
            for (size_t thread = 0; thread < trace->threads.count; thread++)
                find_site(trace_thread_table(trace, thread, TABLE_ZONES), site, from, &first);
    return first;
}

static Occurrence find_message(const Trace *trace, const char *text, int64_t from)
{
    Occurrence first = NEVER;
    for (size_t process = 0; process < trace->processes.count; process++) {
        const Table *messages = trace_process_table(trace, process, TABLE_MESSAGES);
        for (uint64_t row = table_seek(messages, from); row < messages->end; row++) {
            int64_t ts = table_get(messages, row, MESSAGE_TS);
            bool is_late = ts >= before(first, from).to;
            if (is_late && messages->sorted)
                break;
            const char *message = trace_string(trace, table_get(messages, row, MESSAGE_TEXT));
            if (!is_late && ts >= from && message && strstr(message, text))
                first = (Occurrence){ts, 0};
        }
    }
    return first;
}

static Occurrence find_frame(const Trace *trace, uint64_t number, int64_t from)
{
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        const Table *frames = trace_table(trace, set->frames);
        uint64_t first = table_seek(frames, from);
        uint64_t index = number - (uint64_t)frame_number(trace, set, first);
        if (!set->name && index < frames->end - first)
            return (Occurrence){table_get(frames, first + index, FRAME_TS),
                                frame_duration(trace, set, first + index)};
    }
    return NEVER;
}

Occurrence trigger_find(const Trace *trace, const Trigger *trigger, int64_t from)
{
    switch (trigger->kind) {
    case TRIGGER_ZONE:
        return find_zone(trace, trigger->text, from);
    case TRIGGER_MESSAGE:
        return find_message(trace, trigger->text, from);
    case TRIGGER_FRAME:
        return find_frame(trace, trigger->frame, from);
    default:
        return NEVER;
    }
}

void trigger_consider_names(const Trace *trace, const Trigger *trigger, NearMatches *near)
{
    for (size_t i = 0; trigger->kind == TRIGGER_ZONE && i < trace->sites.count; i++)
        near_consider(near, trace_site_name(trace, (int64_t)i));
}
