/* The begins, ends and annotations of CPU zones, which are most of any stream. The rules of core.h
 * apply. */
#ifndef TRACY_DECODE_ZONES_H
#define TRACY_DECODE_ZONES_H

#include "tracy/decode/names.h"
#include "tracy/decode/stacks.h"
#include "tracy/decode/zone_ids.h"

enum { SITE_CACHE_SIZE = 1024 };

typedef struct {
    uint64_t address;
    uint32_t site;
} CachedSite;

typedef struct {
    Core *core;
    Names *names;
    Threads *threads;
    Stacks *stacks;
    ZoneIds ids;
    bool has_ids;      /* until one has come, the notes of open zones are not set */
    uint32_t next_id;  /* for the current thread's next event; 0 for none */
    Map suspended_ids; /* the same, by tid, for threads whose turn ended just before that event */

    /* For the hot loop, which has all that it reads in this one place. */
    uint8_t begin_number, end_number, id_number;
    double timer_mul;
    int64_t tick_limit;
    CachedSite site_cache[SITE_CACHE_SIZE];
} Zones;

/* Once the first four fields are set. */
void zones_prepare(Zones *zones, const Opcode opcodes[OPCODE_COUNT]);

/* Decodes the begin or end at `at`, and the ordinary ones that follow it before `stop`. Returns the
 * first event that it leaves to the caller. It can jump only while it is at the first. */
const uint8_t *decode_zones(Zones *zones, const Opcode *opcode, const uint8_t *at,
                            const uint8_t *stop);
bool zones_are_open(const Zones *zones);

void on_zone_id(Zones *zones, const Event *event);
void on_zone_annotation(Zones *zones, const Event *event);
/* For a thread context, before the thread changes. */
void switch_zone_id(Zones *zones, const Event *event);

#endif
