#include "import/chrome/parse.h"

#include "base/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yajl/yajl_parse.h>

enum { PIECE_BYTES = 1 << 16, MAX_ARGS_MIB = 1, MAX_VALUE_MIB = 128 };
enum { MAX_DEPTH = 1000, MAX_RECOVERY_DEPTH = 16 };

/* The members that matter besides an event's plain fields. */
enum {
    KEY_ARGS = FIELD_COUNT,
    KEY_ID2,
    KEY_EVENTS,
    KEY_BASE_US,
    KEY_BASE_NS,
    KEY_SYSTEM_EVENTS,
    KEY_SAMPLES,
    KEY_OTHER
};

#define KEY(text) \
    { \
        text, sizeof(text) - 1 \
    }

static const struct {
    const char *text;
    size_t size;
} keys[KEY_OTHER] = {
    [FIELD_PH] = KEY("ph"),
    [FIELD_TS] = KEY("ts"),
    [FIELD_DUR] = KEY("dur"),
    [FIELD_PID] = KEY("pid"),
    [FIELD_TID] = KEY("tid"),
    [FIELD_NAME] = KEY("name"),
    [FIELD_CAT] = KEY("cat"),
    [FIELD_ID] = KEY("id"),
    [FIELD_SCOPE] = KEY("scope"),
    [FIELD_LOC] = KEY("loc"),
    [KEY_ARGS] = KEY("args"),
    [KEY_ID2] = KEY("id2"),
    [KEY_EVENTS] = KEY("traceEvents"),
    [KEY_BASE_US] = KEY("beginningOfTime"),
    [KEY_BASE_NS] = KEY("baseTimeNanoseconds"),
    [KEY_SYSTEM_EVENTS] = KEY("systemTraceEvents"),
    [KEY_SAMPLES] = KEY("samples"),
};

/* The depth of an event's members tells the file's form. An object at the top is read as an event
 * until it turns out to hold the list, which makes one event a line a form too. */
enum { IN_TOP_OBJECT = 1, IN_BARE_ARRAY = 2, IN_EVENT_LIST = 3 };

typedef enum { VALUE_STRING, VALUE_NUMBER, VALUE_WORD } ValueKind;

typedef struct {
    Budget *budget;
    ChromeEventHandler *handler;
    void *context;
    ChromeOutcome *outcome;
    yajl_handle yajl;
    yajl_callbacks callbacks;
    jmp_buf out_of_memory;

    int depth, event_depth;
    bool is_object[MAX_DEPTH + 1]; /* by depth */
    int key, inner_key;            /* the current member of the event, and of that member */
    bool saw_token, after_key;
    uint64_t offset; /* of the piece being parsed */
    ChromeEvent event;
    Json args;
    Buffer arg_key;
} Parser;

bool parse_scaled(const char *text, int scale, int64_t *value)
{
    bool negative = *text == '-';
    text += negative;
    const char *end = text;
    while (isdigit((unsigned char)*end))
        end++;
    int64_t whole_digits = end - text + scale;
    if (end == text)
        return false;
    if (*end == '.')
        for (end++; isdigit((unsigned char)*end);)
            end++;
    if (*end) {
        char *rest;
        long exponent = strtol(end + 1, &rest, 10);
        if (tolower((unsigned char)*end) != 'e' || *rest || exponent < -400 || exponent > 400)
            return false;
        whole_digits += exponent;
    }
    int64_t result = 0;
    for (int64_t i = 0; i <= whole_digits; i++) {
        text += *text == '.';
        int digit = text < end ? *text++ - '0' : 0;
        if (i < whole_digits && result > INT64_MAX / 10 - 1)
            return false;
        result = i < whole_digits ? result * 10 + digit : result + (digit >= 5);
    }
    *value = negative ? -result : result;
    return true;
}

/* yajl does not check for NULL, so a refusal leaves it by a jump. Its memory is in the budget. */
static void *yajl_resize(void *context, void *block, size_t size)
{
    Parser *parser = context;
    void *resized = mem_resize(parser->budget, block, size);
    if (!resized)
        longjmp(parser->out_of_memory, 1);
    return resized;
}

static void *yajl_allocate(void *context, size_t size)
{
    return yajl_resize(context, NULL, size);
}

static void yajl_release(void *context, void *block)
{
    (void)context;
    mem_free(block);
}

static void set_text(Buffer *buffer, const char *text, size_t size)
{
    buffer_truncate(buffer, 0);
    buffer_add(buffer, text, size);
}

static void clear_event(Parser *parser)
{
    ChromeEvent *event = &parser->event;
    for (int field = 0; field < FIELD_COUNT; field++)
        buffer_truncate(&event->fields[field], 0);
    buffer_truncate(&event->scalars, 0);
    json_rewind(&parser->args, &(Json){0});
    event->arg_count = 0;
    event->has_global_id = event->args_dropped = false;
    parser->key = KEY_OTHER;
}

static void hand_over_event(Parser *parser)
{
    ChromeEvent *event = &parser->event;
    event->args = event->arg_count && !event->args_dropped ? parser->args.out : (Buffer){0};
    bool failed = parser->args.out.failed || event->scalars.failed || parser->arg_key.failed;
    for (int field = 0; field < FIELD_COUNT; field++)
        failed |= event->fields[field].failed;
    if (failed || !parser->handler(parser->context, event))
        longjmp(parser->out_of_memory, 1);
    clear_event(parser);
}

/* Whether what comes now, of `size` bytes, is part of the args and is kept. */
static bool keeps_arg(Parser *parser, size_t size)
{
    if (parser->key != KEY_ARGS || parser->depth <= parser->event_depth)
        return false;
    parser->event.args_dropped |= parser->args.out.size + size > MAX_ARGS_MIB * MIB;
    return !parser->event.args_dropped;
}

static void add_arg(Parser *parser, ValueKind kind, const char *text, size_t size)
{
    if (kind == VALUE_STRING) {
        json_text(&parser->args, NULL, text, size);
    } else {
        json_raw(&parser->args, NULL, "");
        buffer_add(&parser->args.out, text, size);
    }
    if (kind != VALUE_WORD && parser->depth == parser->event_depth + 1) {
        Buffer *scalars = &parser->event.scalars;
        const char *key = buffer_text(&parser->arg_key);
        buffer_add(scalars, key, strlen(key) + 1);
        buffer_add(scalars, text, strnlen(text, size));
        buffer_add(scalars, "", 1);
    }
}

static void read_file_member(Parser *parser, const char *text, size_t size)
{
    int key = parser->depth == 1 ? parser->key : parser->inner_key;
    char number[32];
    if ((key == KEY_BASE_US || key == KEY_BASE_NS) && size < sizeof number) {
        memcpy(number, text, size);
        number[size] = '\0';
        parse_scaled(number, key == KEY_BASE_US ? 3 : 0, &parser->outcome->base_ns);
    }
    if (parser->key == KEY_SYSTEM_EVENTS || parser->key == KEY_SAMPLES)
        parser->outcome->has_system_trace |= size > 0;
}

static int on_value(Parser *parser, ValueKind kind, const char *text, size_t size)
{
    int level = parser->depth - parser->event_depth;
    parser->saw_token = true;
    parser->after_key = false;
    if (keeps_arg(parser, size))
        add_arg(parser, kind, text, size);
    else if (level < 0 && parser->depth > 0)
        hand_over_event(parser);
    else if (kind == VALUE_WORD || level < 0)
        return 1;
    else if (level == 0 && parser->key < FIELD_COUNT)
        set_text(&parser->event.fields[parser->key], text, size);
    else if (level == 1 && parser->key == KEY_ID2)
        set_text(&parser->event.fields[FIELD_ID], text, size);
    else if (parser->event_depth == IN_TOP_OBJECT)
        read_file_member(parser, text, size);
    return 1;
}

static int on_null(void *parser)
{
    return on_value(parser, VALUE_WORD, "null", 4);
}

static int on_boolean(void *parser, int value)
{
    return on_value(parser, VALUE_WORD, value ? "true" : "false", value ? 4 : 5);
}

static int on_number(void *parser, const char *text, size_t size)
{
    return on_value(parser, VALUE_NUMBER, text, size);
}

static int on_string(void *parser, const unsigned char *text, size_t size)
{
    return on_value(parser, VALUE_STRING, (const char *)text, size);
}

static int find_key(const unsigned char *text, size_t size)
{
    int key = 0;
    while (key < KEY_OTHER && (keys[key].size != size || keys[key].text[0] != (char)text[0] ||
                               memcmp(keys[key].text, text, size) != 0))
        key++;
    return key;
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    Parser *parser = context;
    int level = parser->depth - parser->event_depth;
    parser->saw_token = true;
    parser->after_key = true;
    if (keeps_arg(parser, size)) {
        json_text(&parser->args, NULL, (const char *)text, size);
        buffer_add(&parser->args.out, ":", 1);
        parser->args.needs_comma = false;
        parser->event.arg_count += level == 1;
        if (level == 1)
            set_text(&parser->arg_key, (const char *)text, size);
    } else if (level == 0) {
        parser->key = find_key(text, size);
    } else if (parser->key == KEY_ID2) {
        parser->event.has_global_id = size == 6 && memcmp(text, "global", size) == 0;
    } else {
        parser->inner_key = find_key(text, size);
    }
    return 1;
}

static int on_open(Parser *parser, bool is_object)
{
    parser->saw_token = true;
    parser->after_key = false;
    if (++parser->depth > MAX_DEPTH)
        return 0;
    parser->is_object[parser->depth] = is_object;
    if (parser->depth == 1) {
        parser->event_depth = is_object ? IN_TOP_OBJECT : IN_BARE_ARRAY;
        clear_event(parser);
    } else if (parser->depth == 2 && !is_object && parser->key == KEY_EVENTS) {
        parser->event_depth = IN_EVENT_LIST;
        parser->outcome->has_event_list = true;
        clear_event(parser);
    } else if (keeps_arg(parser, 1)) {
        if (parser->depth == parser->event_depth + 1 && (!is_object || parser->args.out.size))
            parser->key = KEY_OTHER;
        else
            (is_object ? json_object : json_array)(&parser->args, NULL);
    }
    return 1;
}

static int on_close(Parser *parser, bool is_object)
{
    parser->saw_token = true;
    parser->after_key = false;
    if (keeps_arg(parser, 1))
        (is_object ? json_end_object : json_end_array)(&parser->args);
    else if (parser->depth < parser->event_depth)
        parser->event_depth = IN_TOP_OBJECT;
    else if (parser->depth == parser->event_depth &&
             (parser->depth > 1 || parser->event.fields[FIELD_PH].size))
        hand_over_event(parser);
    parser->depth--;
    return 1;
}

static int on_object(void *parser)
{
    return on_open(parser, true);
}

static int on_array(void *parser)
{
    return on_open(parser, false);
}

static int on_object_end(void *parser)
{
    return on_close(parser, true);
}

static int on_array_end(void *parser)
{
    return on_close(parser, false);
}

/* Starts a parser that has, unheard, read its way into the containers that are open. */
static void start_yajl(Parser *parser, const char *then)
{
    yajl_alloc_funcs memory = {yajl_allocate, yajl_resize, yajl_release, parser};
    if (parser->yajl)
        yajl_free(parser->yajl);
    parser->callbacks = (yajl_callbacks){0};
    parser->yajl = yajl_alloc(&parser->callbacks, &memory, parser);
    yajl_config(parser->yajl, yajl_allow_comments, 1);
    yajl_config(parser->yajl, yajl_allow_multiple_values, 1);
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
    for (int depth = 1; depth <= parser->depth; depth++) {
        const char *opening = parser->is_object[depth] ? "{\"\":" : "[";
        yajl_parse(parser->yajl, (const unsigned char *)opening, strlen(opening));
    }
    yajl_parse(parser->yajl, (const unsigned char *)then, strlen(then));
    parser->callbacks =
        (yajl_callbacks){on_null,   on_boolean, NULL,          NULL,     on_number,   on_string,
                         on_object, on_key,     on_object_end, on_array, on_array_end};
}

/* Gets past two slips that writers of traces make: a comma after the last item, and the words of
 * Python and printf for numbers that JSON lacks. `*at` is where yajl gave up. */
static bool recover(Parser *parser, const char *text, size_t *at)
{
    static const char *const words[] = {"Infinity", "inf", "NaN"};
    if (parser->depth == 0 || parser->depth > MAX_RECOVERY_DEPTH)
        return false;
    bool in_object = parser->is_object[parser->depth];
    if (in_object && !parser->after_key ? text[*at] == '}' : !in_object && text[*at] == ']') {
        start_yajl(parser, "null");
        return true;
    }
    size_t start = *at + (text[*at] == '-');
    for (size_t i = 0; i < COUNT_OF(words) && (!in_object || parser->after_key); i++) {
        if (strncasecmp(text + start, words[i], strlen(words[i])) == 0) {
            start_yajl(parser, "null");
            *at = start + strlen(words[i]);
            return on_null(parser);
        }
    }
    return false;
}

static void stop(Parser *parser, uint64_t offset, const char *why)
{
    snprintf(parser->outcome->problem, sizeof parser->outcome->problem,
             "%.*s, at offset %" PRIu64 " of the JSON text", (int)strcspn(why, ".\n"), why, offset);
}

static void stop_at_syntax_error(Parser *parser, uint64_t offset)
{
    unsigned char *why = yajl_get_error(parser->yajl, 0, NULL, 0);
    stop(parser, offset, parser->depth > MAX_DEPTH ? "values nest too deep" : (char *)why);
    yajl_free_error(parser->yajl, why);
}

/* Returns whether to go on. */
static bool parse_piece(Parser *parser, const char *text, size_t size)
{
    for (size_t at = 0; at < size && yajl_parse(parser->yajl, (const unsigned char *)text + at,
                                                size - at) != yajl_status_ok;) {
        size_t consumed = yajl_get_bytes_consumed(parser->yajl);
        at += consumed - (consumed > 0);
        if (!recover(parser, text, &at)) {
            stop_at_syntax_error(parser, parser->offset + at);
            return false;
        }
    }
    parser->offset += size;
    return true;
}

/* The length of a word at the end, which waits for the next piece so that it is seen whole. */
static size_t trailing_word(const Buffer *piece)
{
    size_t size = 0;
    for (const char *at = piece->data + piece->size; size < strlen("-Infinity") && at > piece->data;
         size++)
        if (*--at != '-' && !isalpha((unsigned char)*at))
            break;
    return size;
}

static bool parse_all(Parser *parser, TextSource *source, Error *error)
{
    Buffer piece = {.budget = parser->budget};
    start_yajl(parser, "");
    /* yajl scans an unfinished value anew with each piece, so pieces double while one lasts. */
    for (size_t unfinished = 0, held = 0;;) {
        if (unfinished >= MAX_VALUE_MIB * MIB) {
            stop(parser, parser->offset - unfinished, "one value is too large");
            return true;
        }
        if (!text_source_read(source, &piece, unfinished + PIECE_BYTES, error))
            return false;
        if (piece.size == 0)
            break;
        held = piece.size > held ? trailing_word(&piece) : 0;
        parser->saw_token = false;
        if (!parse_piece(parser, piece.data, piece.size - held))
            return true;
        unfinished = parser->saw_token ? 0 : unfinished + piece.size - held;
        memmove(piece.data, piece.data + piece.size - held, held);
        buffer_truncate(&piece, held);
    }
    /* The format lets a bare array stay open, so that a program that dies leaves a valid trace. */
    bool may_end = parser->depth == 0 || (parser->depth == 1 && !parser->is_object[1]);
    if (text_source_fault(source))
        stop(parser, parser->offset, text_source_fault(source));
    else if (!may_end)
        stop(parser, parser->offset, "the file is cut short");
    return true;
}

bool chrome_parse(TextSource *source, Budget *scratch, ChromeEventHandler *handler, void *context,
                  ChromeOutcome *outcome, Error *error)
{
    Parser parser = {.budget = scratch,
                     .handler = handler,
                     .context = context,
                     .outcome = outcome,
                     .event_depth = IN_TOP_OBJECT};
    parser.args.out.budget = parser.arg_key.budget = parser.event.scalars.budget = scratch;
    for (int field = 0; field < FIELD_COUNT; field++)
        parser.event.fields[field].budget = scratch;
    *outcome = (ChromeOutcome){0};
    if (setjmp(parser.out_of_memory))
        return fail_memory(error, scratch);
    return parse_all(&parser, source, error);
}
