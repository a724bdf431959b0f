#include "server/http/body.h"

#include "base/map.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define WHITESPACE " \t\r\n"
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define refuse(error, ...) fail(error, ERROR_INVALID_ARGUMENT, __VA_ARGS__)

/* cJSON's tree is outside the budgets, and takes about 80 bytes a value. */
enum { MAX_DEPTH = 64, MAX_VALUES = 50000, MAX_FIELDS = 1000 };

const cJSON *body_member(const cJSON *object, const char *name)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
}

const char *member_text(const cJSON *object, const char *name)
{
    return cJSON_GetStringValue(body_member(object, name));
}

void body_refuse_size(Error *error)
{
    error_set(error, ERROR_TOO_LARGE,
              "the request is over 1 MiB. Send less: a capture is named by its path, or sent with "
              "PUT /captures/NAME");
}

/* The offset of the first NUL or invalid byte, or `size`. */
static size_t plain_text_length(const char *text, size_t size)
{
    size_t at = 0, length;
    while (at < size && text[at] && (length = utf8_length(text + at, size - at)))
        at += length;
    return at;
}

/* The body as text, without a byte-order mark. NULL if it is anything but UTF-8. */
static const char *as_text(const Buffer *body, Error *error)
{
    const char *text = buffer_text(body);
    size_t valid = plain_text_length(text, body->size);
    if (valid == body->size)
        return text + utf8_mark_size(text, body->size);

    if (body->size >= 2 && (!text[0] != !text[1] || memcmp(text, "\xff\xfe", 2) == 0 ||
                            memcmp(text, "\xfe\xff", 2) == 0))
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "the body is in UTF-16 or UTF-32. Send it as UTF-8 (in PowerShell, write the "
                  "file with -Encoding utf8)");
    else if (!text[valid])
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "the body has a NUL byte at offset %zu. Send JSON as plain UTF-8 text", valid);
    else
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "the body is not UTF-8: it has the byte 0x%02x at offset %zu. Send JSON as "
                  "plain UTF-8 text",
                  (unsigned char)text[valid], valid);
    return NULL;
}

static bool check_escape(const char *escape, Error *error)
{
    if (text_after(escape, "\\u0000"))
        return refuse(error, "a string holds \\u0000, a NUL, which no argument can. Remove it");
    bool known = escape[1] == 'u' ? strspn(escape + 2, HEX_DIGITS) >= 4
                                  : escape[1] && strchr("\"\\/bfnrt", escape[1]);
    return known || refuse(error,
                           "the body is not valid JSON: a bad escape at `%.*s`. Write a backslash "
                           "as \\\\",
                           (int)utf8_prefix(escape, strlen(escape), 12), escape);
}

/* Looks for what cJSON would cut short, and for a tree that would be too large. */
static bool check_before_parsing(const char *text, Error *error)
{
    long depth = 0, values = 0;
    bool quoted = false;
    for (const char *at = text; *at; at++) {
        if (*at == '"') {
            quoted = !quoted;
        } else if (quoted) {
            if (*at == '\\' && !check_escape(at++, error))
                return false;
        } else if (*at == '[' || *at == '{' || *at == ',') {
            depth += *at != ',';
            if (depth > MAX_DEPTH || ++values > MAX_VALUES)
                return refuse(error, "the JSON is nested over %d deep or has over %d values",
                              MAX_DEPTH, MAX_VALUES);
        } else if (*at == ']' || *at == '}') {
            depth--;
        }
    }
    return true;
}

static bool check_keys_of(Budget *budget, const cJSON *object, Error *error)
{
    Map seen = {0};
    bool ok = true;
    for (const cJSON *item = object->child; item && ok; item = item->next) {
        uint64_t *count = map_slot(budget, &seen, hash_bytes(item->string, strlen(item->string)));
        if (!count)
            ok = fail_memory(error, budget);
        else if ((*count)++ && body_member(object, item->string) != item)
            ok = refuse(error, "\"%.100s\" is given twice. Keep one", item->string);
    }
    map_free(&seen);
    return ok;
}

static bool check_keys(Budget *budget, const cJSON *root, Error *error)
{
    const cJSON *pending[MAX_DEPTH + 2] = {root};
    for (size_t count = 1; count > 0;) {
        const cJSON *item = pending[--count];
        if (cJSON_IsObject(item) && !check_keys_of(budget, item, error))
            return false;
        if (item->next)
            pending[count++] = item->next;
        if (item->child)
            pending[count++] = item->child;
    }
    return true;
}

static void explain_syntax(const char *text, const char *stop, Error *error)
{
    /* cJSON stops on the offending character or just past it. */
    size_t offset = (size_t)(stop - text);
    const char *excerpt = text + utf8_prefix(text, strlen(text), offset > 12 ? offset - 12 : 0);
    if (*stop)
        error_set(error, ERROR_INVALID_ARGUMENT,
                  "the body is not valid JSON at offset %zu, near `%.*s`", offset,
                  (int)utf8_prefix(excerpt, strlen(excerpt), 32), excerpt);
    else
        error_set(error, ERROR_INVALID_ARGUMENT, "the body is not valid JSON: it ends too early");
    error_append(error, ". Send one object such as {\"name\": \"value\"}, with straight double "
                        "quotes and no comments or trailing commas");
}

static cJSON *parse_json(Budget *budget, const char *text, Error *error)
{
    if (!check_before_parsing(text, error))
        return NULL;
    const char *stop = text;
    cJSON *tree = cJSON_ParseWithLengthOpts(text, strlen(text) + 1, &stop, true);
    if (!tree)
        explain_syntax(text, stop, error);
    else if (check_keys(budget, tree, error))
        return tree;
    cJSON_Delete(tree);
    return NULL;
}

cJSON *body_parse_json(const Buffer *body, Error *error)
{
    const char *text = as_text(body, error);
    return text ? parse_json(body->budget, text, error) : NULL;
}

/* Undoes a form's encoding in place. A % that starts no escape stands for itself. No encoder leaves
 * a space, so text that has one is as it was typed, and its + and % belong to it. */
static bool decode_field(char *text, Error *error)
{
    if (strchr(text, ' '))
        return true;
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    size_t size = text_percent_decode(text);
    return plain_text_length(text, size) == size ||
           refuse(error, "a form field decodes to a NUL or to bytes that are not UTF-8. Write %% "
                         "as %%25, as curl's --data-urlencode does, or send JSON");
}

/* A name that comes again makes a list. */
static bool add_field(cJSON *form, const char *name, const char *value)
{
    cJSON *earlier = cJSON_GetObjectItemCaseSensitive(form, name);
    if (!earlier)
        return cJSON_AddStringToObject(form, name, value);
    if (cJSON_IsArray(earlier))
        return cJSON_AddItemToArray(earlier, cJSON_CreateString(value));
    cJSON *list = cJSON_CreateStringArray((const char *[]){earlier->valuestring, value}, 2);
    return cJSON_ReplaceItemInObjectCaseSensitive(form, name, list);
}

static bool read_fields(Budget *budget, char *text, cJSON *form, Error *error)
{
    size_t count = 0;
    for (char *rest, *name = strtok_r(text, "&", &rest); name; name = strtok_r(NULL, "&", &rest)) {
        char *value = strchr(name, '=');
        if (!value)
            return refuse(error,
                          "the form field \"%.100s\" has no value. Write name=value, and an & "
                          "inside a value as %%26",
                          name);
        *value++ = '\0';
        if (++count > MAX_FIELDS)
            return refuse(error, "the form has over %d fields. Send JSON", MAX_FIELDS);
        if (!decode_field(name, error) || !decode_field(value, error))
            return false;
        if (!add_field(form, name, value))
            return fail_memory(error, budget);
    }
    return true;
}

static cJSON *parse_form(Budget *budget, const char *text, Error *error)
{
    char *copy = mem_string(budget, text);
    cJSON *form = copy ? cJSON_CreateObject() : NULL;
    if (!form) {
        budget_explain(budget, error);
        return NULL;
    }
    for (size_t size = strlen(copy); size && strchr("\r\n", copy[size - 1]); size--)
        copy[size - 1] = '\0';
    if (read_fields(budget, copy, form, error))
        return form;
    cJSON_Delete(form);
    return NULL;
}

cJSON *body_parse_arguments(const Buffer *body, Error *error)
{
    const char *text = as_text(body, error);
    if (!text)
        return NULL;
    const char *start = text + strspn(text, WHITESPACE), *after_name = start;
    while (isalnum((unsigned char)*after_name) || *after_name == '_' || *after_name == '-')
        after_name++;
    if (!*start || (after_name > start && *after_name == '='))
        return parse_form(body->budget, start, error);
    return parse_json(body->budget, text, error);
}
