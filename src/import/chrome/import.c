#include "import/chrome/import.h"

#include "import/chrome/reader.h"

#include <stdio.h>

static bool holds(const uint8_t *head, size_t size, const char *text)
{
    return memmem(head, size, text, strlen(text)) != NULL;
}

bool chrome_probe(const uint8_t *head, size_t size)
{
    char first = text_first_character(head, size);
    if (first == '{' || first == '[' || (first == ' ' && size > 0))
        return true;
    /* A program that prints its trace may print other lines first. */
    bool is_text = !memchr(head, '\0', size);
    return is_text && (holds(head, size, "\"traceEvents\"") || holds(head, size, "\"ph\":"));
}

static bool read_member(ChromeReader *reader, ChromeMember member, const Token *value)
{
    switch (member) {
    case MEMBER_EVENTS:
        return chrome_read_event(reader, value);
    case MEMBER_BASE_US:
    case MEMBER_BASE_NS:
        token_scaled(value, member == MEMBER_BASE_US ? 3 : 0, &reader->import->base_ns);
        return true;
    case MEMBER_DEVICES:
        return chrome_read_devices(reader, value);
    case MEMBER_JOB:
        token_scaled(token_member(value, "rank"), 0, &reader->rank);
        return true;
    case MEMBER_SYSTEM_EVENTS:
        reader->has_system_trace |= value->kind == TOKEN_STRING ? value->size > 0 : value->span > 1;
        return true;
    default:
        return chrome_read_profile_member(reader, member, value);
    }
}

static bool on_value(void *context, ChromeMember member, const Token *value)
{
    ChromeReader *reader = context;
    return read_member(reader, member, value) && !reader->import->builder->failed &&
           !reader->name.failed && !reader->category.failed && !reader->text.failed &&
           !reader->other_text.failed && !reader->args.out.failed;
}

static bool has_malformed_events(const Import *import)
{
    for (size_t i = 0; i < import->processes.count; i++)
        if (import->processes.items[i].info.oddities[ODDITY_MALFORMED_EVENT])
            return true;
    return false;
}

static bool check_outcome(const ChromeReader *reader, const ChromeOutcome *outcome, Error *error)
{
    const char *problem = outcome->problem;
    if (import_has_events(reader->import))
        return true;
    if (!reader->known_events && !outcome->has_event_list && !outcome->flawed_events)
        return fail(error, ERROR_NOT_A_CAPTURE,
                    "the file is no Chrome trace: it has no \"traceEvents\", no event with a "
                    "\"ph\" and no samples%s%s%s. Give a .tracy file, trace-event JSON or a "
                    ".cpuprofile.",
                    *problem ? " (" : "", problem, *problem ? ")" : "");
    if (*problem)
        return fail(error, ERROR_DAMAGED,
                    "the Chrome trace is damaged before its first event: %s. Write or copy it "
                    "again.",
                    problem);
    return !has_malformed_events(reader->import) ||
           fail(error, ERROR_DAMAGED,
                "no event of the Chrome trace is usable. Each must be a JSON object with a \"ph\" "
                "of one letter and a \"ts\" in microseconds.");
}

/* What belongs to no event is counted for the first process. */
static bool note_outcome(const ChromeReader *reader, const ChromeOutcome *outcome)
{
    Import *import = reader->import;
    if (!import->processes.count && import_process(import, 0, 0) < 0)
        return false;
    uint64_t *oddities = import->processes.items[0].info.oddities;
    oddities[ODDITY_MALFORMED_EVENT] += reader->stray_elements + outcome->flawed_events;
    oddities[ODDITY_SKIPPED_SYSTEM_TRACE] += reader->has_system_trace;
    Trace *trace = import->builder->trace;
    trace->partial = outcome->problem[0] != '\0';
    if (trace->partial)
        snprintf(trace->warning, sizeof trace->warning,
                 "Only the events before a fault were read: %s.", outcome->problem);
    return true;
}

static bool read_trace(Import *import, int fd, Error *error)
{
    Buffer empty = {.budget = import->scratch};
    ChromeReader reader = {import,
                           .name = empty,
                           .category = empty,
                           .text = empty,
                           .other_text = empty,
                           .args.out = empty,
                           .next_pid = FIRST_MADE_UP_ID,
                           .rank = ABSENT};
    import->made_by = ORIGIN_CHROME;
    TextSource *source = text_source_open(fd, import->scratch, import->progress, error);
    if (!source)
        return false;
    ChromeOutcome outcome;
    bool is_read = chrome_parse(source, import->scratch, on_value, &reader, &outcome, error);
    text_source_close(source);
    map_free(&reader.operations);
    if (!is_read || !chrome_hand_over_samples(&reader) || !note_outcome(&reader, &outcome))
        return false;
    chrome_mark_headings(&reader);
    chrome_label_with_rank(&reader);
    return check_outcome(&reader, &outcome, error);
}

Trace *chrome_load(int fd, Budget *parent, Progress *progress, Error *error)
{
    return import_run(read_trace, fd, parent, progress, error);
}
