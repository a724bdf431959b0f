#include "tools/view_link.h"

#include <ctype.h>
#include <stdio.h>

/* A link repeats its arguments, so a long one would swell the reply. */
enum { LONGEST_LINKED_TEXT = 300 };

static void add_escaped(Buffer *url, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_printf(url, *at == ' ' || isalnum(*at) || strchr("-_.@", *at) ? "%c" : "%%%02X",
                      *at == ' ' ? '+' : *at);
}

/* Returns false if the value is too long to repeat. */
static bool add_value(Buffer *url, const Arg *arg, const cJSON *value)
{
    char number[32];
    const char *text = cJSON_IsTrue(value) ? "true" : cJSON_GetStringValue(value);
    if (cJSON_IsNumber(value)) {
        snprintf(number, sizeof number, arg->type == ARG_INTEGER ? "%.0f" : "%.15g",
                 cJSON_GetNumberValue(value));
        text = number;
    }
    if (!text || (arg->fallback && arg->type != ARG_STRINGS && strcmp(arg->fallback, text) == 0))
        return true;
    buffer_printf(url, "%c%s=", strchr(buffer_text(url), '?') ? '&' : '?', arg->name);
    add_escaped(url, text);
    return strlen(text) <= LONGEST_LINKED_TEXT;
}

static bool add_arguments(Buffer *url, const Call *call)
{
    bool fits = true;
    for (const Arg *arg = call->tool->args; arg->name && fits; arg++) {
        const cJSON *value = cJSON_GetObjectItemCaseSensitive(call->args, arg->name), *item;
        if (arg->is_unlinked)
            continue;
        fits = add_value(url, arg, value);
        cJSON_ArrayForEach (item, value)
            fits = fits && add_value(url, arg, item);
    }
    return fits;
}

void reply_view_link(Call *call, const char *instance_id, const char *view)
{
    if (!call->url[0])
        return;
    Buffer url = {.budget = call->budget};
    buffer_printf(&url, "%s/#/", call->url);
    add_escaped(&url, instance_id);
    buffer_printf(&url, "/%s", view);
    /* Without one of its arguments the view would show something else. */
    if (call->tool->view && !add_arguments(&url, call))
        return;
    json_string(call->reply, "view", buffer_text(&url));
    call->reply->out.failed |= url.failed;
}
