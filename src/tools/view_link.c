#include "tools/view_link.h"

#include "tools/args.h"

#include <ctype.h>

/* A link repeats its arguments, so a long one would swell the reply. */
enum { LONGEST_LINKED_TEXT = 300 };

static void add_escaped(Buffer *url, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_printf(url, *at == ' ' || isalnum(*at) || strchr("-_.@", *at) ? "%c" : "%%%02X",
                      *at == ' ' ? '+' : *at);
}

static bool is_default(const Call *call, const char *name, const char *text)
{
    const char *fallback = args_find(call->tool, name)->fallback;
    return fallback && strcmp(fallback, text) == 0;
}

void reply_view_link(Call *call, const char *instance_id, const char *view)
{
    static const char *const linked[] = {"from_ns",   "to_ns", "process_id",  "thread",
                                         "zone_id",   "frame", "source",      "frame_set",
                                         "gpu",       "sql",   "name",        "sort",
                                         "direction", "text",  "newest_first"};
    if (!call->service->url[0])
        return;
    Buffer url = {.budget = call->budget};
    buffer_printf(&url, "%s/#/", call->service->url);
    add_escaped(&url, instance_id);
    buffer_printf(&url, "/%s", view);

    char separator = '?';
    for (size_t i = 0; i < COUNT_OF(linked); i++) {
        const cJSON *value = cJSON_GetObjectItemCaseSensitive(call->args, linked[i]);
        const char *text = cJSON_IsTrue(value) ? "true" : cJSON_GetStringValue(value);
        if (text && strlen(text) > LONGEST_LINKED_TEXT)
            return; /* without this argument the view would show something else */
        if (text ? is_default(call, linked[i], text) : !cJSON_IsNumber(value))
            continue;
        buffer_printf(&url, "%c%s=", separator, linked[i]);
        separator = '&';
        if (text)
            add_escaped(&url, text);
        else
            buffer_printf(&url, "%.0f", cJSON_GetNumberValue(value));
    }
    json_string(call->reply, "view", buffer_text(&url));
    call->reply->out.failed |= url.failed;
}
