/* Queries, and the things that a client first names by address: texts, sites and threads. */
#include "tracy/decode/decode.h"

/* A client queues 8,192 questions about code, and blocks for good if it gets more as it exits.
 * Those are slow to answer, so they leave room for names. */
enum { MOST_IN_FLIGHT = 4096, MOST_IN_FLIGHT_FOR_CODE = 3072 };

#define FIBER_TID_BIT (UINT64_C(1) << 32)

void decoder_ask(Decoder *decoder, QueryKind kind, uint64_t key, uint32_t extra)
{
    Query query = {query_number(decoder->protocol, kind), key, extra};
    require(decoder, kind < QUERY_LOCATION
                         ? vec_push(decoder->scratch, &decoder->name_queries, query)
                         : vec_push(decoder->scratch, &decoder->code_queries, query));
}

size_t decoder_take_queries(Decoder *decoder, Query *queries, size_t capacity)
{
    /* Reserved here, because an answer must never find its query forgotten. */
    budget_allow_overdraft(decoder->scratch, true);
    size_t wanted = queue_length(&decoder->name_queries), count = 0;
    if (!vec_reserve(decoder->scratch, &decoder->sites_asked,
                     wanted < capacity ? wanted : capacity)) {
        decoder->status.out_of_memory = true;
        capacity = 0;
    }
    budget_allow_overdraft(decoder->scratch, decoder->status.stored != UINT64_MAX);

    for (; count < capacity && decoder->in_flight < MOST_IN_FLIGHT &&
           queue_length(&decoder->name_queries);
         decoder->in_flight++) {
        queries[count++] = decoder->name_queries.items[decoder->name_queries.head];
        queue_pop(&decoder->name_queries);
    }
    for (; count < capacity && decoder->in_flight < MOST_IN_FLIGHT_FOR_CODE &&
           queue_length(&decoder->code_queries);
         decoder->in_flight++) {
        queries[count++] = decoder->code_queries.items[decoder->code_queries.head];
        queue_pop(&decoder->code_queries);
    }
    return count;
}

void decoder_note_sent(Decoder *decoder, const Query *queries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (queries[i].number == query_number(decoder->protocol, QUERY_SITE) &&
            !vec_push(decoder->scratch, &decoder->sites_asked, queries[i].key))
            decoder->status.out_of_memory = true;
}

bool decoder_awaits_texts(const Decoder *decoder)
{
    return queue_length(&decoder->name_queries) || queue_length(&decoder->sites_asked) ||
           decoder->waiting.count;
}

StringId store_name(Decoder *decoder, const char *text, size_t size)
{
    StringId name = builder_name(decoder->builder, text, size);
    require(decoder, name != 0);
    return name;
}

StringId unknown_name(Decoder *decoder)
{
    return store_name(decoder, UNKNOWN_NAME, strlen(UNKNOWN_NAME));
}

void on_staged_text(Decoder *decoder, const Event *event)
{
    Buffer *text =
        event->opcode->family == EVENT_STAGED_TEXT ? &decoder->text : &decoder->second_text;
    buffer_truncate(text, 0);
    buffer_add(text, event->data, event->size);
    require(decoder, !text->failed);
}

StringId staged_name(Decoder *decoder)
{
    return store_name(decoder, buffer_text(&decoder->text), decoder->text.size);
}

static void deliver(Decoder *decoder, const Waiter *waiter, StringId text)
{
    Trace *trace = decoded_trace(decoder);
    switch (waiter->purpose) {
    case FOR_SITE_NAME:
        trace->sites.items[waiter->index].name = text;
        break;
    case FOR_SITE_FUNCTION:
        trace->sites.items[waiter->index].function = text;
        break;
    case FOR_SITE_FILE:
        trace->sites.items[waiter->index].file = text;
        break;
    case FOR_MESSAGE:
        store_value(decoder, decoded_table(decoder, TABLE_MESSAGES), waiter->index, MESSAGE_TEXT,
                    text);
        break;
    case FOR_POOL:
        trace->pools.items[waiter->index].name = text;
        break;
    case FOR_PLOT:
        trace->plots.items[waiter->index].name = text;
        break;
    case FOR_CRASH:
        decoded_process(decoder)->crash.message = text;
        break;
    }
}

void want_text(Decoder *decoder, uint64_t address, Purpose purpose, uint64_t index)
{
    Waiter waiter = {purpose, index};
    StringId known = (StringId)value_in(&decoder->texts, address);
    if (known)
        deliver(decoder, &waiter, known);
    if (known || !address)
        return;
    uint64_t *first = slot_in(decoder, &decoder->waiting, address);
    require(decoder, vec_reserve(decoder->scratch, &decoder->waiters, 1));
    if (!*first)
        decoder_ask(decoder, QUERY_STRING, address, 0);
    waiter.next = (size_t)*first;
    decoder->waiters.items[decoder->waiters.count++] = waiter;
    *first = decoder->waiters.count;
}

void on_string(Decoder *decoder, const Event *event)
{
    uint64_t address = wire_u64(event->fields);
    size_t link = (size_t)value_in(&decoder->waiting, address);
    if (!link)
        return;
    StringId text = store_name(decoder, event->data, event->size);
    *slot_in(decoder, &decoder->texts, address) = (uint64_t)text;
    for (; link; link = decoder->waiters.items[link - 1].next)
        deliver(decoder, &decoder->waiters.items[link - 1], text);
    map_remove(&decoder->waiting, address);
    if (decoder->waiting.count == 0)
        decoder->waiters.count = 0;
}

uint32_t static_site(Decoder *decoder, uint64_t address)
{
    uint64_t *number = slot_in(decoder, &decoder->static_sites, address);
    if (*number)
        return (uint32_t)*number - 1;
    /* The client would follow a null pointer. */
    Site site = {0};
    if (address)
        decoder_ask(decoder, QUERY_SITE, address, 0);
    else
        site.function = site.file = unknown_name(decoder);
    *number = 1 + require_index(decoder, builder_add_site(decoder->builder, site));
    return (uint32_t)*number - 1;
}

void on_site(Decoder *decoder, const Event *event)
{
    if (!queue_length(&decoder->sites_asked))
        decode_broken(decoder, "a source location came that was not asked for");
    uint64_t address = decoder->sites_asked.items[decoder->sites_asked.head];
    uint64_t number = value_in(&decoder->static_sites, address);
    if (number) {
        Site *site = &decoded_trace(decoder)->sites.items[number - 1];
        site->line = wire_u32(event->fields + 24);
        site->color = wire_color(event->fields + 28);
        /* Until its name comes, it must not go by its function's. The other two may be null. */
        StringId unknown = unknown_name(decoder);
        site->name = wire_u64(event->fields) ? unknown : 0;
        site->function = wire_u64(event->fields + 8) ? 0 : unknown;
        site->file = wire_u64(event->fields + 16) ? 0 : unknown;
        want_text(decoder, wire_u64(event->fields), FOR_SITE_NAME, number - 1);
        want_text(decoder, wire_u64(event->fields + 8), FOR_SITE_FUNCTION, number - 1);
        want_text(decoder, wire_u64(event->fields + 16), FOR_SITE_FILE, number - 1);
    }
    queue_pop(&decoder->sites_asked);
}

/* A color and a line, the function and the file, each with a NUL, and then the name if any. */
static Site parse_dynamic_site(Decoder *decoder, const char *data, size_t size)
{
    const char *end = data + size, *function = data + 8;
    const char *function_end = size > 8 ? memchr(function, '\0', size - 8) : NULL;
    const char *file_end =
        function_end ? memchr(function_end + 1, '\0', (size_t)(end - function_end) - 1) : NULL;
    if (!file_end)
        decode_broken(decoder, "a source location lacks its function or file");
    size_t name_size = (size_t)(end - file_end) - 1;
    return (Site){
        .name = name_size ? store_name(decoder, file_end + 1, name_size) : 0,
        .function = store_name(decoder, function, (size_t)(function_end - function)),
        .file = store_name(decoder, function_end + 1, (size_t)(file_end - function_end) - 1),
        .line = wire_u32((const uint8_t *)data + 4),
        .color = wire_color((const uint8_t *)data),
        .is_dynamic = true,
    };
}

/* The salted 64-bit hash stands for the content, here and for call stacks. */
void on_staged_site(Decoder *decoder, const Event *event)
{
    uint64_t *number =
        slot_in(decoder, &decoder->dynamic_sites, hash_bytes(event->data, event->size));
    if (!*number) {
        Site site = parse_dynamic_site(decoder, event->data, event->size);
        *number = 1 + require_index(decoder, builder_add_site(decoder->builder, site));
    }
    decoder->staged_site = (int64_t)*number - 1;
}

uint32_t take_dynamic_site(Decoder *decoder)
{
    int64_t site = decoder->staged_site;
    if (site == ABSENT)
        decode_broken(decoder, "a zone lacks its source location");
    decoder->staged_site = ABSENT;
    return (uint32_t)site;
}

static uint32_t add_thread(Decoder *decoder, uint64_t tid)
{
    COVER(decoder, &decoder->threads, decoded_trace(decoder)->threads.count);
    return (uint32_t)require_index(decoder, builder_thread(decoder->builder, 0, tid));
}

uint32_t decoded_thread(Decoder *decoder, uint64_t tid)
{
    int64_t known = builder_find_thread(decoder->builder, 0, tid);
    if (known >= 0)
        return (uint32_t)known;
    decoder_ask(decoder, QUERY_THREAD_NAME, tid, 0);
    uint32_t thread = add_thread(decoder, tid);
    adopt_system_thread(decoder, thread);
    return thread;
}

uint32_t decoded_fiber(Decoder *decoder, uint64_t address)
{
    uint64_t *number = slot_in(decoder, &decoder->fibers, address);
    if (*number)
        return (uint32_t)*number - 1;
    if (address)
        decoder_ask(decoder, QUERY_FIBER_NAME, address, 0);
    uint32_t fiber = add_thread(decoder, FIBER_TID_BIT | (decoder->fibers.count - 1));
    decoded_trace(decoder)->threads.items[fiber].is_fiber = true;
    *number = 1 + (uint64_t)fiber;
    return fiber;
}

uint32_t running_thread(Decoder *decoder)
{
    uint32_t thread = decoded_thread(decoder, decoder->tid);
    uint32_t fiber = decoder->threads.items[thread].fiber;
    return fiber ? fiber - 1 : thread;
}

ZoneWriter *find_zone_writer(Decoder *decoder)
{
    decoder->zones = builder_zone_writer(decoder->builder, running_thread(decoder));
    require(decoder, decoder->zones != NULL);
    return decoder->zones;
}

static void name_thread(Decoder *decoder, int64_t index, const Event *event)
{
    if (index >= 0 && !decoded_trace(decoder)->threads.items[index].name)
        decoded_trace(decoder)->threads.items[index].name =
            store_name(decoder, event->data, event->size);
}

void on_thread_name(Decoder *decoder, const Event *event)
{
    name_thread(decoder, builder_find_thread(decoder->builder, 0, wire_u64(event->fields)), event);
}

void on_fiber_name(Decoder *decoder, const Event *event)
{
    name_thread(decoder, (int64_t)value_in(&decoder->fibers, wire_u64(event->fields)) - 1, event);
}

void on_group_hint(Decoder *decoder, const Event *event)
{
    uint32_t thread = decoded_thread(decoder, wire_u32(event->fields));
    decoded_trace(decoder)->threads.items[thread].group_hint = (int32_t)wire_u32(event->fields + 4);
}
