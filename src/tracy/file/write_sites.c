/* Fitting the sites into 16-bit numbers, and their section. */
#include "tracy/file/write.h"

enum { MOST_STATIC = INT16_MAX - 1, MOST_DYNAMIC = INT16_MAX, ROOM = MOST_STATIC + MOST_DYNAMIC };

typedef struct {
    FileSite site;
    bool is_dynamic;
    uint64_t uses;
    int16_t number;
} Candidate;

typedef VEC(Candidate) Candidates;

/* Gives each site's candidate. Sites that read the same stay apart if they can, as Tracy tells
 * recursion by site; but the members of a group share theirs, so that statistics add up. */
static uint32_t *list_candidates(Writer *writer, Candidates *candidates)
{
    const Trace *trace = writer->trace;
    bool merges = writer->is_group || trace->sites.count > ROOM;
    uint32_t *places = writer_zeroed(writer, trace->sites.count, sizeof *places);
    Map known = {0};
    for (size_t i = 0; i < trace->sites.count; i++) {
        const Site *site = &trace->sites.items[i];
        Candidate candidate = {.site = {.line = site->line, .color = site->color},
                               .is_dynamic = site->is_dynamic};
        candidate.site.name = file_ref(writer, stored_text(writer, site->name));
        candidate.site.function = file_ref(writer, stored_text(writer, site->function));
        candidate.site.file = file_ref(writer, stored_text(writer, site->file));
        uint64_t key = merges ? hash_bytes(&candidate.site, sizeof candidate.site) : i;
        uint64_t *number = map_slot(writer->scratch, &known, key);
        need(writer, number && vec_reserve(writer->scratch, candidates, 1));
        if (!*number) {
            candidates->items[candidates->count++] = candidate;
            *number = candidates->count;
        }
        places[i] = (uint32_t)*number - 1;
        candidates->items[places[i]].uses += writer->cpu.site_uses[i] + writer->gpu.site_uses[i];
    }
    map_free(&known);
    /* A lock or GPU zone has no name of its own to fall back on. */
    for (size_t i = 0; i < trace->sites.count; i++)
        if (writer->gpu.site_uses[i])
            candidates->items[places[i]].uses = INT64_MAX;
    for (size_t i = 0; i < trace->locks.count && candidates->items; i++)
        if (trace->locks.items[i].site != ABSENT)
            candidates->items[places[trace->locks.items[i].site]].uses = INT64_MAX;
    return places;
}

static int16_t add_site(Writer *writer, FileSite site, bool is_dynamic)
{
    if (is_dynamic) {
        need(writer, vec_push(writer->scratch, &writer->dynamic_sites, site));
        return (int16_t)(0 - writer->dynamic_sites.count);
    }
    need(writer, vec_push(writer->scratch, &writer->static_sites, site));
    return (int16_t)writer->static_sites.count;
}

static void fold_least_used(Writer *writer, Candidates *candidates)
{
    Entries ranked = {0};
    for (size_t i = 0; i < candidates->count; i++)
        add_entry(writer, &ranked, (Entry){.order = -(int64_t)candidates->items[i].uses, .row = i});
    sort_entries(writer, &ranked);
    FileSite shared = {.name = file_ref(writer, plain_text("(other sites)"))};
    writer->shared_site = add_site(writer, shared, false);
    for (size_t i = ROOM - 1; i < ranked.count; i++) {
        Candidate *candidate = &candidates->items[ranked.items[i].row];
        candidate->number = writer->shared_site;
        count_change(writer, CHANGE_SITES_FOLDED, candidate->uses > 0);
    }
    vec_free(&ranked);
}

void plan_sites(Writer *writer)
{
    Candidates candidates = {0};
    uint32_t *places = list_candidates(writer, &candidates);
    if (candidates.count > ROOM)
        fold_least_used(writer, &candidates);
    for (size_t i = 0; i < candidates.count; i++) {
        Candidate *candidate = &candidates.items[i];
        if (candidate->number)
            continue;
        bool is_full = candidate->is_dynamic ? writer->dynamic_sites.count == MOST_DYNAMIC
                                             : writer->static_sites.count == MOST_STATIC;
        count_change(writer, CHANGE_SITES_MOVED, is_full);
        candidate->number = add_site(writer, candidate->site, candidate->is_dynamic != is_full);
    }
    size_t count = writer->trace->sites.count;
    writer->site_numbers = writer_zeroed(writer, count, sizeof *writer->site_numbers);
    for (size_t i = 0; i < count && candidates.items; i++)
        writer->site_numbers[i] = candidates.items[places[i]].number;
    mem_free(places);
    vec_free(&candidates);
}

/* Tracy needs a row for every site that a zone uses. */
static void put_site_uses(Writer *writer, const Forest *forest)
{
    int lowest = -(int)writer->dynamic_sites.count, highest = (int)writer->static_sites.count;
    uint64_t *uses = writer_zeroed(writer, (size_t)(highest - lowest) + 1, sizeof *uses);
    for (size_t i = 0; i < writer->trace->sites.count; i++)
        uses[writer->site_numbers[i] - lowest] += forest->site_uses[i];
    size_t rows = put_count(writer);
    for (int number = lowest; number <= highest; number++) {
        if (!uses[number - lowest])
            continue;
        add_to_count(writer, rows, 1);
        PUT(writer, int16_t, (int16_t)number);
        PUT(writer, uint64_t, uses[number - lowest]);
    }
    mem_free(uses);
}

/* A static site's number serves as its key. Site 0, for locks without one, is empty. */
void write_sites(Writer *writer)
{
    size_t count = writer->static_sites.count;
    PUT(writer, uint64_t, 1 + count);
    for (size_t number = 0; number <= count; number++) {
        PUT(writer, uint64_t, number);
        put(writer, number ? &writer->static_sites.items[number - 1] : &(FileSite){0},
            sizeof(FileSite));
    }
    PUT(writer, uint64_t, 1 + count);
    for (size_t number = 0; number <= count; number++)
        PUT(writer, uint64_t, number);
    PUT(writer, uint64_t, writer->dynamic_sites.count);
    for (size_t i = 0; i < writer->dynamic_sites.count; i++)
        put(writer, &writer->dynamic_sites.items[i], sizeof(FileSite));
    put_site_uses(writer, &writer->cpu);
    put_site_uses(writer, &writer->gpu);
}
