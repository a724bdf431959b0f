#include "base/map.h"

#include <sys/random.h>
#include <xxhash.h>

static uint64_t salt;

__attribute__((constructor)) static void choose_salt(void)
{
    if (getrandom(&salt, sizeof salt, GRND_NONBLOCK) != sizeof salt)
        salt = (uintptr_t)&salt;
}

uint64_t hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits_withSeed(data, size, salt);
}

static size_t home_of(const Map *map, uint64_t key)
{
    uint64_t mixed = (key ^ salt) * 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U;
    return (mixed ^ mixed >> 32) & (map->capacity - 1);
}

/* The key's entry, or the free one where it belongs. */
static MapEntry *probe(const Map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].key && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

uint64_t *map_find(const Map *map, uint64_t key)
{
    if (key == 0)
        return map->has_zero ? (uint64_t *)&map->zero.value : NULL;
    if (map->capacity == 0)
        return NULL;
    MapEntry *entry = probe(map, key);
    return entry->key ? &entry->value : NULL;
}

static bool grow(Budget *budget, Map *map)
{
    Map grown = *map;
    grown.capacity = map->capacity ? map->capacity * 2 : 16;
    grown.entries = mem_zeroed(budget, grown.capacity, sizeof(MapEntry));
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key)
            *probe(&grown, map->entries[i].key) = map->entries[i];
    mem_free(map->entries);
    *map = grown;
    return true;
}

uint64_t *map_slot(Budget *budget, Map *map, uint64_t key)
{
    uint64_t *value = map_find(map, key);
    if (value)
        return value;
    MapEntry *entry = &map->zero;
    if (key == 0) {
        map->has_zero = true;
    } else {
        if (map->count >= map->capacity / 4 * 3 && !grow(budget, map))
            return NULL;
        entry = probe(map, key);
    }
    *entry = (MapEntry){key, 0};
    map->count++;
    return &entry->value;
}

bool map_put(Budget *budget, Map *map, uint64_t key, uint64_t value)
{
    uint64_t *slot = map_slot(budget, map, key);
    if (slot)
        *slot = value;
    return slot != NULL;
}

bool map_remove(Map *map, uint64_t key)
{
    if (!map_find(map, key))
        return false;
    map->count--;
    if (key == 0) {
        map->has_zero = false;
        return true;
    }
    /* Later entries of the run move up into the hole, unless that puts them before their home. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].key = 0;
    return true;
}

const MapEntry *map_next(const Map *map, size_t *position)
{
    while (*position < map->capacity) {
        const MapEntry *entry = &map->entries[(*position)++];
        if (entry->key)
            return entry;
    }
    return (*position)++ == map->capacity && map->has_zero ? &map->zero : NULL;
}

void map_free(Map *map)
{
    mem_free(map->entries);
    *map = (Map){0};
}
