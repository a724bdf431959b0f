#include "analysis/zones/keys.h"

#include "base/hot.h"
#include "base/text.h"

#include <strings.h>
#include <sys/param.h>

enum { MOST_DEFAULT_BUCKETS = 50 };

static const char *const key_names[ZONE_KEY_COUNT] = {
    "site", "name", "text", "thread", "process", "parent", "frame", "time", "parent_site"};

bool grouping_has(const Grouping *grouping, ZoneKey key)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->keys[i] == key)
            return true;
    return false;
}

void grouping_add(Grouping *grouping, ZoneKey key)
{
    if (!grouping_has(grouping, key))
        grouping->keys[grouping->count++] = key;
}

bool grouping_parse(Grouping *grouping, const char *list, Error *error)
{
    for (size_t size; *(list += strspn(list, ", ")); list += size) {
        size = strcspn(list, ", ");
        ZoneKey key = 0;
        while (key < ZONE_KEY_COUNT &&
               (strncasecmp(list, key_names[key], size) != 0 || key_names[key][size]))
            key++;
        if (key == ZONE_KEY_COUNT) {
            error_set(error, ERROR_INVALID_ARGUMENT,
                      "zones cannot be grouped by \"%.*s\". The keys are",
                      (int)utf8_prefix(list, size, 100), list);
            for (key = 0; key < ZONE_KEY_COUNT; key++)
                error_append(error, "%s %s", key ? "," : "", key_names[key]);
            return false;
        }
        grouping_add(grouping, key);
    }
    return true;
}

static bool is_label(ZoneKey key)
{
    return key <= BY_TEXT || key == BY_PARENT || key == BY_PARENT_SITE;
}

static LabelKind label_kind(ZoneKey key)
{
    return key == BY_TEXT                       ? LABEL_TEXT
           : key == BY_NAME || key == BY_PARENT ? LABEL_NAME
                                                : LABEL_SITE;
}

/* Opening */

static int64_t bucket_at(int64_t ts, int64_t bucket_ns)
{
    return ts / bucket_ns - (ts % bucket_ns < 0);
}

/* The least and greatest time at which a zone in the scope's range can begin. */
static Bounds start_bounds(const Scope *scope, TableKind kind)
{
    Bounds all = {INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < track_count(scope->trace, kind); i++) {
        Track track = track_at(scope->trace, kind, i);
        Scan scan = table_scan(track.zones, track.is_gpu ? ALL_TIME : scope->filter.range);
        for (uint64_t row = scan.next; row < scan.end; row += CHUNK_ROWS - row % CHUNK_ROWS) {
            Bounds chunk = table_bounds(track.zones, row, track.is_gpu ? GPU_START : ZONE_TS);
            all = (Bounds){MIN(all.min, chunk.min), MAX(all.max, chunk.max)};
        }
    }
    all = (Bounds){MAX(all.min, scope->filter.range.from), MIN(all.max, scope->filter.range.to)};
    return all.min <= all.max ? all : (Bounds){0};
}

/* The least of 1, 2, 5, 10, 20 and so on that cuts a stretch into few enough buckets. */
static int64_t round_bucket(int64_t length)
{
    int64_t least = length / MOST_DEFAULT_BUCKETS + 1, power = 1;
    while (5 * power < least)
        power *= 10;
    return power >= least ? power : 2 * power >= least ? 2 * power : 5 * power;
}

static void open_time(const Scope *scope, TableKind kind, ZoneKeys *keys)
{
    Bounds starts = start_bounds(scope, kind);
    if (keys->by.bucket_ns == 0)
        keys->by.bucket_ns = round_bucket(starts.max - starts.min);
    int64_t first = keys->digits[BY_TIME].origin = bucket_at(starts.min, keys->by.bucket_ns);
    keys->digits[BY_TIME].base = (uint64_t)(bucket_at(starts.max, keys->by.bucket_ns) - first) + 2;
}

static bool open_frames(const Scope *scope, ZoneKeys *keys)
{
    const Trace *trace = scope->trace;
    keys->frame_sets = mem_zeroed(scope->budget, trace->processes.count, sizeof(FrameSet *));
    if (!keys->frame_sets)
        return scope_out_of_memory(scope);
    int64_t first = INT64_MAX, last = INT64_MIN;
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        const Table *frames = trace_table(trace, set->frames);
        if (keys->frame_sets[set->process] || !filter_has_process(&scope->filter, set->process) ||
            !table_count(frames) || frame_is_startup(trace, set, frames->end - 1))
            continue;
        keys->frame_sets[set->process] = set;
        first = MIN(first, frame_number(trace, set, frames->first));
        last = MAX(last, frame_number(trace, set, frames->end - 1));
    }
    if (first > last)
        return fail(scope->error, ERROR_NOT_FOUND,
                    "there are no frames to group by. Group by time instead");
    keys->digits[BY_FRAME].origin = first;
    keys->digits[BY_FRAME].base = (uint64_t)(last - first) + 2;
    return true;
}

static bool open_key(const Scope *scope, TableKind kind, ZoneKeys *keys, ZoneKey key)
{
    if (is_label(key)) {
        LabelKind of = label_kind(key);
        if (!keys->labels[of].count &&
            !labeller_open(scope, of, &keys->labels[of], &keys->labellers[of]))
            return false;
        keys->digits[key].base = keys->labels[of].count;
    } else if (key == BY_TIME) {
        open_time(scope, kind, keys);
    } else if (key == BY_THREAD) {
        keys->digits[key].base = scope->trace->threads.count + 1;
    } else if (key == BY_PROCESS) {
        keys->digits[key].base = scope->trace->processes.count + 1;
    }
    return key != BY_FRAME || open_frames(scope, keys);
}

bool zone_keys_open(const Scope *scope, TableKind kind, const Grouping *by, ZoneKeys *keys)
{
    *keys = (ZoneKeys){scope->trace, scope->budget, *by, .code_count = 1};
    for (size_t i = 0; i < by->count; i++) {
        ZoneKey key = by->keys[i];
        if (!open_key(scope, kind, keys, key))
            return false;
        if (keys->digits[key].base > INT64_MAX / keys->code_count)
            return fail(scope->error, ERROR_TOO_LARGE,
                        "these keys have too many combinations. Group by fewer, or by longer "
                        "stretches of time");
        keys->digits[key].unit = keys->code_count;
        keys->code_count *= keys->digits[key].base;
    }
    return true;
}

/* Reading */

/* A zone at depth d keeps its label at d + 1, so that its parent's is at d, even at the top. */
static bool read_parents(Budget *budget, const Labeller *labeller, Enclosing *enclosing,
                         const Track *track, Span span, int64_t *out)
{
    int64_t depth[CHUNK_ROWS];
    track_read(track, span, ZONE_DEPTH, depth);
    if (!enclosing_prepare(budget, enclosing, track, span))
        return false;
    int64_t *by_depth = enclosing->by_depth.items;
    for (size_t i = 0; i < enclosing->gap.ancestors.count; i++) {
        uint64_t row = enclosing->gap.ancestors.items[i];
        by_depth[track_get(track, row, ZONE_DEPTH) + 1] = labeller_get(labeller, track, row);
    }
    labeller_read(labeller, track, span, out);
    for (size_t i = 0; i < span.count; i++) {
        by_depth[depth[i] + 1] = out[i];
        out[i] = by_depth[depth[i]];
    }
    return true;
}

/* A stretch of time in which all zones have one digit. */
typedef struct {
    TimeRange range;
    int64_t digit;
} Stretch;

static Stretch bucket_around(const ZoneKeys *keys, int64_t ts)
{
    int64_t length = keys->by.bucket_ns, bucket = bucket_at(ts, length);
    return (Stretch){{bucket * length, bucket * length + length},
                     bucket - keys->digits[BY_TIME].origin + 1};
}

static Stretch frame_around(const ZoneKeys *keys, const FrameSet *set, int64_t ts)
{
    if (!set)
        return (Stretch){ALL_TIME};
    const Table *frames = trace_table(keys->trace, set->frames);
    uint64_t next = table_seek(frames, ts + 1);
    Stretch stretch = {{ts, next < frames->end ? table_get(frames, next, FRAME_TS) : INT64_MAX}};
    if (next == frames->first || frame_is_startup(keys->trace, set, next - 1))
        return stretch;
    int64_t start = table_get(frames, next - 1, FRAME_TS);
    int64_t dur = frame_duration(keys->trace, set, next - 1);
    if (dur != ABSENT && ts >= start + dur)
        return stretch;
    return (Stretch){{start, dur == ABSENT ? stretch.range.to : MIN(stretch.range.to, start + dur)},
                     frame_number(keys->trace, set, next - 1) - keys->digits[BY_FRAME].origin + 1};
}

static Stretch stretch_around(const ZoneKeys *keys, ZoneKey key, const Track *track, int64_t ts)
{
    if (ts == ABSENT)
        return (Stretch){{ABSENT, ABSENT + 1}};
    return key == BY_TIME ? bucket_around(keys, ts)
                          : frame_around(keys, keys->frame_sets[track->process], ts);
}

static void fill(int64_t *out, size_t count, int64_t value)
{
    for (size_t i = 0; i < count; i++)
        out[i] = value;
}

static void read_stretches(const ZoneKeys *keys, ZoneKey key, const Track *track, Span span,
                           int64_t *out)
{
    Stretch stretch = stretch_around(keys, key, track, track_get(track, span.first, ZONE_TS));
    Bounds starts = table_bounds(track->zones, span.first, track->is_gpu ? GPU_START : ZONE_TS);
    if (!starts.has_absent && starts.min >= stretch.range.from && starts.max < stretch.range.to) {
        fill(out, span.count, stretch.digit);
        return;
    }
    track_read(track, span, ZONE_TS, out);
    for (size_t i = 0; i < span.count; i++) {
        if (RARELY(out[i] < stretch.range.from || out[i] >= stretch.range.to))
            stretch = stretch_around(keys, key, track, out[i]);
        out[i] = stretch.digit;
    }
}

static bool read_digits(const ZoneKeys *keys, KeyReader *reader, ZoneKey key, const Track *track,
                        Span span, int64_t *out)
{
    const Labeller *labeller = &keys->labellers[label_kind(key)];
    if (key == BY_PARENT || key == BY_PARENT_SITE)
        return read_parents(keys->budget, labeller,
                            key == BY_PARENT ? &reader->parents : &reader->parent_sites, track,
                            span, out);
    if (is_label(key)) {
        labeller_read(labeller, track, span, out);
    } else if (key == BY_TIME || key == BY_FRAME) {
        read_stretches(keys, key, track, span, out);
    } else if (key == BY_THREAD && track->is_gpu) {
        table_read(track->zones, span, GPU_THREAD, out);
        for (size_t i = 0; i < span.count; i++)
            out[i] = out[i] == ABSENT ? 0 : out[i] + 1;
    } else {
        fill(out, span.count, (int64_t)(key == BY_THREAD ? track->index : track->process) + 1);
    }
    return true;
}

bool zone_keys_read(const ZoneKeys *keys, KeyReader *reader, const Track *track, Span span,
                    int64_t *codes)
{
    int64_t digits[CHUNK_ROWS];
    if (keys->by.count == 0)
        fill(codes, span.count, 0);
    for (size_t k = 0; k < keys->by.count; k++) {
        ZoneKey key = keys->by.keys[k];
        if (!read_digits(keys, reader, key, track, span, k ? digits : codes))
            return false;
        int64_t unit = (int64_t)keys->digits[key].unit;
        for (size_t i = 0; k && i < span.count; i++)
            codes[i] += digits[i] * unit;
    }
    return true;
}

bool zone_keys_follow_sites(const ZoneKeys *keys)
{
    for (size_t i = 0; i < keys->by.count; i++) {
        ZoneKey key = keys->by.keys[i];
        if (key <= BY_TEXT ? keys->labellers[label_kind(key)].of_string != NULL
                           : key != BY_PROCESS || keys->trace->processes.count > 1)
            return false;
    }
    return true;
}

uint64_t zone_keys_of_site(const ZoneKeys *keys, size_t site)
{
    uint64_t code = 0;
    for (size_t i = 0; i < keys->by.count; i++) {
        ZoneKey key = keys->by.keys[i];
        code += keys->digits[key].unit *
                (key == BY_PROCESS ? 1 : keys->labellers[label_kind(key)].of_site[site]);
    }
    return code;
}

/* What a code stands for */

static uint64_t digit_of(const ZoneKeys *keys, uint64_t code, ZoneKey key)
{
    return keys->digits[key].unit ? code / keys->digits[key].unit % keys->digits[key].base : 0;
}

const ZoneLabel *zone_key_label(const ZoneKeys *keys, uint64_t code, ZoneKey key)
{
    static const ZoneLabel none = {.site = ABSENT};
    uint64_t digit = digit_of(keys, code, key);
    return digit ? &keys->labels[label_kind(key)].items[digit] : &none;
}

int64_t zone_key_value(const ZoneKeys *keys, uint64_t code, ZoneKey key)
{
    int64_t digit = (int64_t)digit_of(keys, code, key);
    if (digit == 0)
        return ABSENT;
    return (keys->digits[key].origin + digit - 1) * (key == BY_TIME ? keys->by.bucket_ns : 1);
}

const char *zone_key_name(const ZoneKeys *keys, uint64_t code)
{
    return zone_key_label(keys, code, keys->digits[BY_NAME].unit ? BY_NAME : BY_SITE)->name;
}

const char *zone_key_parent(const ZoneKeys *keys, uint64_t code)
{
    return zone_key_label(keys, code, keys->digits[BY_PARENT].unit ? BY_PARENT : BY_PARENT_SITE)
        ->name;
}

int64_t zone_key_process(const ZoneKeys *keys, uint64_t code)
{
    int64_t thread = zone_key_value(keys, code, BY_THREAD);
    return thread != ABSENT ? keys->trace->threads.items[thread].process
                            : zone_key_value(keys, code, BY_PROCESS);
}

int zone_keys_compare(const ZoneKeys *keys, uint64_t a, uint64_t b)
{
    for (size_t i = 0; i < keys->by.count; i++) {
        ZoneKey key = keys->by.keys[i];
        uint64_t left = digit_of(keys, a, key), right = digit_of(keys, b, key);
        if (left == right)
            continue;
        const ZoneLabel *labels = keys->labels[label_kind(key)].items;
        int order =
            is_label(key) && left && right ? strcmp(labels[left].name, labels[right].name) : 0;
        return order ? order : ORDER_OF(left, right);
    }
    return 0;
}

const FrameSet *zone_frame_set(const ZoneKeys *keys, size_t process)
{
    return keys->frame_sets ? keys->frame_sets[process] : NULL;
}
