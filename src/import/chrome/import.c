#include "import/chrome/import.h"

#include "base/clock.h"
#include "import/chrome/events.h"
#include "import/chrome/parse.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#define LATEST_TS INT64_C(8000000000000000000)
#define YEAR_2000 (INT64_C(946684800) * NS_PER_S)

typedef struct {
    uint64_t count;
    int64_t earliest;
} Era;

typedef struct {
    ChromeEvents events;
    Builder *builder;
    /* Each gives 1 + an index, by the salted hash of what tells one from another. */
    Map processes, tracks, sites, operations, plots, frame_sets;
    Buffer text;
    uint64_t known_events, next_pid;
    uint64_t stray_elements;
    Era eras[2]; /* of the times that count from a recent start, and from 1970 */

    /* The event being read: */
    const ChromeEvent *event;
    uint32_t track, process;
    int64_t ts;
} Importer;

bool chrome_probe(const uint8_t *head, size_t size)
{
    return text_source_probe(head, size);
}

static const char *field(const Importer *importer, ChromeField which)
{
    return buffer_text(&importer->event->fields[which]);
}

static uint64_t hash_with(uint64_t hash, uint64_t value)
{
    return hash_bytes((uint64_t[]){hash, value}, 2 * sizeof value);
}

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

/* 0 for an empty one. A failure shows in the builder. */
static StringId add_name(Importer *importer, const char *text)
{
    return *text ? builder_name(importer->builder, text, strlen(text)) : 0;
}

static bool count(Importer *importer, Oddity oddity)
{
    builder_count_oddity(importer->builder, importer->process, oddity);
    return true;
}

/* Ids come as numbers, as numbers in quotes, in hexadecimal, or as names. Returns whether it is a
 * number; `*id` is a name's hash if not. */
static bool read_id(const char *text, uint64_t *id)
{
    int64_t number = 0;
    if (!*text || (!strchr(text, '.') && parse_scaled(text, 0, &number))) {
        *id = (uint64_t)number;
        return true;
    }
    char *end;
    errno = 0;
    *id = strtoull(text, &end, text[0] == '0' ? 16 : 10);
    if (end != text && errno == 0 && (!*end || strcmp(end, ".0") == 0))
        return true;
    *id = hash_text(text);
    return false;
}

static bool find_process(Importer *importer)
{
    uint64_t pid;
    bool is_number = read_id(field(importer, FIELD_PID), &pid);
    uint64_t *number = map_slot(importer->events.scratch, &importer->processes, pid);
    if (number && !*number) {
        Process process = {.pid = is_number ? pid : importer->next_pid++, .timer_mul = 1};
        process.program = is_number ? 0 : add_name(importer, field(importer, FIELD_PID));
        *number = (uint64_t)(builder_add_process(importer->builder, process) + 1);
    }
    if (!number || !*number)
        return false;
    importer->process = (uint32_t)*number - 1;
    return true;
}

static bool find_track(Importer *importer)
{
    ChromeEvents *events = &importer->events;
    Track track = {.process = importer->process};
    track.has_tid = read_id(field(importer, FIELD_TID), &track.tid);
    uint64_t *number =
        map_slot(events->scratch, &importer->tracks, hash_with(track.process, track.tid));
    if (!number)
        return false;
    if (!*number) {
        track.name = track.has_tid ? 0 : add_name(importer, field(importer, FIELD_TID));
        if (!vec_push(events->scratch, &events->tracks, track))
            return false;
        *number = events->tracks.count;
    }
    importer->track = (uint32_t)*number - 1;
    return true;
}

/* `loc` is FILE:LINE, as Tracy's own importer reads it. Else the category stands for the file. */
static bool find_site(Importer *importer, uint32_t *index)
{
    const char *name = field(importer, FIELD_NAME), *place = field(importer, FIELD_LOC);
    const char *colon = strrchr(place, ':');
    place = *place ? place : field(importer, FIELD_CAT);
    uint64_t *number = map_slot(importer->events.scratch, &importer->sites,
                                hash_with(hash_text(name), hash_text(place)));
    if (number && !*number) {
        int64_t line = 0;
        bool has_line = colon && parse_scaled(colon + 1, 0, &line);
        Site site = {.name = add_name(importer, name), .line = (uint32_t)line, .is_dynamic = true};
        site.function = site.name;
        site.file = builder_name(importer->builder, place,
                                 has_line ? (size_t)(colon - place) : strlen(place));
        *number = (uint64_t)(builder_add_site(importer->builder, site) + 1);
    }
    if (!number || !*number)
        return false;
    *index = (uint32_t)*number - 1;
    importer->events.tracks.items[importer->track].is_thread = true;
    return true;
}

/* Steps through the event's scalar arguments, from a `*key` of NULL. */
static bool next_scalar(const ChromeEvent *event, const char **key, const char **value)
{
    *key = *key ? *value + strlen(*value) + 1 : event->scalars.data;
    if (!*key || *key == event->scalars.data + event->scalars.size)
        return false;
    *value = *key + strlen(*key) + 1;
    return true;
}

static const char *find_scalar(const ChromeEvent *event, const char *wanted)
{
    for (const char *key = NULL, *value = NULL; next_scalar(event, &key, &value);)
        if (strcmp(key, wanted) == 0)
            return value;
    return NULL;
}

/* A lone argument called "text" is zone text as our export writes it. */
static StringId add_zone_text(Importer *importer)
{
    const ChromeEvent *event = importer->event;
    const char *text = event->arg_count == 1 ? find_scalar(event, "text") : NULL;
    text = text ? text : buffer_text(&event->args);
    return *text ? builder_text(importer->builder, text, strlen(text), INT64_MAX) : 0;
}

static bool add_moment(Importer *importer, TableId table, int64_t value, Severity severity)
{
    ChromeEvents *events = &importer->events;
    Moment moment = {importer->ts, value, table, importer->track, (uint32_t)events->moments.count,
                     severity};
    return vec_push(events->scratch, &events->moments, moment);
}

static bool is_frame(const Importer *importer)
{
    const char *category = field(importer, FIELD_CAT);
    return strcmp(category, CHROME_CONTINUOUS_FRAME) == 0 ||
           strcmp(category, CHROME_SEPARATE_FRAME) == 0;
}

static bool read_frame(Importer *importer, int64_t dur)
{
    bool continuous = strcmp(field(importer, FIELD_CAT), CHROME_CONTINUOUS_FRAME) == 0;
    Builder *builder = importer->builder;
    const char *name = field(importer, FIELD_NAME);
    uint64_t *number = map_slot(importer->events.scratch, &importer->frame_sets,
                                hash_with(importer->process, hash_text(name)));
    if (number && !*number) {
        FrameSet set = {importer->process, .continuous = continuous};
        set.name =
            continuous && strcmp(name, "main") == 0 ? 0 : builder_name(builder, name, strlen(name));
        *number = (uint64_t)(builder_add_frame_set(builder, set) + 1);
    }
    if (!number || !*number)
        return false;
    const FrameSet *set = &builder->trace->frame_sets.items[*number - 1];
    return add_moment(importer, set->frames, set->continuous || dur < 0 ? ABSENT : dur, 0);
}

/* A duration of -1, or none, means that the trace ended first. */
static bool read_complete(Importer *importer)
{
    const char *text = field(importer, FIELD_DUR);
    int64_t dur = -1;
    bool ended = *text && strcmp(text, "-1") != 0;
    if (ended && (!parse_scaled(text, 3, &dur) || dur > TIME_LIMIT || dur < -TIME_LIMIT))
        return count(importer, ODDITY_MALFORMED_EVENT);
    if (is_frame(importer))
        return read_frame(importer, dur);
    Slice slice = {importer->ts, ended ? importer->ts + dur : UNENDED,
                   .text = add_zone_text(importer)};
    return find_site(importer, &slice.site) &&
           chrome_add_slice(&importer->events, importer->track, slice);
}

static bool find_operation(Importer *importer, bool by_name, uint32_t *operation)
{
    uint64_t key;
    read_id(field(importer, FIELD_ID), &key);
    key = hash_with(key, importer->event->has_global_id ? UINT64_MAX : importer->process);
    key = hash_with(key, hash_text(field(importer, FIELD_CAT)));
    key = hash_with(key, hash_text(field(importer, by_name ? FIELD_NAME : FIELD_SCOPE)));
    uint64_t *number = map_slot(importer->events.scratch, &importer->operations, key);
    if (number && !*number)
        *number = importer->operations.count + 1;
    *operation = number ? (uint32_t)*number : 0;
    return number != NULL;
}

static bool read_edge(Importer *importer, char phase)
{
    ChromeEvents *events = &importer->events;
    Edge edge = {importer->ts,
                 add_name(importer, field(importer, FIELD_NAME)),
                 add_zone_text(importer),
                 importer->track,
                 .order = (uint32_t)events->edges.count,
                 .begins = phase == 'B' || phase == 'b' || phase == 'S'};
    bool is_async = phase != 'B' && phase != 'E';
    if ((is_async && !find_operation(importer, phase == 'S' || phase == 'F', &edge.operation)) ||
        (edge.begins && !find_site(importer, &edge.site)))
        return false;

    /* clang writes each pair together, all under one id, where times alone can be ambiguous. */
    const Edge *last = events->edges.count ? vec_last(&events->edges) : NULL;
    if (!is_async || edge.begins || !last || !last->begins || last->operation != edge.operation ||
        last->name != edge.name || last->ts > edge.ts)
        return vec_push(events->scratch, &events->edges, edge);
    Slice slice = {last->ts, .text = last->text, .site = last->site, .operation = edge.operation};
    events->edges.count--;
    return chrome_end_slice(events, &slice, &edge) && chrome_add_slice(events, last->track, slice);
}

static bool read_instant(Importer *importer)
{
    Buffer *text = &importer->text;
    buffer_truncate(text, 0);
    buffer_add_text(text, field(importer, FIELD_NAME));
    if (importer->event->args.size)
        buffer_printf(text, " %s", importer->event->args.data);
    Severity severity = SEVERITY_INFO;
    for (Severity other = SEVERITY_TRACE; other <= SEVERITY_FATAL; other++)
        if (strcmp(field(importer, FIELD_CAT), severity_name(other)) == 0)
            severity = other;
    Builder *builder = importer->builder;
    const Process *process = &builder->trace->processes.items[importer->process];
    importer->events.tracks.items[importer->track].is_thread = true;
    return !text->failed &&
           add_moment(importer, process_table_id(process, TABLE_MESSAGES),
                      builder_text(builder, buffer_text(text), text->size, INT64_MAX), severity);
}

static bool add_point(Importer *importer, const char *series, double value)
{
    Builder *builder = importer->builder;
    Buffer *name = &importer->text;
    buffer_truncate(name, 0);
    buffer_add_text(name, field(importer, FIELD_NAME));
    if (*field(importer, FIELD_ID))
        buffer_printf(name, "[%s]", field(importer, FIELD_ID));
    if (strcmp(series, "value") != 0 && strcmp(series, field(importer, FIELD_NAME)) != 0)
        buffer_printf(name, "%s%s", name->size ? "." : "", series);
    uint64_t *number = map_slot(importer->events.scratch, &importer->plots,
                                hash_with(importer->process, hash_text(buffer_text(name))));
    if (number && !*number) {
        Plot plot = {importer->process, add_name(importer, buffer_text(name)), .steps = true};
        *number = (uint64_t)(builder_add_plot(builder, plot) + 1);
    }
    return number && *number && !name->failed &&
           add_moment(importer, builder->trace->plots.items[*number - 1].points,
                      double_to_bits(value), 0);
}

static bool read_counter(Importer *importer)
{
    size_t points = 0;
    for (const char *key = NULL, *text = NULL; next_scalar(importer->event, &key, &text);) {
        char *end;
        double value = strtod(text, &end);
        if (end == text || *end || !isfinite(value))
            continue;
        if (!add_point(importer, key, value))
            return false;
        points++;
    }
    return (points && points == importer->event->arg_count) ||
           count(importer, ODDITY_MALFORMED_EVENT);
}

/* The rest of the metadata is about how a viewer should sort and label its tracks. */
static bool read_metadata(Importer *importer)
{
    const char *kind = field(importer, FIELD_NAME), *name = find_scalar(importer->event, "name");
    if (!name || !*name)
        return true;
    if (strcmp(kind, "process_name") == 0) {
        importer->builder->trace->processes.items[importer->process].program =
            add_name(importer, name);
    } else if (strcmp(kind, "thread_name") == 0) {
        Track *track = &importer->events.tracks.items[importer->track];
        track->name = add_name(importer, name);
        track->is_thread = true;
    }
    return true;
}

static bool read_timed_event(Importer *importer, char phase)
{
    if (!parse_scaled(field(importer, FIELD_TS), 3, &importer->ts) ||
        importer->ts < -TIME_LIMIT / 2 || importer->ts > LATEST_TS)
        return count(importer, ODDITY_MALFORMED_EVENT);
    Era *era = &importer->eras[importer->ts > TIME_LIMIT / 2];
    if (era->count++ == 0 || importer->ts < era->earliest)
        era->earliest = importer->ts;
    if (importer->event->args_dropped)
        count(importer, ODDITY_ARGS_TOO_LARGE);
    if (phase == 'X' || (phase == 'B' && is_frame(importer)))
        return read_complete(importer);
    if (phase == 'C')
        return read_counter(importer);
    return strchr("BEbeSF", phase) ? read_edge(importer, phase) : read_instant(importer);
}

static bool read_event(Importer *importer, char phase)
{
    if (strchr("XCBEbeSFiInRTp", phase))
        return read_timed_event(importer, phase);
    if (phase == 'M')
        return read_metadata(importer);
    return count(importer, strchr("stf", phase)   ? ODDITY_SKIPPED_FLOW
                           : strchr("NOD", phase) ? ODDITY_SKIPPED_OBJECT
                           : strchr("vV", phase)  ? ODDITY_SKIPPED_MEMORY_DUMP
                           : phase == 'P'         ? ODDITY_SKIPPED_SAMPLE
                                                  : ODDITY_SKIPPED_OTHER);
}

static bool on_event(void *context, const ChromeEvent *event)
{
    Importer *importer = context;
    importer->event = event;
    const char *phase = field(importer, FIELD_PH);
    if (strlen(phase) != 1) {
        /* Many writers close their list with {}, which saves them from tracking the last comma. */
        importer->stray_elements += *phase || *field(importer, FIELD_TS) || event->arg_count ||
                                    *field(importer, FIELD_NAME);
        return true;
    }
    importer->known_events++;
    return find_process(importer) && find_track(importer) && read_event(importer, *phase) &&
           !importer->builder->failed;
}

/* A few times of 0 among times since 1970, or the reverse, would not fit on one timeline. */
static int64_t choose_origin(const Importer *importer)
{
    const Era *early = &importer->eras[0], *late = &importer->eras[1];
    bool both_fit = early->count && late->earliest - early->earliest < TIME_LIMIT / 2;
    return both_fit || early->count >= late->count ? early->earliest : late->earliest;
}

static uint64_t count_malformed(const Importer *importer)
{
    const Trace *trace = importer->builder->trace;
    uint64_t malformed = importer->stray_elements;
    for (size_t i = 0; i < trace->processes.count; i++)
        malformed += trace->processes.items[i].oddities[ODDITY_MALFORMED_EVENT];
    return malformed;
}

static void describe_processes(Importer *importer, const ChromeOutcome *outcome)
{
    Trace *trace = importer->builder->trace;
    int64_t origin = importer->events.origin;
    int64_t wall_ns = origin >= YEAR_2000 ? origin : origin + outcome->base_ns;
    for (size_t i = 0; i < trace->processes.count && wall_ns >= YEAR_2000; i++) {
        Process *process = &trace->processes.items[i];
        process->anchor = (ClockAnchor){.wall_ns = wall_ns, .wall_error_ns = NS_PER_MS};
        process->capture_time = (uint64_t)(wall_ns / NS_PER_S);
    }
    uint64_t malformed = count_malformed(importer);
    trace->processes.items[0].oddities[ODDITY_MALFORMED_EVENT] += importer->stray_elements;
    trace->processes.items[0].oddities[ODDITY_SKIPPED_SYSTEM_TRACE] += outcome->has_system_trace;
    trace->partial = outcome->problem[0] != '\0';
    if (trace->partial)
        snprintf(trace->warning, sizeof trace->warning,
                 "Only the events before a fault were read: %s.", outcome->problem);
    else if (malformed)
        snprintf(trace->warning, sizeof trace->warning,
                 "Events with no usable phase, time or value were skipped: %llu.",
                 (unsigned long long)malformed);
}

static bool check_outcome(const Importer *importer, const ChromeOutcome *outcome, Error *error)
{
    const char *problem = outcome->problem;
    if (!importer->known_events && !outcome->has_event_list)
        return fail(error, ERROR_NOT_A_CAPTURE,
                    "the file is no Chrome trace: it has no \"traceEvents\" and no event with a "
                    "\"ph\"%s%s%s. Give a .tracy file or trace-event JSON.",
                    *problem ? " (" : "", problem, *problem ? ")" : "");
    if (importer->eras[0].count || importer->eras[1].count)
        return true;
    if (*problem)
        return fail(error, ERROR_DAMAGED,
                    "the Chrome trace is damaged before its first event: %s. Write or copy it "
                    "again.",
                    problem);
    return count_malformed(importer) == 0 ||
           fail(error, ERROR_DAMAGED,
                "no event of the Chrome trace is usable. Each needs a \"ph\" of "
                "one letter and a \"ts\" in microseconds.");
}

static Trace *import(Importer *importer, int fd, Progress *progress, Error *error)
{
    Budget *scratch = importer->events.scratch;
    Builder *builder = importer->builder;
    TextSource *source = text_source_open(fd, scratch, progress, error);
    ChromeOutcome outcome;
    if (!source || !chrome_parse(source, scratch, on_event, importer, &outcome, error) ||
        !check_outcome(importer, &outcome, error))
        return NULL;
    importer->events.origin = choose_origin(importer);
    if (!chrome_lay_out(&importer->events, progress, error))
        return NULL;
    if (!builder->trace->processes.count &&
        builder_add_process(builder, (Process){.timer_mul = 1}) < 0)
        return NULL;
    describe_processes(importer, &outcome);
    return builder_finish(builder);
}

Trace *chrome_load(int fd, Budget *parent, Progress *progress, Error *error)
{
    Builder *builder = builder_new(parent);
    Budget *scratch = builder ? budget_new(parent, 0) : NULL;
    Importer importer = {
        {builder, scratch}, builder, .text.budget = scratch, .next_pid = FIRST_MADE_UP_ID};
    error->code = ERROR_OUT_OF_MEMORY;
    Trace *trace = scratch ? import(&importer, fd, progress, error) : NULL;
    /* Either budget may have refused, and their parent knows which. */
    if (!trace && error->code == ERROR_OUT_OF_MEMORY)
        budget_explain(parent, error);
    budget_release(scratch);
    builder_free(builder);
    return trace;
}
