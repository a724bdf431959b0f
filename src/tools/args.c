#include "tools/args.h"

#include "base/text.h"
#include "tools/call.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>

#define INTEGER_LIMIT 0x1p61 /* so that sums and differences of two cannot overflow */

static const struct {
    const char *schema, *phrase;
} types[] = {
    [ARG_STRING] = {"string", "a string"},          [ARG_INTEGER] = {"integer", "a whole number"},
    [ARG_NUMBER] = {"number", "a number"},          [ARG_BOOLEAN] = {"boolean", "true or false"},
    [ARG_STRINGS] = {"array", "a list of strings"},
};

const Arg *args_find(const Tool *tool, const char *name)
{
    for (const Arg *arg = tool->args; arg && arg->name; arg++)
        if (strcmp(arg->name, name) == 0)
            return arg;
    return NULL;
}

const char *args_type_name(ArgType type)
{
    return types[type].schema;
}

static int find_choice(const char *choices, const char *value)
{
    for (int index = 0;; index++) {
        size_t size = strcspn(choices, "|");
        if (size == strlen(value) && strncasecmp(choices, value, size) == 0)
            return index;
        if (!choices[size])
            return -1;
        choices += size + 1;
    }
}

static bool has_bounds(const Arg *arg)
{
    return arg->min != 0 || arg->max != 0;
}

static cJSON *refuse(const Arg *arg, const char *wanted, const cJSON *value, Error *error)
{
    char *shown = cJSON_PrintUnformatted(value);
    error_set(error, ERROR_INVALID_ARGUMENT, "\"%s\" must be %s, not %.*s", arg->name, wanted,
              shown ? (int)utf8_prefix(shown, strlen(shown), 100) : 0, shown ? shown : "");
    cJSON_free(shown);
    return NULL;
}

static cJSON *created(cJSON *item, Error *error)
{
    if (!item)
        budget_explain(NULL, error);
    return item;
}

static double read_number(const cJSON *value)
{
    if (!cJSON_IsString(value))
        return cJSON_IsNumber(value) ? value->valuedouble : NAN;
    char *end;
    double number = strtod(value->valuestring, &end);
    return end != value->valuestring && !end[strspn(end, " \t\r\n")] ? number : NAN;
}

static cJSON *convert_number(const Arg *arg, const cJSON *value, Error *error)
{
    double number = read_number(value);
    bool whole = arg->type == ARG_INTEGER;
    if (!isfinite(number) || (whole && number != floor(number)))
        return refuse(arg, types[arg->type].phrase, value, error);
    if (has_bounds(arg) && (number < arg->min || number > arg->max)) {
        char wanted[96];
        snprintf(wanted, sizeof wanted, "from %.15g to %.15g", arg->min, arg->max);
        return refuse(arg, wanted, value, error);
    }
    if (fabs(number) < EXACT_INTEGER_LIMIT)
        return created(cJSON_CreateNumber(number), error);
    /* A time past 104 days stays text, which arg_integer reads exactly. */
    const char *digits = cJSON_GetStringValue(value);
    if (!whole || fabs(number) >= INTEGER_LIMIT)
        return refuse(arg, whole ? "below 2^61" : "below 2^53", value, error);
    if (!digits || digits[strspn(digits, "-0123456789")])
        return refuse(arg, "digits in quotes from 2^53 on, to be exact in JSON", value, error);
    return created(cJSON_CreateString(digits), error);
}

static cJSON *convert_boolean(const Arg *arg, const cJSON *value, Error *error)
{
    int choice = -1;
    if (cJSON_IsBool(value))
        choice = cJSON_IsTrue(value);
    else if (cJSON_IsString(value))
        choice = find_choice("false|true|0|1|no|yes|off|on", value->valuestring);
    else if (read_number(value) == 0 || read_number(value) == 1)
        choice = read_number(value) == 1;
    if (choice < 0)
        return refuse(arg, types[ARG_BOOLEAN].phrase, value, error);
    return created(cJSON_CreateBool(choice % 2), error);
}

static cJSON *convert_string(const Arg *arg, const cJSON *value, Error *error)
{
    /* A tid or a version is naturally typed as a number; a path is not. */
    char digits[32];
    const char *text = cJSON_GetStringValue(value);
    if (cJSON_IsNumber(value) && !arg->is_path && fabs(value->valuedouble) < EXACT_INTEGER_LIMIT) {
        snprintf(digits, sizeof digits, "%.16g", value->valuedouble);
        text = digits;
    }
    if (!text)
        return refuse(arg, types[arg->type].phrase, value, error);
    if (arg->choices && find_choice(arg->choices, text) < 0) {
        char wanted[256];
        snprintf(wanted, sizeof wanted, "one of %s", arg->choices);
        return refuse(arg, wanted, value, error);
    }
    cJSON *string = created(cJSON_CreateString(text), error);
    for (char *at = string && arg->choices ? string->valuestring : ""; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return string;
}

/* Takes a list, a list in quotes, or one item alone. */
static cJSON *convert_strings(const Arg *arg, const cJSON *value, Error *error)
{
    bool quoted = cJSON_IsString(value) && value->valuestring[0] == '[';
    cJSON *unquoted = quoted ? cJSON_ParseWithOpts(value->valuestring, NULL, true) : NULL;
    value = unquoted ? unquoted : value;
    bool is_list = cJSON_IsArray(value);
    cJSON *list = created(cJSON_CreateArray(), error);
    for (const cJSON *item = is_list ? value->child : value; list && item;
         item = is_list ? item->next : NULL) {
        if (!cJSON_AddItemToArray(list, convert_string(arg, item, error))) {
            cJSON_Delete(list);
            list = NULL;
        }
    }
    cJSON_Delete(unquoted);
    return list;
}

static cJSON *convert(const Arg *arg, const cJSON *value, Error *error)
{
    switch (arg->type) {
    case ARG_STRING:
        return convert_string(arg, value, error);
    case ARG_BOOLEAN:
        return convert_boolean(arg, value, error);
    case ARG_STRINGS:
        return convert_strings(arg, value, error);
    default:
        return convert_number(arg, value, error);
    }
}

static cJSON *convert_fallback(const Arg *arg, Error *error)
{
    const cJSON typed = {.type = cJSON_String, .valuestring = (char *)arg->fallback};
    return convert(arg, &typed, error);
}

static bool refuse_unknown(const Tool *tool, const char *name, Error *error)
{
    error_set(error, ERROR_INVALID_ARGUMENT, "%s has no argument \"%.100s\".", tool->name, name);
    NearMatches near = {.wanted = name};
    for (const Arg *arg = tool->args; arg && arg->name; arg++)
        near_consider(&near, arg->name);
    if (near.count && near.distances[0] <= 3 && near.distances[0] * 2 < strlen(name))
        near_suggest(&near, error);
    error_append(error, " It takes%s", near.count ? "" : " none");
    for (const Arg *arg = tool->args; arg && arg->name; arg++)
        error_append(error, "%s %s", arg == tool->args ? ":" : ",", arg->name);
    return false;
}

static bool check_names(const Tool *tool, const cJSON *given, Error *error)
{
    if (given && !cJSON_IsNull(given) && !cJSON_IsObject(given))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "the arguments must be a JSON object, such as {\"name\": \"value\"}");
    const cJSON *item;
    cJSON_ArrayForEach (item, given) {
        if (!args_find(tool, item->string))
            return refuse_unknown(tool, item->string, error);
        if (cJSON_GetObjectItemCaseSensitive(given, item->string) != item)
            return fail(error, ERROR_INVALID_ARGUMENT, "\"%s\" is given twice", item->string);
    }
    return true;
}

static bool add_checked(cJSON *checked, const Tool *tool, const Arg *arg, const cJSON *value,
                        Error *error)
{
    bool is_blank =
        !value || cJSON_IsNull(value) || (cJSON_IsString(value) && !value->valuestring[0]);
    if (is_blank && arg->required)
        return fail(error, ERROR_INVALID_ARGUMENT, "%s needs \"%s\": %s", tool->name, arg->name,
                    arg->help);
    if (is_blank && !arg->fallback)
        return true;
    return cJSON_AddItemToObjectCS(
        checked, arg->name, is_blank ? convert_fallback(arg, error) : convert(arg, value, error));
}

cJSON *args_check(const Tool *tool, const cJSON *given, Error *error)
{
    cJSON *checked = check_names(tool, given, error) ? created(cJSON_CreateObject(), error) : NULL;
    for (const Arg *arg = tool->args; checked && arg && arg->name; arg++) {
        if (!add_checked(checked, tool, arg, cJSON_GetObjectItemCaseSensitive(given, arg->name),
                         error)) {
            cJSON_Delete(checked);
            return NULL;
        }
    }
    return checked;
}

static void write_property(const Arg *arg, bool is_brief, Json *json)
{
    json_object(json, arg->name);
    json_string(json, "type", types[arg->type].schema);
    if (!is_brief || arg->brief == BRIEF_WITH_HELP)
        json_string(json, "description", arg->help);
    if (arg->type == ARG_STRINGS)
        json_raw(json, "items", "{\"type\":\"string\"}");
    if (arg->choices && arg->type == ARG_STRING) {
        json_array(json, "enum");
        for (const char *choice = arg->choices; *choice; choice += *choice == '|') {
            json_text(json, NULL, choice, strcspn(choice, "|"));
            choice += strcspn(choice, "|");
        }
        json_end_array(json);
    }
    if (has_bounds(arg) && !is_brief) {
        json_number(json, "minimum", arg->min);
        if (arg->max < 1e9)
            json_number(json, "maximum", arg->max);
    }
    if (arg->fallback && arg->type == ARG_STRING)
        json_string(json, "default", arg->fallback);
    else if (arg->fallback && arg->type != ARG_STRINGS)
        json_raw(json, "default", arg->fallback);
    json_end_object(json);
}

void tool_write_schema(const Tool *tool, bool is_brief, Json *json, const char *key)
{
    json_object(json, key);
    json_string(json, "type", "object");
    json_object(json, "properties");
    bool any_required = false;
    for (const Arg *arg = tool->args; arg && arg->name; arg++) {
        if (!is_brief || arg->brief != BRIEF_LEFT_OUT)
            write_property(arg, is_brief, json);
        any_required |= arg->required;
    }
    json_end_object(json);
    if (any_required) {
        json_array(json, "required");
        for (const Arg *arg = tool->args; arg->name; arg++)
            if (arg->required)
                json_string(json, NULL, arg->name);
        json_end_array(json);
    }
    json_end_object(json);
}

const cJSON *arg_strings(const Call *call, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(call->args, name);
}

bool arg_given(const Call *call, const char *name)
{
    return cJSON_GetObjectItemCaseSensitive(call->args, name) != NULL;
}

const char *arg_string(const Call *call, const char *name)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(call->args, name));
}

double arg_number(const Call *call, const char *name)
{
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(call->args, name);
    return value ? value->valuedouble : 0;
}

int64_t arg_integer(const Call *call, const char *name)
{
    const char *digits = arg_string(call, name);
    return digits ? strtoll(digits, NULL, 10) : (int64_t)arg_number(call, name);
}

bool arg_boolean(const Call *call, const char *name)
{
    return cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(call->args, name));
}

int arg_choice(const Call *call, const char *name)
{
    const Arg *arg = args_find(call->tool, name);
    const char *value = arg_string(call, name);
    return arg && arg->choices && value ? find_choice(arg->choices, value) : -1;
}
