#include "analysis/name_match.h"

/* Edit distances are slow, and there may be millions of run-time names. */
enum { MOST_NEAR_CANDIDATES = 100000 };

MatchKind name_compare(const char *typed, const char *name)
{
    if (!name)
        return MATCH_NONE;
    if (strcmp(name, typed) == 0)
        return MATCH_EXACT;
    return strcasestr(name, typed) ? MATCH_PART : MATCH_NONE;
}

MatchKind name_offer(NameMatch *match, const char *name)
{
    MatchKind kind = name_compare(match->near.wanted, name);
    if (kind > match->best)
        match->best = kind;
    if (match->best == MATCH_NONE && match->offered++ < MOST_NEAR_CANDIDATES)
        near_consider(&match->near, name);
    return kind;
}

bool name_was_found(const NameMatch *match, const char *what, Error *error)
{
    if (match->best != MATCH_NONE)
        return true;
    const char *typed = match->near.wanted;
    error_set(error, ERROR_NOT_FOUND, "no %s has a name that is or contains \"%.*s\".", what,
              (int)utf8_prefix(typed, strlen(typed), 200), typed);
    if (match->near.count == 0)
        error_append(error, " This capture has none at all; overview tells what it holds.");
    near_suggest(&match->near, error);
    return false;
}

static void mark_gpu_sites(const Trace *trace, bool *used)
{
    int64_t sites[CHUNK_ROWS];
    for (size_t i = 0; i < trace->gpu_tracks.count; i++) {
        const Table *zones = trace_table(trace, trace->gpu_tracks.items[i].zones);
        Span span;
        for (Scan scan = table_scan(zones, ALL_TIME); scan_next(&scan, &span);) {
            table_read(zones, span, GPU_SITE, sites);
            for (size_t j = 0; j < span.count; j++)
                if (sites[j] != ABSENT)
                    used[sites[j]] = true;
        }
    }
}

bool name_offer_sites(const Scope *scope, TableKind kind, NameMatch *match)
{
    const Trace *trace = scope->trace;
    bool *used = mem_zeroed(scope->budget, trace->sites.count, sizeof *used);
    if (!used)
        return scope_out_of_memory(scope);
    if (kind == TABLE_GPU_ZONES)
        mark_gpu_sites(trace, used);
    for (size_t i = 0; i < trace->sites.count; i++) {
        const SiteStats *stats = &trace->stats.sites.items[i];
        if (kind == TABLE_GPU_ZONES ? used[i] : stats->count || stats->open_count)
            name_offer(match, trace_site_name(trace, (int64_t)i));
    }
    mem_free(used);
    return true;
}

bool *name_site_mask(const Scope *scope, const NameMatch *match)
{
    const Trace *trace = scope->trace;
    bool *mask = mem_zeroed(scope->budget, trace->sites.count, sizeof *mask);
    for (size_t i = 0; mask && i < trace->sites.count; i++)
        mask[i] =
            name_compare(match->near.wanted, trace_site_name(trace, (int64_t)i)) == match->best;
    return mask;
}
