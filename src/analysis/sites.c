#include "analysis/sites.h"

#include "base/map.h"

typedef struct {
    const char *texts[3]; /* name, function and file; empty where they do not count */
    uint32_t line;
} SiteKey;

static SiteKey key_of(const Trace *trace, size_t index, SiteLikeness likeness)
{
    const Site *site = &trace->sites.items[index];
    return (SiteKey){
        {trace_site_name(trace, (int64_t)index),
         likeness == SAME_NAME ? "" : trace_name(trace, site->function),
         likeness == SAME_LOCATION ? trace_name(trace, site->file) : ""},
        likeness == SAME_LOCATION ? site->line : 0,
    };
}

static uint64_t hash_key(const SiteKey *key)
{
    uint64_t parts[COUNT_OF(key->texts) + 1] = {key->line};
    for (size_t i = 0; i < COUNT_OF(key->texts); i++)
        parts[i + 1] = hash_bytes(key->texts[i], strlen(key->texts[i]));
    return hash_bytes(parts, sizeof parts);
}

static bool keys_equal(SiteKey a, SiteKey b)
{
    for (size_t i = 0; i < COUNT_OF(a.texts); i++)
        if (strcmp(a.texts[i], b.texts[i]) != 0)
            return false;
    return a.line == b.line;
}

uint32_t *sites_canonical(const Trace *trace, SiteLikeness likeness, Budget *budget)
{
    size_t count = trace->sites.count;
    uint32_t *canonical = mem_zeroed(budget, count, sizeof *canonical);
    Map seen = {0}; /* hash to 1 + site; a collision moves on to the next hash */
    for (size_t i = 0; canonical && i < count; i++) {
        SiteKey key = key_of(trace, i, likeness);
        uint64_t hash = hash_key(&key), *slot;
        do
            slot = map_slot(budget, &seen, hash++);
        while (slot && *slot && !keys_equal(key, key_of(trace, *slot - 1, likeness)));
        if (slot) {
            *slot = *slot ? *slot : i + 1;
            canonical[i] = (uint32_t)(*slot - 1);
        } else {
            mem_free(canonical);
            canonical = NULL;
        }
    }
    map_free(&seen);
    return canonical;
}
