#include "base/json.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_quoted(Buffer *out, const char *text, size_t size)
{
    buffer_add(out, "\"", 1);
    size_t copied = 0;
    for (size_t at = 0; at < size;) {
        unsigned char byte = (unsigned char)text[at];
        size_t length = byte < 0x80 ? 1 : utf8_length(text + at, size - at);
        if (length && !utf8_is_control(text + at) && byte != '"' && byte != '\\') {
            at += length;
            continue;
        }
        buffer_add(out, text + copied, at - copied);
        if (length == 0)
            buffer_add_text(out, UTF8_REPLACEMENT);
        else if (byte == '"' || byte == '\\' || byte == '\n')
            buffer_printf(out, "\\%c", byte == '\n' ? 'n' : byte);
        else
            buffer_printf(out, "\\u%04x", (unsigned char)text[at + length - 1]);
        at += length ? length : 1;
        copied = at;
    }
    buffer_add(out, text + copied, size - copied);
    buffer_add(out, "\"", 1);
}

static void begin_value(Json *json, const char *key)
{
    if (json->needs_comma)
        buffer_add(&json->out, ",", 1);
    json->needs_comma = true;
    if (key) {
        add_quoted(&json->out, key, strlen(key));
        buffer_add(&json->out, ":", 1);
    }
}

void json_raw(Json *json, const char *key, const char *valid_json)
{
    begin_value(json, key);
    buffer_add_text(&json->out, valid_json);
}

void json_object(Json *json, const char *key)
{
    json_raw(json, key, "{");
    json->needs_comma = false;
}

void json_end_object(Json *json)
{
    buffer_add(&json->out, "}", 1);
    json->needs_comma = true;
}

void json_array(Json *json, const char *key)
{
    json_raw(json, key, "[");
    json->needs_comma = false;
}

void json_end_array(Json *json)
{
    buffer_add(&json->out, "]", 1);
    json->needs_comma = true;
}

void json_null(Json *json, const char *key)
{
    json_raw(json, key, "null");
}

void json_bool(Json *json, const char *key, bool value)
{
    json_raw(json, key, value ? "true" : "false");
}

void json_int(Json *json, const char *key, int64_t value)
{
    char digits[INTEGER_TEXT_BYTES];
    begin_value(json, key);
    buffer_add(&json->out, digits, (size_t)(text_put_integer(digits, value) - digits));
}

void json_number(Json *json, const char *key, double value)
{
    char text[32] = "null";
    for (int digits = 15; digits <= 17 && isfinite(value); digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    json_raw(json, key, text);
}

void json_rounded(Json *json, const char *key, double value, int decimals)
{
    double scale = pow(10, decimals);
    json_number(json, key, fabs(value) < 1e15 ? round(value * scale) / scale + 0.0 : value);
}

void json_text(Json *json, const char *key, const char *text, size_t size)
{
    begin_value(json, key);
    add_quoted(&json->out, text, size);
}

void json_string(Json *json, const char *key, const char *text)
{
    if (text)
        json_text(json, key, text, strlen(text));
    else
        json_null(json, key);
}

void json_printf(Json *json, const char *key, const char *format, ...)
{
    Buffer text = {.budget = json->out.budget};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    json_text(json, key, buffer_text(&text), text.size);
    json->out.failed |= text.failed;
    buffer_free(&text);
}

void json_rewind(Json *json, const Json *mark)
{
    buffer_truncate(&json->out, mark->out.size);
    json->needs_comma = mark->needs_comma;
}
