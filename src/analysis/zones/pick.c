#include "analysis/zones/pick.h"

#include "analysis/name_match.h"
#include "analysis/zones/scan.h"
#include "analysis/zones/short_name.h"

static MatchKind offer(NameMatch *match, const char *name)
{
    MatchKind kind = name_offer(match, name);
    const char *typed = match->near.wanted;
    bool is_folded = kind == MATCH_PART && name_folded_size(name) == strlen(typed) &&
                     strncmp(name, typed, strlen(typed)) == 0;
    NamePattern pattern;
    bool fits_pattern = name && strchr(typed, '#') && name_pattern(name, &pattern) &&
                        strcmp(pattern.text, typed) == 0;
    if (is_folded || fits_pattern ||
        (name && strstr(typed, "...") && strcmp(kernel_short_name(name).text, typed) == 0))
        kind = match->best = MATCH_EXACT;
    return kind;
}

static bool mark_sites(void *used, const Track *track, Span span)
{
    int64_t sites[CHUNK_ROWS];
    track_read(track, span, ZONE_SITE, sites);
    for (size_t i = 0; i < span.count; i++)
        ((bool *)used)[sites[i]] = true;
    return true;
}

static bool find_used_sites(const Scope *scope, TableKind kind, bool *used)
{
    if (kind == TABLE_GPU_ZONES)
        return zone_scan(scope, kind, mark_sites, used, 0, 1);
    const ZoneStats *all = trace_stats(scope->trace);
    if (!all)
        return scope_out_of_memory(scope);
    for (size_t i = 0; i < scope->trace->sites.count; i++) {
        const SiteStats *stats = &all->sites.items[i];
        used[i] = stats->count || stats->open_count;
    }
    return true;
}

bool zone_pick_open(const Scope *scope, TableKind kind, const char *typed, ZonePick *pick)
{
    Scope all = *scope;
    all.filter = NO_FILTER;
    size_t sites = scope->trace->sites.count, names = 0;
    *pick = (ZonePick){mem_zeroed(scope->budget, sites + 1, sizeof(bool))};
    if (kind == TABLE_ZONES && !run_time_strings(&all, EXTRA_NAME, &pick->strings, &names))
        return false;
    uint8_t *site_kinds = mem_zeroed(scope->budget, sites + 1, sizeof *site_kinds);
    uint32_t *name_kinds = mem_zeroed(scope->budget, names, sizeof *name_kinds);
    if (!pick->sites || !site_kinds || !name_kinds)
        return scope_out_of_memory(scope);
    if (!find_used_sites(&all, kind, pick->sites))
        return false;

    NameMatch match = {.near.wanted = typed};
    for (size_t i = 0; i <= sites; i++)
        if (pick->sites[i])
            site_kinds[i] = (uint8_t)offer(
                &match, i < sites ? trace_site_name(scope->trace, (int64_t)i) : UNKNOWN_NAME);
    StringSetWalk walk = {&pick->strings};
    for (size_t i = 0; i < names; i++) {
        if (i % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        name_kinds[i] = offer(&match, trace_string(scope->trace, string_set_next(&walk)));
    }
    if (!name_was_found(&match, kind == TABLE_ZONES ? "zone" : "GPU zone", scope->error))
        return false;

    for (size_t i = 0; i <= sites; i++)
        pick->sites[i] = site_kinds[i] == match.best;
    for (size_t i = 0; i < names; i++)
        if ((name_kinds[i] = name_kinds[i] == match.best))
            pick->names = name_kinds;
    mem_free(site_kinds);
    return true;
}

void zone_pick_read(const ZonePick *pick, const Track *track, Span span, int64_t *out)
{
    track_read(track, span, ZONE_SITE, out);
    for (size_t i = 0; i < span.count; i++)
        out[i] = pick->sites[out[i]];
    if (pick->names)
        run_time_strings_apply(&pick->strings, EXTRA_NAME, pick->names, track, span, out);
}

bool zone_pick_has(const ZonePick *pick, const Track *track, uint64_t row)
{
    int64_t is_meant[CHUNK_ROWS];
    zone_pick_read(pick, track, (Span){row, 1}, is_meant);
    return is_meant[0];
}
