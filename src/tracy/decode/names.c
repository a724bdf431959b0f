#include "tracy/decode/names.h"

static Site *site_to_edit(Core *core, uint64_t index)
{
    Site *site = builder_edit_site(core->builder, index);
    require(core, site != NULL);
    return site;
}

static void deliver(Names *names, const Waiter *waiter, StringId text)
{
    Core *core = names->core;
    Trace *trace = decoded_trace(core);
    switch (waiter->purpose) {
    case FOR_SITE_NAME:
        site_to_edit(core, waiter->index)->name = text;
        break;
    case FOR_SITE_FUNCTION:
        site_to_edit(core, waiter->index)->function = text;
        break;
    case FOR_SITE_FILE:
        site_to_edit(core, waiter->index)->file = text;
        break;
    case FOR_MESSAGE:
        store_value(core, decoded_table(core, TABLE_MESSAGES), waiter->index, MESSAGE_TEXT, text);
        break;
    case FOR_POOL:
        trace->pools.items[waiter->index].name = text;
        break;
    case FOR_PLOT:
        trace->plots.items[waiter->index].name = text;
        break;
    case FOR_CRASH:
        decoded_process(core)->crash.message = text;
        break;
    }
}

void want_text(Names *names, uint64_t address, Purpose purpose, uint64_t index)
{
    Core *core = names->core;
    Waiter waiter = {purpose, index};
    StringId known = (StringId)value_in(&names->texts, address);
    if (known)
        deliver(names, &waiter, known);
    if (known || !address)
        return;
    uint64_t *first = slot_in(core, &names->waiting, address);
    require(core, vec_reserve(core->scratch, &names->waiters, 1));
    if (!*first)
        queries_ask(names->queries, QUERY_STRING, address, 0);
    waiter.next = (size_t)*first;
    names->waiters.items[names->waiters.count++] = waiter;
    *first = names->waiters.count;
}

void on_string(Names *names, const Event *event)
{
    Core *core = names->core;
    uint64_t address = key_of(event);
    size_t link = (size_t)value_in(&names->waiting, address);
    if (!link)
        return;
    StringId text = store_name(core, event->data, event->size);
    *slot_in(core, &names->texts, address) = (uint64_t)text;
    for (; link; link = names->waiters.items[link - 1].next)
        deliver(names, &names->waiters.items[link - 1], text);
    map_remove(&names->waiting, address);
    if (names->waiting.count == 0)
        names->waiters.count = 0;
}

uint32_t static_site(Names *names, uint64_t address)
{
    Core *core = names->core;
    uint64_t *number = slot_in(core, &names->static_sites, address);
    if (*number)
        return (uint32_t)*number - 1;
    /* The client would follow a null pointer. */
    Site site = {0};
    if (address)
        queries_ask(names->queries, QUERY_SITE, address, 0);
    else
        site.function = site.file = unknown_name(core);
    *number = 1 + require_index(core, builder_add_site(core->builder, site));
    return (uint32_t)*number - 1;
}

void on_site(Names *names, const Event *event)
{
    Core *core = names->core;
    const WireSite *fields = event->fields;
    if (!queue_length(&names->queries->sites_asked))
        decode_broken(core, "a source location came that was not asked for");
    uint64_t address = queue_front(&names->queries->sites_asked);
    uint64_t number = value_in(&names->static_sites, address);
    if (number) {
        Site *site = site_to_edit(core, number - 1);
        site->line = fields->line;
        site->color = color_from_wire(fields->color);
        /* Until its name comes, it must not go by its function's. The other two may be null. */
        StringId unknown = unknown_name(core);
        site->name = fields->name ? unknown : 0;
        site->function = fields->function ? 0 : unknown;
        site->file = fields->file ? 0 : unknown;
        want_text(names, fields->name, FOR_SITE_NAME, number - 1);
        want_text(names, fields->function, FOR_SITE_FUNCTION, number - 1);
        want_text(names, fields->file, FOR_SITE_FILE, number - 1);
    }
    queue_pop(&names->queries->sites_asked);
}

static Site parse_dynamic_site(Names *names, const char *data, size_t size)
{
    Core *core = names->core;
    const WireStagedSite *head = (const void *)data;
    const char *end = data + size, *function = data + sizeof *head;
    const char *function_end =
        size > sizeof *head ? memchr(function, '\0', size - sizeof *head) : NULL;
    const char *file_end =
        function_end ? memchr(function_end + 1, '\0', (size_t)(end - function_end) - 1) : NULL;
    if (!file_end)
        decode_broken(core, "a source location lacks its function or file");
    size_t name_size = (size_t)(end - file_end) - 1;
    return (Site){
        .name = name_size ? store_label(core, file_end + 1, name_size) : 0,
        .function = store_label(core, function, (size_t)(function_end - function)),
        .file = store_label(core, function_end + 1, (size_t)(file_end - function_end) - 1),
        .line = head->line,
        .color = color_from_wire(head->color),
        .is_dynamic = true,
    };
}

/* The salted 64-bit hash stands for the content. */
void on_staged_site(Names *names, const Event *event)
{
    Core *core = names->core;
    uint64_t *number = slot_in(core, &names->dynamic_sites, hash_bytes(event->data, event->size));
    if (!*number) {
        Site site = parse_dynamic_site(names, event->data, event->size);
        *number = 1 + require_index(core, builder_add_site(core->builder, site));
    }
    names->staged_site = *number;
}

uint32_t take_dynamic_site(Names *names)
{
    uint64_t number = names->staged_site;
    if (!number)
        decode_broken(names->core, "a zone lacks its source location");
    names->staged_site = 0;
    return (uint32_t)number - 1;
}
