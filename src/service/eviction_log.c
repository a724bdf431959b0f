#include "service/eviction_log.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#include <unistd.h>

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
    return offsetof(Departure, path) + strlen(path) + 1;
}

void departures_add(Departures *departures, const char *id, GoneReason reason, const char *path)
{
    log_line("%s %s: %s; path=%s", reason == GONE_UNLOADED ? "unloaded" : "evicted", id,
             reasons[reason].explanation, *path ? path : "none");
    Departure departure = {++departures->count, clock_wall(), reason};
    text_copy(departure.id, sizeof departure.id, id);
    text_copy(departure.path, sizeof departure.path, path);

    void **slot = &departures->latest[departure.number % REMEMBERED_DEPARTURES];
    free(*slot);
    *slot = malloc(stored_size(departure.path));
    if (*slot)
        memcpy(*slot, &departure, stored_size(departure.path));
}

static bool recall(const Departures *departures, uint64_t number, Departure *departure)
{
    const char *stored = departures->latest[number % REMEMBERED_DEPARTURES];
    if (stored)
        memcpy(departure, stored, stored_size(stored + offsetof(Departure, path)));
    return stored != NULL;
}

static uint64_t forgotten(const Departures *departures)
{
    return departures->count > REMEMBERED_DEPARTURES ? departures->count - REMEMBERED_DEPARTURES
                                                     : 0;
}

bool departures_after(const Departures *departures, uint64_t number, Departure *departure)
{
    if (number < forgotten(departures))
        number = forgotten(departures);
    while (number < departures->count)
        if (recall(departures, ++number, departure))
            return true;
    return false;
}

bool departures_find(const Departures *departures, const char *id, Departure *departure)
{
    for (uint64_t number = departures->count; number > forgotten(departures); number--)
        if (recall(departures, number, departure) && strcmp(departure->id, id) == 0)
            return true;
    return false;
}

void departures_free(Departures *departures)
{
    for (size_t i = 0; i < REMEMBERED_DEPARTURES; i++)
        free(departures->latest[i]);
}

const char *gone_reason_name(GoneReason reason)
{
    return reasons[reason].name;
}

void explain_way_back(const char *id, const char *path, Error *error)
{
    if (!*path) {
        error_append(error, " Nothing of it is on disk.");
    } else if (access(path, F_OK) != 0) {
        error_append(error, " Its file, %s, has since been removed.", path);
    } else {
        error_append(error,
                     " To get it back, call load_capture with the alias \"%s\" and the path %s", id,
                     path);
        text_copy(error->path, sizeof error->path, path);
    }
}

void departure_explain(const Departure *departure, Error *error)
{
    TimeText when = format_wall(departure->wall);
    if (departure->reason == GONE_UNLOADED)
        error_set(error, ERROR_NOT_FOUND, "instance \"%s\" was unloaded at %s.", departure->id,
                  when.text);
    else
        error_set(error, ERROR_EVICTED, "instance \"%s\" was evicted at %s: %s.", departure->id,
                  when.text, reasons[departure->reason].explanation);
    explain_way_back(departure->id, departure->path, error);
}
