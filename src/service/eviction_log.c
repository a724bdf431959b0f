#include "service/eviction_log.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

static const struct {
    const char *name, *explanation;
} reasons[] = {
    [GONE_CAPACITY] = {"capacity", "it was the least recently used when the server reached "
                                   "TRACY_MCP_MAX_INSTANCES"},
    [GONE_MEMORY] = {"memory", "it was idle when the server reached TRACYD_MEMORY_LIMIT_MB"},
    [GONE_REPLACED] = {"replaced", "another instance took its alias"},
    [GONE_FILE_IDLE] = {"file_idle", "it was not used for TRACY_MCP_FILE_IDLE_TTL_S"},
    [GONE_DISCONNECTED_IDLE] = {"disconnected_idle",
                                "it had ended, and was not used for TRACY_MCP_DISCONNECTED_TTL_S"},
    [GONE_UNLOADED] = {"unloaded", "unload_capture was called"},
};

static size_t stored_size(const char *path)
{
    return offsetof(Eviction, copy.path) + strlen(path) + 1;
}

void eviction_write_log_line(const char *id, GoneReason reason, const Copy *copy)
{
    log_line("%s %s: %s; path=%s", reason == GONE_UNLOADED ? "unloaded" : "evicted", id,
             reasons[reason].explanation, copy->path[0] ? copy->path : "none");
}

void eviction_log_add(EvictionLog *evictions, const char *id, GoneReason reason, const Copy *copy)
{
    Eviction eviction = {++evictions->count, clock_wall(), reason, .copy = *copy};
    text_copy(eviction.id, sizeof eviction.id, id);

    void **slot = &evictions->latest[eviction.number % REMEMBERED_EVICTIONS];
    free(*slot);
    *slot = malloc(stored_size(copy->path));
    if (*slot)
        memcpy(*slot, &eviction, stored_size(copy->path));
}

static bool recall(const EvictionLog *evictions, uint64_t number, Eviction *eviction)
{
    const char *stored = evictions->latest[number % REMEMBERED_EVICTIONS];
    if (stored)
        memcpy(eviction, stored, stored_size(stored + offsetof(Eviction, copy.path)));
    return stored != NULL;
}

static uint64_t forgotten(const EvictionLog *evictions)
{
    return evictions->count > REMEMBERED_EVICTIONS ? evictions->count - REMEMBERED_EVICTIONS : 0;
}

bool eviction_log_after(const EvictionLog *evictions, uint64_t number, Eviction *eviction)
{
    if (number < forgotten(evictions))
        number = forgotten(evictions);
    while (number < evictions->count)
        if (recall(evictions, ++number, eviction))
            return true;
    return false;
}

bool eviction_log_find(const EvictionLog *evictions, const char *id, Eviction *eviction)
{
    for (uint64_t number = evictions->count; number > forgotten(evictions); number--)
        if (recall(evictions, number, eviction) && strcmp(eviction->id, id) == 0)
            return true;
    return false;
}

void eviction_log_free(EvictionLog *evictions)
{
    for (size_t i = 0; i < REMEMBERED_EVICTIONS; i++)
        free(evictions->latest[i]);
}

const char *gone_reason_name(GoneReason reason)
{
    return reasons[reason].name;
}

void explain_way_back(const char *id, const Copy *copy, Error *error)
{
    Copy found;
    if (copy_find(copy->path, copy->stamp, &found)) {
        error_append(error,
                     " To get it back, call load_capture with the alias \"%s\" and the path %s", id,
                     found.path);
        text_copy(error->path, sizeof error->path, found.path);
    } else if (!copy->path[0]) {
        error_append(error, " Nothing of it is on disk.");
    } else {
        error_append(error, " Its file, %s, %s.", copy->path,
                     path_stamp(copy->path) ? "may hold another capture by now"
                                            : "has since been removed");
    }
}

void eviction_explain(const Eviction *eviction, Error *error)
{
    TimeText when = format_wall(eviction->wall);
    if (eviction->reason == GONE_UNLOADED)
        error_set(error, ERROR_NOT_FOUND, "instance \"%s\" was unloaded at %s.", eviction->id,
                  when.text);
    else
        error_set(error, ERROR_EVICTED, "instance \"%s\" was evicted at %s: %s.", eviction->id,
                  when.text, reasons[eviction->reason].explanation);
    explain_way_back(eviction->id, &eviction->copy, error);
}
