#include "analysis/zones/labels.h"

#define FIELD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_."

/* Where a list of fields that ends the name begins, else `size`. Asking for `key=` at its start
 * spares the braces in names like `{lambda()#1}`. */
static size_t start_of_fields(const char *name, size_t size, char opener, char closer)
{
    if (size == 0 || name[size - 1] != closer)
        return size;
    for (const char *at = name; (at = strchr(at + 1, opener));) {
        size_t key = strspn(at + 1, FIELD_CHARACTERS);
        if (key && at[1 + key] == '=')
            return (size_t)(at - name);
    }
    return size;
}

size_t name_folded_size(const char *name)
{
    size_t whole = strlen(name), size = start_of_fields(name, whole, '{', '}');
    if (size == whole)
        size = start_of_fields(name, whole, '#', '#');
    size_t digits = size;
    while (digits && name[digits - 1] >= '0' && name[digits - 1] <= '9')
        digits--;
    if (digits < size && digits > 1 && name[digits - 1] == '#')
        size = digits - 1;
    while (size < whole && size > 1 && name[size - 1] == ' ')
        size--;
    return size;
}

bool name_pattern(const char *name, NamePattern *pattern)
{
    size_t size = 0;
    bool has_number = false;
    for (const char *at = name; *at; size++) {
        size_t digits = strspn(at, "0123456789");
        if (size + 1 == sizeof pattern->text)
            return false;
        pattern->text[size] = *(digits ? "#" : at);
        at += digits ? digits : 1;
        has_number |= digits > 0;
    }
    pattern->text[size] = '\0';
    return has_number && !name[name_folded_size(name)];
}

/* Interning */

typedef struct {
    const char *text; /* may be NULL */
    size_t size;
    bool is_temporary;
} Part;

typedef struct {
    Part name, function, file;
    uint32_t line;
} Wanted;

static Part whole(const char *text)
{
    return (Part){text, text ? strlen(text) : 0};
}

static Part folded(const char *text)
{
    return (Part){text, text ? name_folded_size(text) : 0};
}

static bool is_part(const char *text, Part part)
{
    if (!text || !part.text)
        return text == part.text;
    return strncmp(text, part.text, part.size) == 0 && text[part.size] == '\0';
}

static bool is_wanted(const ZoneLabel *label, const Wanted *wanted)
{
    return label->line == wanted->line && is_part(label->name, wanted->name) &&
           is_part(label->function, wanted->function) && is_part(label->file, wanted->file);
}

static uint64_t hash_part(Part part)
{
    return part.text ? hash_bytes(part.text, part.size) : 0;
}

/* A part that is less than its string needs a copy, to end in a NUL. */
static bool keep_part(Budget *budget, Part part, const char **kept)
{
    *kept = part.text;
    if (!part.text || (!part.text[part.size] && !part.is_temporary))
        return true;
    char *copy = mem_copy(budget, part.text, part.size + 1);
    if (copy)
        copy[part.size] = '\0';
    *kept = copy;
    return copy != NULL;
}

/* Returns NO_LABEL when out of memory. */
static uint32_t intern(Budget *budget, ZoneLabels *labels, const Wanted *wanted, int64_t site)
{
    uint64_t parts[] = {hash_part(wanted->name), hash_part(wanted->function),
                        hash_part(wanted->file), wanted->line};
    uint64_t hash = hash_bytes(parts, sizeof parts), *slot;
    do /* A collision moves on to the next hash. */
        slot = map_slot(budget, &labels->by_hash, hash++);
    while (slot && *slot && !is_wanted(&labels->items[*slot], wanted));
    if (!slot || *slot)
        return slot ? (uint32_t)*slot : NO_LABEL;
    ZoneLabel label = {.file = wanted->file.text, .line = wanted->line, .site = site};
    if (labels->count == UINT32_MAX || !keep_part(budget, wanted->name, &label.name) ||
        !keep_part(budget, wanted->function, &label.function) || !vec_push(budget, labels, label))
        return NO_LABEL;
    *slot = labels->count - 1;
    return (uint32_t)*slot;
}

static Wanted label_of_site(const Trace *trace, size_t index, LabelKind kind)
{
    if (index == trace->sites.count)
        return (Wanted){whole(UNKNOWN_NAME)};
    const Site *site = &trace->sites.items[index];
    const char *name = trace_site_name(trace, (int64_t)index);
    if (kind == LABEL_NAME)
        return (Wanted){folded(name)};
    const char *function = trace_string(trace, site->function);
    if (kind == LABEL_FUNCTION)
        return (Wanted){folded(name), folded(function)};
    return (Wanted){whole(name), whole(function), whole(trace_string(trace, site->file)),
                    site->line};
}

/* Run-time names and texts */

bool trace_has_run_time_names(const Trace *trace)
{
    for (size_t process = 0; process < trace->processes.count; process++) {
        Scan scan = table_scan(trace_process_table(trace, process, TABLE_EXTRAS), ALL_TIME);
        for (Span span; scan_next(&scan, &span);) {
            Bounds bounds = table_bounds(scan.table, span.first, EXTRA_NAME);
            if (bounds.min <= bounds.max)
                return true;
        }
    }
    return false;
}

bool run_time_strings(const Scope *scope, int column, StringSet *strings, size_t *count)
{
    const Trace *trace = scope->trace;
    bool has_any = false;
    int64_t ids[CHUNK_ROWS];
    for (size_t process = 0; process < trace->processes.count; process++) {
        if (!filter_has_process(&scope->filter, process))
            continue;
        Scan scan = table_scan(trace_process_table(trace, process, TABLE_EXTRAS), ALL_TIME);
        for (Span span; scan_next(&scan, &span);) {
            Bounds bounds = table_bounds(scan.table, span.first, column);
            if (bounds.min > bounds.max)
                continue;
            if (!has_any && !string_set_init(scope->budget, strings, &trace->strings))
                return scope_out_of_memory(scope);
            has_any = true;
            if (!progress_check(scope->progress, scope->error))
                return false;
            table_read(scan.table, span, column, ids);
            for (size_t i = 0; i < span.count; i++)
                string_set_add(strings, ids[i]);
        }
    }
    *count = has_any ? string_set_seal(strings) : 0;
    return *count < NO_RANK ||
           fail(scope->error, ERROR_TOO_LARGE, "there are too many distinct names or texts");
}

void run_time_strings_apply(const StringSet *strings, int column, const uint32_t *by_rank,
                            const Track *track, Span span, int64_t *values)
{
    if (track->is_gpu)
        return;
    Bounds bounds = table_bounds(track->zones, span.first, ZONE_EXTRA);
    if (bounds.min > bounds.max)
        return;
    int64_t extras[CHUNK_ROWS], ids[CHUNK_ROWS];
    table_read(track->zones, span, ZONE_EXTRA, extras);
    zone_extras_read(track->trace, track->index, extras, span.count, column, ids);
    for (size_t i = 0; i < span.count; i++) {
        uint32_t rank = string_set_rank(strings, ids[i]);
        if (rank != NO_RANK && by_rank[rank])
            values[i] = by_rank[rank];
    }
}

/* Counts the run-time names of each pattern, by its hash. */
static bool count_patterns(const Scope *scope, const StringSet *strings, size_t count, Map *counts)
{
    StringSetWalk walk = {strings};
    for (size_t rank = 0; count >= FEWEST_NUMBERED_NAMES && rank < count; rank++) {
        if (rank % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        const char *name = trace_string(scope->trace, string_set_next(&walk));
        NamePattern pattern;
        if (!name || !name_pattern(name, &pattern))
            continue;
        uint64_t *slot = map_slot(scope->budget, counts, hash_part(whole(pattern.text)));
        if (!slot)
            return scope_out_of_memory(scope);
        ++*slot;
    }
    return true;
}

/* Returns NO_LABEL when out of memory. */
static uint32_t label_of_name(Budget *budget, ZoneLabels *labels, const Map *counts,
                              const char *name)
{
    NamePattern pattern;
    const uint64_t *count = counts->count && name_pattern(name, &pattern)
                                ? map_find(counts, hash_part(whole(pattern.text)))
                                : NULL;
    if (!count || *count < FEWEST_NUMBERED_NAMES)
        return intern(budget, labels, &(Wanted){folded(name)}, ABSENT);
    return intern(budget, labels, &(Wanted){{pattern.text, strlen(pattern.text), true}}, ABSENT);
}

static bool label_strings(const Scope *scope, LabelKind kind, ZoneLabels *labels,
                          Labeller *labeller)
{
    size_t count;
    labeller->extra_column = kind == LABEL_NAME ? EXTRA_NAME : EXTRA_TEXT;
    if (!run_time_strings(scope, labeller->extra_column, &labeller->strings, &count))
        return false;
    if (count && !(labeller->of_string = mem_zeroed(scope->budget, count, sizeof(uint32_t))))
        return scope_out_of_memory(scope);
    Map patterns = {0};
    if (kind == LABEL_NAME && !count_patterns(scope, &labeller->strings, count, &patterns))
        return false;
    StringSetWalk walk = {&labeller->strings};
    for (size_t rank = 0; rank < count; rank++) {
        if (rank % CHUNK_ROWS == 0 && !progress_check(scope->progress, scope->error))
            return false;
        const char *text = trace_string(scope->trace, string_set_next(&walk));
        if (!text || !*text)
            continue;
        labeller->of_string[rank] =
            kind == LABEL_NAME ? label_of_name(scope->budget, labels, &patterns, text)
                               : intern(scope->budget, labels, &(Wanted){whole(text)}, ABSENT);
        if (!labeller->of_string[rank])
            return scope_out_of_memory(scope);
    }
    map_free(&patterns);
    return true;
}

bool labeller_open(const Scope *scope, LabelKind kind, ZoneLabels *labels, Labeller *labeller)
{
    size_t sites = scope->trace->sites.count;
    *labeller = (Labeller){mem_zeroed(scope->budget, sites + 1, sizeof(uint32_t))};
    if (!labeller->of_site ||
        (labels->count == 0 && !vec_push(scope->budget, labels, (ZoneLabel){.site = ABSENT})))
        return scope_out_of_memory(scope);
    for (size_t i = 0; kind != LABEL_TEXT && i <= sites; i++) {
        Wanted wanted = label_of_site(scope->trace, i, kind);
        labeller->of_site[i] =
            intern(scope->budget, labels, &wanted, i < sites ? (int64_t)i : ABSENT);
        if (labeller->of_site[i] == NO_LABEL)
            return scope_out_of_memory(scope);
    }
    return (kind != LABEL_NAME && kind != LABEL_TEXT) ||
           label_strings(scope, kind, labels, labeller);
}

void labeller_read(const Labeller *labeller, const Track *track, Span span, int64_t *out)
{
    track_read(track, span, ZONE_SITE, out);
    const uint32_t *of_site = labeller->of_site;
    for (size_t i = 0; i < span.count; i++)
        out[i] = of_site[out[i]];
    if (labeller->of_string)
        run_time_strings_apply(&labeller->strings, labeller->extra_column, labeller->of_string,
                               track, span, out);
}

uint32_t labeller_get(const Labeller *labeller, const Track *track, uint64_t row)
{
    if (labeller->of_string) {
        ZoneExtra extra = track_extra(track, row);
        uint32_t rank = string_set_rank(
            &labeller->strings, labeller->extra_column == EXTRA_NAME ? extra.name : extra.text);
        if (rank != NO_RANK && labeller->of_string[rank])
            return labeller->of_string[rank];
    }
    return labeller->of_site[track_get(track, row, ZONE_SITE)];
}
