#include "tracy/decode/sources.h"

#include <sys/param.h>

/* A part of a name fills a query's key and extra. */
enum { PART_SIZE = sizeof(Query) - offsetof(Query, key), LONGEST_NAME = 1024 };

/* 0 if there is none, or if the next site's file has yet to come. */
static StringId next_file(const Sources *sources)
{
    const Trace *trace = decoded_trace(sources->core);
    if (sources->frames_seen < trace->frames.count)
        return trace->frames.items[sources->frames_seen].file;
    return sources->sites_seen < trace->sites.count ? trace->sites.items[sources->sites_seen].file
                                                    : 0;
}

static void pass_file(Sources *sources)
{
    if (sources->frames_seen < decoded_trace(sources->core)->frames.count)
        sources->frames_seen++;
    else
        sources->sites_seen++;
}

/* A client that does not know its executable's time asserts that it is never asked. */
bool sources_have_queries(const Sources *sources)
{
    return sources->is_wanted && sources->core->welcome_flags & WELCOME_CODE_TRANSFER &&
           decoded_process(sources->core)->executable_time && next_file(sources);
}

/* Clients put "[unknown]", "<kernel>" and the like where they know no file. */
static bool names_a_file(const char *name)
{
    return *name && *name != '[' && *name != '<' && strcmp(name, UNKNOWN_NAME) != 0 &&
           strlen(name) < LONGEST_NAME;
}

/* Returns how many queries it wrote, which is 0 if they do not fit. */
static size_t ask_for_file(const Sources *sources, const char *name, Query *out, size_t capacity)
{
    uint32_t protocol = sources->core->protocol;
    size_t size = strlen(name) + 1, count = 0;
    if (2 + howmany(size, PART_SIZE) > capacity)
        return 0;
    out[count++] = (Query){query_number(protocol, QUERY_DATA), size};
    for (size_t at = 0; at < size; at += PART_SIZE) {
        out[count] = (Query){query_number(protocol, QUERY_DATA_PART)};
        memcpy((char *)&out[count++] + offsetof(Query, key), name + at, MIN(size - at, PART_SIZE));
    }
    out[count++] = (Query){query_number(protocol, QUERY_SOURCE_CODE), sources->files_seen.count};
    return count;
}

size_t sources_take_queries(Sources *sources, Query *out, size_t capacity)
{
    size_t count = 0;
    for (; sources_have_queries(sources); pass_file(sources)) {
        StringId file = next_file(sources);
        const char *name = trace_name(decoded_trace(sources->core), file);
        uint64_t *is_asked = names_a_file(name) ? map_slot(sources->core->scratch,
                                                           &sources->files_seen, (uint64_t)file)
                                                : NULL;
        if (!is_asked || *is_asked)
            continue;
        size_t added = ask_for_file(sources, name, out + count, capacity - count);
        if (added == 0)
            break;
        count += added;
        *is_asked = true;
    }
    return count;
}

bool sources_note_sent(Sources *sources, Query query)
{
    Core *core = sources->core;
    Buffer *name = &sources->name_sent;
    if (query.number == query_number(core->protocol, QUERY_DATA)) {
        buffer_truncate(name, 0);
    } else if (query.number == query_number(core->protocol, QUERY_DATA_PART)) {
        buffer_add(name, (const char *)&query + offsetof(Query, key), PART_SIZE);
    } else if (query.number == query_number(core->protocol, QUERY_SOURCE_CODE) && !name->failed) {
        StringId file = builder_name(core->builder, buffer_text(name), strlen(buffer_text(name)));
        return file && map_put(core->scratch, &sources->asked, query.key, (uint64_t)file);
    }
    return !name->failed;
}

void on_source_code(Sources *sources, const Event *event)
{
    Core *core = sources->core;
    StringId file = (StringId)value_in(&sources->asked, key_of(event));
    if (!file)
        return;
    StringId content = builder_blob(core->builder, event->data, event->size, INT64_MAX);
    require(core, content != 0);
    STORE_ROW(core, decoded_table(core, TABLE_SOURCE_FILES), [SOURCE_FILE_NAME] = file,
              [SOURCE_FILE_CONTENT] = content);
    map_remove(&sources->asked, key_of(event));
}
