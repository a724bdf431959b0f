/* What each kind of event in a Chrome trace becomes. */
#include "import/chrome/import.h"
#include "import/chrome/reader.h"

#include <errno.h>
#include <math.h>

enum { MAX_ARGS_MIB = 1 };

static uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static bool count(ChromeReader *reader, Oddity oddity)
{
    return import_count(reader->import, reader->event.process, oddity);
}

StringId chrome_name(ChromeReader *reader, const Token *token)
{
    return import_name(reader->import, token_text(token, &reader->text));
}

bool chrome_read_time(const Token *token, int64_t *ts)
{
    return token_scaled(token, 3, ts) && import_time_is_usable(*ts);
}

bool chrome_read_id(ChromeReader *reader, const Token *token, uint64_t *id)
{
    int64_t number = 0;
    const char *text = token_text(token, &reader->text);
    if (!*text || (!strchr(text, '.') && token_scaled(token, 0, &number))) {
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

static bool find_process_and_track(ChromeReader *reader)
{
    Import *import = reader->import;
    ChromeEvent *event = &reader->event;
    uint64_t pid, tid;
    size_t known = import->processes.count;
    bool has_pid = chrome_read_id(reader, event->fields.pid, &pid);
    int64_t process = import_process(import, pid, pid);
    if (process < 0)
        return false;
    if (!has_pid && import->processes.count > known) {
        Process *added = &vec_last(&import->processes)->info;
        added->pid = reader->next_pid++;
        added->program = chrome_name(reader, event->fields.pid);
    }
    event->process = (uint32_t)process;
    int64_t track = chrome_read_id(reader, event->fields.tid, &tid)
                        ? import_track(import, event->process, tid)
                        : import_named_track(import, event->process, buffer_text(&reader->text));
    event->track = (uint32_t)track;
    return track >= 0;
}

/* `loc` is FILE:LINE, as Tracy's own importer reads it. Else the category stands for the file. */
static bool find_site(ChromeReader *reader, StringId name, uint32_t *index)
{
    const char *place = token_text(reader->event.fields.loc, &reader->text);
    const char *colon = strrchr(place, ':');
    int64_t line = 0;
    if (colon && token_scaled(&(Token){colon + 1, (uint32_t)strlen(colon + 1)}, 0, &line))
        buffer_truncate(&reader->text, (size_t)(colon - place));
    StringId file = import_name(reader->import, *place ? place : reader->event.category);
    int64_t site = import_site(reader->import, name, name, file, (uint32_t)line);
    *index = (uint32_t)site;
    return site >= 0;
}

/* As compact JSON; empty if there are none, or too many. */
static const char *args_text(ChromeReader *reader)
{
    const Token *args = reader->event.fields.args;
    json_rewind(&reader->args, &(Json){0});
    if (!args || !token_first(args, TOKEN_OBJECT))
        return "";
    if (args->size > MAX_ARGS_MIB * MIB)
        count(reader, ODDITY_ARGS_TOO_LARGE);
    else
        token_write(args, &reader->args, &reader->text);
    return buffer_text(&reader->args.out);
}

/* A lone argument called "text" is zone text as our export writes it. */
static StringId add_zone_text(ChromeReader *reader)
{
    const Token *args = reader->event.fields.args;
    const Token *text = args && args->span == 3 ? token_member(args, "text") : NULL;
    return import_text(reader->import, text && text->kind == TOKEN_STRING
                                           ? token_text(text, &reader->text)
                                           : args_text(reader));
}

bool chrome_add_zone(ChromeReader *reader, Slice slice)
{
    const ChromeEvent *event = &reader->event;
    slice.ts = event->ts;
    slice.end = event->end;
    slice.text = add_zone_text(reader);
    return find_site(reader, import_name(reader->import, event->name), &slice.site) &&
           import_slice(reader->import, event->track, slice);
}

static bool add_flow_point(ChromeReader *reader, uint64_t flow, FlowPhase phase, bool to_next)
{
    const ChromeEvent *event = &reader->event;
    FlowPoint point = {flow,
                       event->ts,
                       import_name(reader->import, event->name),
                       import_name(reader->import, event->category),
                       event->track,
                       phase,
                       to_next};
    return import_flow_point(reader->import, point);
}

/* A slice may itself be a point of the flow that its `bind_id` names. */
static bool read_bound_flow(ChromeReader *reader)
{
    const ChromeFields *fields = &reader->event.fields;
    bool in = token_equals(fields->flow_in, "true"), out = token_equals(fields->flow_out, "true");
    if (!fields->bind_id || (!in && !out))
        return true;
    uint64_t id;
    chrome_read_id(reader, fields->bind_id, &id);
    return add_flow_point(reader, id, in && out ? FLOW_STEP : in ? FLOW_END : FLOW_START, false);
}

/* A duration of -1, or none, means that the trace ended first. Returns whether it is usable. */
static bool read_end(ChromeEvent *event)
{
    const Token *token = event->fields.dur;
    int64_t dur;
    event->end = UNENDED;
    if (!token || !token->size || token_equals(token, "-1") || token_equals(token, "null"))
        return true;
    if (!token_scaled(token, 3, &dur) || dur > TIME_LIMIT || dur < -TIME_LIMIT)
        return false;
    event->end = event->ts + dur;
    return true;
}

static bool read_complete(ChromeReader *reader)
{
    if (!read_end(&reader->event))
        return count(reader, ODDITY_MALFORMED_EVENT);
    return chrome_read_complete(reader) && read_bound_flow(reader);
}

/* A hash of the event's id and category. An `id2` may say that it is local to the process. */
static uint64_t hash_id(ChromeReader *reader)
{
    const ChromeEvent *event = &reader->event;
    const Token *local = token_member(event->fields.id2, "local");
    const Token *global = token_member(event->fields.id2, "global");
    uint64_t key[] = {0, local ? event->process : EVERY_PROCESS, hash_text(event->category)};
    chrome_read_id(reader, local ? local : global ? global : event->fields.id, &key[0]);
    return hash_bytes(key, sizeof key);
}

static bool find_operation(ChromeReader *reader, bool by_name, Edge *edge)
{
    const ChromeEvent *event = &reader->event;
    uint64_t key = hash_id(reader);
    key = hash_pair(
        key, hash_text(by_name ? event->name : token_text(event->fields.scope, &reader->text)));
    uint64_t *number = map_slot(reader->import->scratch, &reader->operations, key);
    if (number && !*number)
        *number = reader->operations.count + 1;
    edge->operation = number ? (uint32_t)*number : 0;
    edge->realm = event->fields.id2 ? EVERY_PROCESS : event->process;
    return number != NULL;
}

static bool read_edge(ChromeReader *reader, char phase)
{
    const ChromeEvent *event = &reader->event;
    Edge edge = {event->ts, import_name(reader->import, event->name), add_zone_text(reader),
                 event->track, .begins = phase == 'B' || phase == 'b' || phase == 'S'};
    bool is_async = phase != 'B' && phase != 'E';
    return (!is_async || find_operation(reader, phase == 'S' || phase == 'F', &edge)) &&
           (!edge.begins || find_site(reader, edge.name, &edge.site)) &&
           import_edge(reader->import, edge) && read_bound_flow(reader);
}

static bool read_flow(ChromeReader *reader, char phase)
{
    ChromeEvent *event = &reader->event;
    int64_t correlation;
    if (strcmp(event->category, CHROME_LAUNCH) == 0)
        return phase != 's' || !read_end(event) ||
               !token_scaled(event->fields.id, 0, &correlation) ||
               import_launch(reader->import, event->track, event->ts, event->end, correlation);
    if (chrome_is_launch_arrow(reader))
        return true;
    FlowPhase step = phase == 's' ? FLOW_START : phase == 't' ? FLOW_STEP : FLOW_END;
    return add_flow_point(reader, hash_pair(hash_id(reader), hash_text(event->name)), step,
                          step == FLOW_END && !token_equals(event->fields.bp, "e"));
}

static bool read_instant(ChromeReader *reader)
{
    const ChromeEvent *event = &reader->event;
    if (strcmp(event->name, "CpuProfile") == 0 && token_member(event->fields.args, "data"))
        return chrome_read_sample_event(reader);
    const char *args = args_text(reader);
    Buffer *text = &reader->text;
    buffer_truncate(text, 0);
    buffer_add_text(text, event->name);
    buffer_add_text(text, *args ? " " : "");
    buffer_add_text(text, args);
    Severity severity = SEVERITY_INFO;
    for (Severity other = SEVERITY_TRACE; other <= SEVERITY_FATAL; other++)
        if (strcmp(event->category, severity_name(other)) == 0)
            severity = other;
    StringId id = builder_text(reader->import->builder, buffer_text(text), text->size, INT64_MAX);
    return import_message(reader->import, event->track, event->ts, id, severity);
}

static bool add_point(ChromeReader *reader, const Token *key, double value)
{
    const ChromeEvent *event = &reader->event;
    Buffer *name = &reader->other_text;
    buffer_truncate(name, 0);
    buffer_add_text(name, event->name);
    const Token *id2 = token_first(event->fields.id2, TOKEN_OBJECT);
    const char *id = token_text(id2 ? id2 + 1 : event->fields.id, &reader->text);
    if (*id)
        buffer_printf(name, "[%s]", id);
    const char *series = token_text(key, &reader->text);
    if (strcmp(series, "value") != 0 && strcmp(series, event->name) != 0)
        buffer_printf(name, "%s%s", name->size ? "." : "", series);
    Import *import = reader->import;
    StringId plot = import_name(import, buffer_text(name));
    return import_point(import, import_series(import, SERIES_PLOT, event->process, plot), event->ts,
                        value);
}

/* A counter may have nothing to say, as Bazel's do while nothing runs. */
static bool read_counter(ChromeReader *reader)
{
    bool is_flawed = false;
    const Token *args = reader->event.fields.args;
    FOR_KEYS (key, args) {
        const char *text = token_text(key + 1, &reader->text);
        char *end;
        double value = strtod(text, &end);
        if (end == text || *end || !isfinite(value))
            is_flawed |= *text || key[1].kind > TOKEN_STRING;
        else if (!add_point(reader, key, value))
            return false;
    }
    return !is_flawed || count(reader, ODDITY_MALFORMED_EVENT);
}

/* The rest of the metadata is about how a viewer should sort its tracks. */
static bool read_metadata(ChromeReader *reader)
{
    const ChromeEvent *event = &reader->event;
    Process *process = &reader->import->processes.items[event->process].info;
    ImportTrack *track = &reader->import->tracks.items[event->track];
    /* The first label stays: PyTorch labels a GPU later, whose number may be a real pid. */
    if (strcmp(event->name, "process_labels") == 0 && !process->label)
        process->label = chrome_name(reader, token_member(event->fields.args, "labels"));
    StringId name = chrome_name(reader, token_member(event->fields.args, "name"));
    if (name && strcmp(event->name, "process_name") == 0)
        process->program = name;
    if (name && strcmp(event->name, "thread_name") == 0) {
        track->name = name;
        track->is_listed = true;
    }
    return true;
}

static bool read_by_phase(ChromeReader *reader, char phase)
{
    ChromeEvent *event = &reader->event;
    if (phase == 'M')
        return read_metadata(reader);
    if (!strchr("XBECbeSFstfPiInRTp", phase))
        return count(reader, strchr("NOD", phase)  ? ODDITY_SKIPPED_OBJECT
                             : strchr("vV", phase) ? ODDITY_SKIPPED_MEMORY_DUMP
                                                   : ODDITY_SKIPPED_OTHER);
    if (!chrome_read_time(event->fields.ts, &event->ts))
        return count(reader, ODDITY_MALFORMED_EVENT);
    /* Our export writes whatever never ended as a lone B. */
    if (phase == 'X' || (phase == 'B' && chrome_is_no_zone(reader)))
        return read_complete(reader);
    if (strchr("BEbeSF", phase))
        return read_edge(reader, phase);
    if (strchr("stf", phase))
        return read_flow(reader, phase);
    if (phase == 'P')
        return chrome_read_sample_event(reader);
    return phase == 'C' ? read_counter(reader) : read_instant(reader);
}

static const Token **field_for(ChromeFields *fields, const Token *key)
{
#define FIELD(name) \
    if (token_equals(key, #name)) \
    return &fields->name
    FIELD(ph);
    FIELD(ts);
    FIELD(dur);
    FIELD(pid);
    FIELD(tid);
    FIELD(name);
    FIELD(cat);
    FIELD(args);
    FIELD(id);
    FIELD(id2);
    FIELD(scope);
    FIELD(loc);
    FIELD(bp);
    FIELD(bind_id);
    FIELD(flow_in);
    FIELD(flow_out);
    FIELD(sf);
#undef FIELD
    return NULL;
}

bool chrome_read_event(ChromeReader *reader, const Token *object)
{
    ChromeEvent *event = &reader->event;
    ChromeFields *fields = &event->fields;
    *fields = (ChromeFields){0};
    FOR_KEYS (key, object) {
        const Token **field = field_for(fields, key);
        if (field)
            *field = key + 1;
    }
    const char *phase = token_text(fields->ph, &reader->text);
    if (!phase[0] || phase[1]) {
        /* Many writers close their list with {}, which saves them from tracking the last comma. */
        reader->stray_elements += fields->ph || fields->ts || fields->name || fields->args;
        return true;
    }
    char letter = *phase;
    reader->known_events++;
    event->name = token_text(fields->name, &reader->name);
    event->category = token_text(fields->cat, &reader->category);
    return find_process_and_track(reader) && read_by_phase(reader, letter);
}
