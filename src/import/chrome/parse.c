#include "import/chrome/parse.h"

#include <inttypes.h>
#include <stdio.h>

enum { PIECE_BYTES = 1 << 16, MAX_VALUE_MIB = 128, LOOKAHEAD_BYTES = 256 };
/* Looking for the next event may scan the text this many times over, which keeps it linear. */
enum { MOST_RESCANS = 8 };

#define NO_LIST MEMBER_OTHER

static const struct {
    const char *key;
    const char *item_key; /* what every item of the list has, to know one after a flaw */
} members[MEMBER_OTHER] = {
    [MEMBER_EVENTS] = {"traceEvents", "ph"},
    [MEMBER_NODES] = {"nodes", "callFrame"},
    [MEMBER_SAMPLES] = {"samples", "sf"},
    [MEMBER_TIME_DELTAS] = {"timeDeltas"},
    [MEMBER_TIMESTAMPS] = {"timestamps"},
    [MEMBER_HEAD] = {"head"},
    [MEMBER_START_TIME] = {"startTime"},
    [MEMBER_STACK_FRAMES] = {"stackFrames"},
    [MEMBER_BASE_US] = {"beginningOfTime"},
    [MEMBER_BASE_NS] = {"baseTimeNanoseconds"},
    [MEMBER_DEVICES] = {"deviceProperties"},
    [MEMBER_JOB] = {"distributedInfo"},
    [MEMBER_SYSTEM_EVENTS] = {"systemTraceEvents"},
};

/* What is known of the text since the latest flaw. */
typedef struct {
    bool is_lost;
    uint64_t offset;     /* of the event or member that is flawed, which must not be found again */
    bool is_cut;         /* the flaw was that the file ended */
    bool list_has_ended; /* a ] has followed a } */
    bool began_in_event;
    uint64_t phases; /* each "ph" that is passed shows an event that is lost */
    char last;       /* the last character passed, white space and commas aside */
} Gap;

typedef struct {
    ChromeHandler *handler;
    void *context;
    ChromeOutcome *outcome;
    Scanner scanner;

    Buffer window;
    uint64_t window_offset;
    bool may_grow; /* else a value that runs out of the window is a flaw */

    bool in_object; /* the outermost one, which holds the lists */
    ChromeMember list;
    bool has_events;
    Gap gap;
    uint64_t rescanned;
} Parser;

static ChromeMember find_member(const Token *key)
{
    ChromeMember member = 0;
    while (member < MEMBER_OTHER && !token_equals(key, members[member].key))
        member++;
    return member;
}

static bool is_list(ChromeMember member)
{
    return member <= MEMBER_TIME_DELTAS;
}

static bool names_list(const Token *key)
{
    return is_list(find_member(key));
}

static ScanResult hand_over(Parser *parser, ChromeMember member)
{
    const Token *value = parser->scanner.tokens.items;
    parser->has_events =
        parser->has_events || (member == MEMBER_EVENTS && token_member(value, "ph"));
    return parser->handler(parser->context, member, value) ? SCAN_DONE : SCAN_NO_MEMORY;
}

static ScanResult read_value(Parser *parser, ChromeMember member)
{
    ScanResult result = scanner_read(&parser->scanner);
    return result == SCAN_DONE && member != MEMBER_OTHER ? hand_over(parser, member) : result;
}

/* Reads a key and its colon, and leaves the scanner at the value. */
static ScanResult read_key(Scanner *scanner, ChromeMember *member)
{
    ScanResult result = scanner_read(scanner);
    if (result != SCAN_DONE)
        return result;
    *member = find_member(scanner->tokens.items);
    bool has_colon = scanner_peek(scanner) == ':';
    scanner->at += has_colon;
    scanner_peek(scanner);
    return scanner->at == scanner->end ? SCAN_RAN_OUT : has_colon ? SCAN_DONE : SCAN_FLAW;
}

static ScanResult read_member(Parser *parser)
{
    ChromeMember member;
    ScanResult result = read_key(&parser->scanner, &member);
    if (result != SCAN_DONE)
        return result;
    if (!is_list(member) || *parser->scanner.at != '[')
        return read_value(parser, is_list(member) ? MEMBER_OTHER : member);
    parser->scanner.at++;
    parser->list = member;
    parser->outcome->has_event_list |= member == MEMBER_EVENTS;
    return SCAN_DONE;
}

/* An object outside all lists is an event, as in a file of one a line, unless it holds a list. */
static ScanResult read_outermost_object(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    const char *start = scanner->at;
    scanner->stops_at = names_list;
    ScanResult result = scanner_read(scanner);
    scanner->stops_at = NULL;
    if (result == SCAN_DONE && token_member(scanner->tokens.items, "ph"))
        return hand_over(parser, MEMBER_EVENTS);
    if (result != SCAN_STOPPED)
        return result;
    scanner->at = start + 1;
    parser->in_object = true;
    return SCAN_DONE;
}

/* Reads one item, member or mark. Commas between them mean nothing. */
static ScanResult read_next(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    char next = *scanner->at;
    bool in_list = parser->list != NO_LIST, is_number = next == '-' || (next >= '0' && next <= '9');
    if (in_list && next == ']')
        parser->list = NO_LIST;
    else if (!in_list && next == '}')
        parser->in_object = false;
    else if (!in_list && next == '[' && !parser->in_object)
        parser->list = MEMBER_EVENTS;
    else if (in_list && (next == '{' || (is_number && parser->list != MEMBER_EVENTS)))
        return read_value(parser, parser->list);
    else if (!in_list && next == '"' && parser->in_object)
        return read_member(parser);
    else if (!in_list && next == '{' && !parser->in_object)
        return read_outermost_object(parser);
    else if (next != ',')
        return scanner->at + 1 == scanner->end && parser->may_grow ? SCAN_RAN_OUT : SCAN_FLAW;
    scanner->at++;
    return SCAN_DONE;
}

static uint64_t offset_of(const Parser *parser)
{
    return parser->window_offset + (uint64_t)(parser->scanner.at - buffer_text(&parser->window));
}

static void leave_gap(Parser *parser)
{
    parser->outcome->flawed_events +=
        parser->gap.phases ? parser->gap.phases : parser->gap.began_in_event;
    parser->gap = (Gap){0};
}

/* The list that an object belongs to, if it is an event or an item of the list that was open. */
static ChromeMember list_of(const Parser *parser, const Token *object)
{
    const char *key = parser->list == NO_LIST ? NULL : members[parser->list].item_key;
    if (key && token_member(object, key))
        return parser->list;
    return token_member(object, "ph") ? MEMBER_EVENTS : NO_LIST;
}

/* Whether the scanner is at one of the file's own keys. Events hold the keys of a CPU profile too,
 * but there the samples are numbers. */
static bool is_at_member(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    ChromeMember member = MEMBER_OTHER;
    size_t size = strspn(scanner->at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");
    parser->gap.phases += strncmp(scanner->at, "\"ph\"", strlen("\"ph\"")) == 0;
    if (scanner->at[1 + size] != '"' || read_key(scanner, &member) != SCAN_DONE)
        return false;
    if (member == MEMBER_SAMPLES && *scanner->at == '[') {
        scanner->at++;
        if (scanner_peek(scanner) == '{')
            return true;
    }
    bool is_of_profile = member >= MEMBER_NODES && member <= MEMBER_START_TIME;
    bool is_among_events = parser->has_events || parser->list == MEMBER_EVENTS;
    return member != MEMBER_OTHER && !(is_of_profile && is_among_events);
}

/* The one way past every flaw: tries whether an event or a member begins at this character, and
 * else passes it. */
static ScanResult search(Parser *parser)
{
    Scanner *scanner = &parser->scanner;
    const char *start = scanner->at;
    bool has_moved = offset_of(parser) > parser->gap.offset;
    if (scanner->end - start < LOOKAHEAD_BYTES && parser->may_grow)
        return SCAN_RAN_OUT;
    if (*start == '{' && has_moved) {
        ScanResult result = scanner_read(scanner);
        if (result == SCAN_NO_MEMORY || (result == SCAN_RAN_OUT && parser->may_grow))
            return result;
        ChromeMember list = result == SCAN_DONE ? list_of(parser, scanner->tokens.items) : NO_LIST;
        if (list != NO_LIST) {
            leave_gap(parser);
            parser->list = list;
            return hand_over(parser, list);
        }
    } else if (*start == '"' && is_at_member(parser) && has_moved) {
        leave_gap(parser);
        parser->in_object = true;
        parser->list = NO_LIST;
        scanner->at = start;
        return SCAN_DONE;
    }
    parser->rescanned += (uint64_t)(scanner->at - start);
    parser->gap.list_has_ended |= *start == ']' && parser->gap.last == '}';
    if (!strchr(" \t\r\n,", *start))
        parser->gap.last = *start;
    scanner->at = start + 1;
    return SCAN_DONE;
}

/* The scanner is at the start of what turned out to be flawed. */
static void enter_gap(Parser *parser, ScanResult result)
{
    const Scanner *scanner = &parser->scanner;
    /* A last member such as "C:\out\" only seems to run past the end. */
    bool is_last_string =
        *scanner->at == '"' && scanner->tokens.count == 0 && parser->list == NO_LIST;
    parser->gap = (Gap){true, offset_of(parser),
                        .is_cut = result == SCAN_RAN_OUT && !is_last_string, .last = '}'};
    parser->gap.began_in_event =
        *scanner->at == '{' && parser->list == MEMBER_EVENTS && parser->has_events;
}

/* Drops what was read, and at least doubles the rest, so that a long value is scanned few times. */
static bool grow_window(Parser *parser, TextSource *source, Error *error)
{
    Scanner *scanner = &parser->scanner;
    Buffer *window = &parser->window;
    size_t kept = (size_t)(scanner->end - scanner->at);
    parser->window_offset = offset_of(parser);
    if (kept)
        memmove(window->data, scanner->at, kept);
    buffer_truncate(window, kept);
    size_t wanted = 2 * kept + PIECE_BYTES;
    if (!text_source_read(source, window, wanted, error))
        return false;
    parser->may_grow = window->size >= wanted;
    scanner->at = buffer_text(window);
    scanner->end = scanner->at + window->size;
    return true;
}

static bool stop(Parser *parser, const char *why)
{
    snprintf(parser->outcome->problem, sizeof parser->outcome->problem,
             "%s, at offset %" PRIu64 " of the JSON text", why, offset_of(parser));
    return true;
}

/* The format lets a bare array stay open, so that a program that dies leaves a valid trace. */
static bool is_whole(const Parser *parser)
{
    const Gap *gap = &parser->gap;
    bool seems_closed = gap->last == '}' && (parser->list == NO_LIST || gap->list_has_ended);
    return !gap->is_cut && (!parser->in_object || (gap->is_lost && seems_closed));
}

static bool parse_all(Parser *parser, TextSource *source, Error *error)
{
    Scanner *scanner = &parser->scanner;
    while (scanner->at < scanner->end || parser->may_grow) {
        const char *start = scanner->at;
        if (!parser->gap.is_lost)
            scanner_peek(scanner);
        ScanResult result = parser->may_grow ? SCAN_RAN_OUT : SCAN_DONE;
        if (scanner->at < scanner->end) {
            start = scanner->at;
            result = parser->gap.is_lost ? search(parser) : read_next(parser);
        }
        if (result == SCAN_NO_MEMORY)
            return fail_memory(error, scanner->budget);
        if (parser->rescanned / MOST_RESCANS > parser->window_offset + parser->window.size + MIB)
            return stop(parser, "too much of the text is damaged");
        if (result == SCAN_DONE)
            continue;
        parser->rescanned += result == SCAN_FLAW ? (uint64_t)(scanner->at - start) : 0;
        scanner->at = start;
        if (result == SCAN_FLAW || !parser->may_grow)
            enter_gap(parser, result);
        else if ((size_t)(scanner->end - start) >= MAX_VALUE_MIB * MIB)
            return stop(parser, "one value is over 128 MiB");
        else if (!grow_window(parser, source, error))
            return false;
    }
    if (text_source_fault(source))
        return stop(parser, text_source_fault(source));
    if (!is_whole(parser))
        return stop(parser, "the file is cut short");
    leave_gap(parser);
    return true;
}

bool chrome_parse(TextSource *source, Budget *scratch, ChromeHandler *handler, void *context,
                  ChromeOutcome *outcome, Error *error)
{
    Parser parser = {handler,   context,          outcome,        {scratch},
                     {scratch}, .may_grow = true, .list = NO_LIST};
    parser.scanner.at = parser.scanner.end = buffer_text(&parser.window);
    *outcome = (ChromeOutcome){0};
    bool done = parse_all(&parser, source, error);
    buffer_free(&parser.window);
    vec_free(&parser.scanner.tokens);
    return done;
}
