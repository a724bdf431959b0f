/* A hash map from any 64-bit key to a 64-bit value, in a budget. A zeroed one is empty. Hashes are
 * salted for each process, so input cannot be made to collide, and the order of iteration varies.
 * No locking. */
#ifndef BASE_MAP_H
#define BASE_MAP_H

#include "base/budget.h"

typedef struct {
    uint64_t key, value;
} MapEntry;

typedef struct {
    MapEntry *entries; /* key 0 marks a free slot, so that key's own entry is kept apart */
    size_t count, capacity;
    MapEntry zero;
    bool has_zero;
} Map;

/* The pointers returned here last until the map next changes. */
uint64_t *map_find(const Map *map, uint64_t key);
/* Finds the value, adding it as 0 if need be. NULL when out of memory. */
uint64_t *map_slot(Budget *budget, Map *map, uint64_t key);
bool map_put(Budget *budget, Map *map, uint64_t key, uint64_t value);
bool map_remove(Map *map, uint64_t key);
/* Iterates, from a `position` of 0, until NULL. */
const MapEntry *map_next(const Map *map, size_t *position);
void map_free(Map *map);

/* A salted hash, for keying a map by content. */
uint64_t hash_bytes(const void *data, size_t size);

#endif
