/* Ends the right zone when zones end out of order, or on another thread, as those of async code do.
 *
 * Tracy's C API, which other languages use too, sends a zone's id ahead of each event about it. An
 * open zone holds its id as its `note`. C++ zones have the id 0, and end in order among themselves.
 * Nothing here runs for a zone that is innermost when it ends. The rules of core.h apply. */
#ifndef TRACY_DECODE_ZONE_IDS_H
#define TRACY_DECODE_ZONE_IDS_H

#include "store/zone_writer.h"
#include "tracy/decode/core.h"

/* With this many ended zones around a thread's running ones, those are detached. Zones that keep
 * overlapping would otherwise nest ever deeper. */
enum { MOST_ENDED_ZONES = 16 };

typedef struct {
    Core *core;
    Map detached; /* an id to the address of a Stray */

    /* Ends that arrived before their begin, whose thread's events were behind. */
    Map early_ends;
    uint32_t newest_early_id; /* 0 if there is none */

    /* Where the open zones are. It is brought up to date only when an id is looked for. */
    Map places; /* an id to a thread and a depth, which it may have left since */
    size_t most_places;
    VEC(uint32_t) changed_threads;
    VEC(bool) has_changed; /* for each thread */
    uint32_t thread;       /* the one whose zones are arriving */
} ZoneIds;

/* Zones go to that thread from now on. */
void zone_ids_enter_thread(ZoneIds *ids, uint32_t thread);

/* Whether the thread's next begin must come after zone_ids_before_begin. */
static inline bool zone_ids_must_detach(const ZoneWriter *writer)
{
    return writer->ended_count >= MOST_ENDED_ZONES;
}

/* For a thread that has ended zones among its open ones. */
void zone_ids_before_begin(ZoneIds *ids, ZoneWriter *writer, int64_t ts);
/* For a zone that has just begun, whose id is at most `newest_early_id`. */
void zone_ids_after_begin(ZoneIds *ids, ZoneWriter *writer, uint32_t id);
/* `writer` is the current thread's. */
void zone_ids_end(ZoneIds *ids, ZoneWriter *writer, uint32_t id, int64_t ts);

typedef struct {
    ZoneWriter *writer;
    size_t depth; /* SIZE_MAX if the zone is not open */
} ZonePlace;

ZonePlace zone_ids_find(ZoneIds *ids, ZoneWriter *writer, uint32_t id);

#endif
