#include "capture/trigger.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>
#include <sys/param.h>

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

/* Reads a text such as "5ms" or "1.5 s" to its end. */
static bool parse_duration(const char *text, int64_t *ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    text += strspn(text, " ");
    char *unit;
    double number = strtod(text, &unit);
    if (unit == text || unit != text + strspn(text, "0123456789."))
        return false;
    unit += strspn(unit, " ");
    size_t size = strcspn(unit, " ");
    for (size_t i = 0; i < COUNT_OF(units) && !unit[size + strspn(unit + size, " ")]; i++)
        if (strlen(units[i].name) == size && strncasecmp(unit, units[i].name, size) == 0) {
            *ns = (int64_t)(MIN(number * units[i].ns, (double)TIME_LIMIT) + 0.5);
            return true;
        }
    return false;
}

/* Takes a duration off the end of `subject`. Names such as "vector<int>" and "a->b" have no number
 * after their last sign, and stay whole. */
static bool split_duration(const char *what, char *subject, Trigger *trigger, Error *error)
{
    char *sign = subject + strlen(subject);
    while (sign > subject && *sign != '>' && *sign != '<')
        sign--;
    if (*sign != '>' && *sign != '<')
        return true;
    bool or_equal = sign[1] == '=';
    const char *amount = sign + 1 + or_equal;
    int64_t ns;
    bool is_duration = parse_duration(amount, &ns);
    amount += strspn(amount, " -.");
    if (!is_duration && (*sign == '<' || !isdigit((unsigned char)*amount)))
        return true;
    if (!is_duration || *sign == '<')
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "\"%s\" ends in \"%.100s\"; write a duration as >5ms, in ns, us, ms or s. If "
                    "that is part of a zone's name, add >0ns",
                    what, sign);
    trigger->least_ns = ns + !or_equal;
    while (sign > subject && sign[-1] == ' ')
        sign--;
    *sign = '\0';
    return true;
}

bool trigger_parse(const char *what, const char *text, Trigger *trigger, Error *error)
{
    const char *zone = value_after(text, "zone:"), *message = value_after(text, "message:");
    const char *frame = value_after(text, "frame");
    *trigger = (Trigger){zone      ? TRIGGER_ZONE
                         : message ? TRIGGER_MESSAGE
                         : frame   ? TRIGGER_FRAME
                                   : TRIGGER_MANUAL};
    const char *subject = zone ? zone : message ? message : frame ? frame : "";
    if (!text_copy(trigger->text, sizeof trigger->text, subject))
        return fail(error, ERROR_INVALID_ARGUMENT, "the text in \"%s\" is over %zu bytes long",
                    what, sizeof trigger->text - 1);
    if (!message && !split_duration(what, trigger->text, trigger, error))
        return false;
    bool is_valid = zone || message ? trigger->text[0] : strcmp(text, "manual") == 0;
    if (frame) {
        bool is_slow = !trigger->text[0] || strcmp(trigger->text, ":") == 0;
        is_valid = is_slow ? strchr(frame, '>') != NULL
                           : *frame == ':' && parse_number(frame + 1, &trigger->frame);
        trigger->kind = is_slow ? TRIGGER_SLOW_FRAME : TRIGGER_FRAME;
        trigger->text[0] = '\0';
    }
    return is_valid || fail(error, ERROR_INVALID_ARGUMENT,
                            "\"%s\" is \"%.200s\"; write zone:NAME, zone:NAME>5ms, message:TEXT, "
                            "frame:NUMBER or frame>50ms",
                            what, text);
}

/* The range in which an occurrence would be earlier than `first`. */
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

typedef struct {
    const Trace *trace;
    const Trigger *trigger;
    HitSearch search;
    Hits hits;
} Tally;

static void judge(Tally *tally, uint32_t process, Occurrence event)
{
    Hits *hits = &tally->hits;
    int64_t least = tally->trigger->least_ns, hang = least + HANG_PATIENCE;
    bool is_open = event.dur == ABSENT;
    int64_t lasted =
        is_open ? tally->trace->processes.items[process].last_time - event.ts : event.dur;
    if (is_open && lasted < hang && !tally->search.was_cut_short) {
        hits->undecided_ts = MIN(hits->undecided_ts, event.ts);
        return;
    }
    int64_t judged = event.ts + MIN(lasted, hang);
    if (lasted < least || judged <= tally->search.judged_after)
        return;
    if (hits->count++ == 0 || event.ts < hits->first.ts)
        hits->first = event;
    hits->first_judged = MIN(hits->first_judged, judged);
    hits->last_judged = MAX(hits->last_judged, judged);
    hits->longest_ns = MAX(hits->longest_ns, lasted);
}

static void tally_site(Tally *tally, size_t thread, int64_t site)
{
    const Table *zones = trace_thread_table(tally->trace, thread, TABLE_ZONES);
    int64_t least = tally->trigger->least_ns;
    Span span;
    for (Scan scan = table_scan(zones, tally->search.begins); scan_next(&scan, &span);) {
        Bounds site_bounds = table_bounds(zones, span.first, ZONE_SITE);
        Bounds dur_bounds = table_bounds(zones, span.first, ZONE_DUR);
        if (site < site_bounds.min || site > site_bounds.max ||
            (dur_bounds.max < least && !dur_bounds.has_absent))
            continue;
        int64_t sites[CHUNK_ROWS];
        table_read(zones, span, ZONE_SITE, sites);
        for (size_t i = 0; i < span.count; i++)
            if (sites[i] == site)
                judge(tally, tally->trace->threads.items[thread].process,
                      (Occurrence){table_get(zones, span.first + i, ZONE_TS),
                                   table_get(zones, span.first + i, ZONE_DUR)});
    }
}

static void tally_zones(Tally *tally)
{
    const Trace *trace = tally->trace;
    for (int64_t site = 0; site < (int64_t)trace->sites.count; site++)
        if (strcmp(trace_site_name(trace, site), tally->trigger->text) == 0)
            for (size_t thread = 0; thread < trace->threads.count; thread++)
                tally_site(tally, thread, site);
}

static void tally_messages(Tally *tally, uint32_t process)
{
    const Table *messages = trace_process_table(tally->trace, process, TABLE_MESSAGES);
    Span span;
    for (Scan scan = table_scan(messages, tally->search.begins); scan_next(&scan, &span);)
        for (uint64_t row = span.first; row < span.first + span.count; row++) {
            const char *text = trace_string(tally->trace, table_get(messages, row, MESSAGE_TEXT));
            if (text && strstr(text, tally->trigger->text))
                judge(tally, process, (Occurrence){table_get(messages, row, MESSAGE_TS), 0});
        }
}

static void tally_frames(Tally *tally, const FrameSet *set)
{
    const Trace *trace = tally->trace;
    const Table *frames = trace_table(trace, set->frames);
    bool is_slow = tally->trigger->kind == TRIGGER_SLOW_FRAME;
    Span span;
    for (Scan scan = table_scan(frames, tally->search.begins); scan_next(&scan, &span);)
        for (uint64_t row = span.first; row < span.first + span.count; row++)
            if (is_slow ? !frame_is_startup(trace, set, row)
                        : (uint64_t)frame_number(trace, set, row) == tally->trigger->frame)
                judge(tally, set->process,
                      (Occurrence){table_get(frames, row, FRAME_TS),
                                   frame_duration(trace, set, row)});
}

Hits trigger_find_all(const Trace *trace, const Trigger *trigger, HitSearch search)
{
    Tally tally = {trace, trigger, search, NO_HITS};
    if (trigger->kind == TRIGGER_ZONE)
        tally_zones(&tally);
    for (uint32_t i = 0; trigger->kind == TRIGGER_MESSAGE && i < trace->processes.count; i++)
        tally_messages(&tally, i);
    for (size_t i = 0; trigger->kind >= TRIGGER_FRAME && i < trace->frame_sets.count; i++)
        if (!trace->frame_sets.items[i].name)
            tally_frames(&tally, &trace->frame_sets.items[i]);
    return tally.hits;
}

bool trigger_subject_exists(const Trace *trace, const Trigger *trigger)
{
    for (size_t i = 0; trigger->kind == TRIGGER_ZONE && i < trace->sites.count; i++)
        if (strcmp(trace_site_name(trace, (int64_t)i), trigger->text) == 0)
            return true;
    for (size_t i = 0; trigger->kind >= TRIGGER_FRAME && i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        uint64_t end = trace_table(trace, set->frames)->end;
        if (!set->name && end && !frame_is_startup(trace, set, end - 1))
            return true;
    }
    return trigger->kind != TRIGGER_ZONE && trigger->kind < TRIGGER_FRAME;
}

Occurrence trigger_find(const Trace *trace, const Trigger *trigger, int64_t from)
{
    if (trigger->least_ns || trigger->kind == TRIGGER_SLOW_FRAME)
        return trigger_find_all(trace, trigger, (HitSearch){{from, INT64_MAX}, INT64_MIN}).first;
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
