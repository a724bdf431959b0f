/* GPU contexts and zones. A zone's begin and end each name a query, whose time comes later. */
#include "tracy/decode/decode.h"

#include <math.h>

enum { CONTEXT_CALIBRATED = 1, TYPE_CUSTOM = 7, ROW_BITS = 36 };

static GpuContext *context_of(Decoder *decoder, uint32_t index)
{
    return &decoded_trace(decoder)->gpu_contexts.items[index];
}

static uint32_t add_context(Decoder *decoder, uint8_t id)
{
    uint32_t index = (uint32_t)decoded_trace(decoder)->gpu_contexts.count;
    COVER(decoder, &decoder->gpu_clocks, index);
    GpuContext context = {.id = index, .period = 1, .type = TYPE_CUSTOM, .placeholder = true};
    require_index(decoder, builder_add_gpu_context(decoder->builder, context));
    decoder->gpu_contexts[id] = index + 1;
    return index;
}

/* Some on-demand clients use a context that they announced before anyone was connected. */
static uint32_t context_at(Decoder *decoder, uint8_t id)
{
    if (decoder->gpu_contexts[id])
        return decoder->gpu_contexts[id] - 1;
    count_oddity(decoder, ODDITY_UNKNOWN_GPU_CONTEXT);
    return add_context(decoder, id);
}

/* GPU clocks can count from 1970, which a double cannot hold to the nanosecond. */
static double gpu_ns_since(Decoder *decoder, uint32_t context, int64_t ticks)
{
    return (double)(ticks - decoder->gpu_clocks.items[context].ticks) *
           context_of(decoder, context)->period;
}

void on_gpu_context(Decoder *decoder, const Event *event)
{
    uint8_t id = event->fields[24];
    uint32_t known = decoder->gpu_contexts[id];
    uint32_t index =
        known && context_of(decoder, known - 1)->placeholder ? known - 1 : add_context(decoder, id);
    GpuContext *context = context_of(decoder, index);
    float period = wire_float(event->fields + 20);
    context->tid = wire_u32(event->fields + 16);
    context->period = isfinite(period) ? period : 1;
    context->calibrated = event->fields[25] & CONTEXT_CALIBRATED;
    context->type = event->fields[26];
    context->placeholder = false;
    decoder->gpu_clocks.items[index] = (GpuClock){wire_i64(event->fields + 8), event->ts, 1};
}

void on_gpu_context_name(Decoder *decoder, const Event *event)
{
    StringId name = staged_name(decoder);
    context_of(decoder, context_at(decoder, event->fields[0]))->name = name;
}

void on_gpu_calibration(Decoder *decoder, const Event *event)
{
    uint32_t index = context_at(decoder, event->fields[24]);
    GpuClock *clock = &decoder->gpu_clocks.items[index];
    double gpu_ns = gpu_ns_since(decoder, index, wire_i64(event->fields));
    double cpu_ns = (double)wire_i64(event->fields + 16);
    clock->rate = clock->rate > 0 && gpu_ns > 0 && cpu_ns > 0 ? cpu_ns / gpu_ns : 1;
    clock->ticks = wire_i64(event->fields);
    clock->ts = event->ts;
}

void on_gpu_time_sync(Decoder *decoder, const Event *event)
{
    uint32_t index = context_at(decoder, event->fields[16]);
    decoder->gpu_clocks.items[index] = (GpuClock){wire_i64(event->fields), event->ts, 1};
    context_of(decoder, index)->overflow = 0;
}

/* A context that belongs to one thread has one track. */
static uint64_t track_of(Decoder *decoder, uint32_t context, uint32_t sender)
{
    GpuTrack track = {context, context_of(decoder, context)->tid ? 0 : sender};
    uint64_t *number = slot_in(decoder, &decoder->gpu_tracks, (uint64_t)context << 32 | track.tid);
    if (!*number) {
        COVER(decoder, &decoder->gpu_open, decoded_trace(decoder)->gpu_tracks.count);
        *number = 1 + require_index(decoder, builder_add_gpu_track(decoder->builder, track));
    }
    return *number - 1;
}

static Table *zones_of(Decoder *decoder, uint64_t track)
{
    return builder_table(decoder->builder, decoded_trace(decoder)->gpu_tracks.items[track].zones);
}

static uint64_t query_key(uint32_t context, const uint8_t *query)
{
    return (uint64_t)context << 16 | wire_u16(query);
}

static void await_time(Decoder *decoder, uint64_t key, uint64_t track, uint64_t row, bool is_end)
{
    *slot_in(decoder, &decoder->gpu_queries, key) = (track << ROW_BITS | row) << 1 | is_end;
}

void on_gpu_begin(Decoder *decoder, const Event *event)
{
    uint32_t context = context_at(decoder, event->fields[14]), sender = wire_u32(event->fields + 8);
    uint64_t track = track_of(decoder, context, sender), owner = context_of(decoder, context)->tid;
    uint32_t site = event->opcode->flags & HAS_DYNAMIC_SITE
                        ? take_dynamic_site(decoder)
                        : static_site(decoder, wire_u64(event->fields + 15));
    int64_t thread = owner || sender ? decoded_thread(decoder, owner ? owner : sender) : ABSENT;
    uint32_t stack = take_stack(decoder, event);
    RowStack *open = &decoder->gpu_open.items[track];
    uint64_t row =
        STORE_ROW(decoder, zones_of(decoder, track), [GPU_CPU_START] = event->ts,
                  [GPU_CPU_END] = ABSENT, [GPU_START] = ABSENT, [GPU_END] = ABSENT,
                  [GPU_SITE] = site, [GPU_DEPTH] = (int64_t)open->count, [GPU_THREAD] = thread,
                  [GPU_CALLSTACK] = stack, [GPU_QUERY] = wire_u16(event->fields + 12));
    require(decoder, vec_push(decoder->scratch, open, row));
    decoder->gpu_clocks.items[context].last_sender = sender;
    await_time(decoder, query_key(context, event->fields + 12), track, row, false);
}

void on_gpu_end(Decoder *decoder, const Event *event)
{
    uint32_t context = context_at(decoder, event->fields[14]), sender = wire_u32(event->fields + 8);
    /* An end names no thread if its context has one, which a placeholder cannot know. */
    if (!sender && context_of(decoder, context)->placeholder)
        sender = decoder->gpu_clocks.items[context].last_sender;
    uint64_t track = track_of(decoder, context, sender);
    RowStack *open = &decoder->gpu_open.items[track];
    if (open->count == 0) {
        count_oddity(decoder, ODDITY_UNMATCHED_EVENT);
        return;
    }
    uint64_t row = open->items[--open->count];
    store_value(decoder, zones_of(decoder, track), row, GPU_CPU_END, event->ts);
    await_time(decoder, query_key(context, event->fields + 12), track, row, true);
}

/* Some GPUs have short counters. A long step back is a wrap, at the next power of two. */
static int64_t unwrap(GpuContext *context, GpuClock *clock, int64_t ticks)
{
    if (clock->last_ticks > 0 && ticks < clock->last_ticks - (INT64_C(1) << 31)) {
        if (!context->overflow)
            context->overflow = UINT64_C(1) << (64 - __builtin_clzll((uint64_t)clock->last_ticks));
        clock->wraps++;
    }
    clock->last_ticks = ticks;
    return (int64_t)((uint64_t)ticks + context->overflow * clock->wraps);
}

void on_gpu_time(Decoder *decoder, const Event *event)
{
    decoder->clocks[WIRE_GPU] += wire_i64(event->fields);
    uint32_t index = context_at(decoder, event->fields[10]);
    GpuClock *clock = &decoder->gpu_clocks.items[index];
    int64_t ticks = unwrap(context_of(decoder, index), clock, decoder->clocks[WIRE_GPU]);
    const uint64_t *awaited = map_find(&decoder->gpu_queries, query_key(index, event->fields + 8));
    if (!awaited) {
        count_oddity(decoder, ODDITY_UNMATCHED_EVENT);
        return;
    }
    int column = *awaited & 1 ? GPU_END : GPU_START;
    Table *zones = zones_of(decoder, *awaited >> (ROW_BITS + 1));
    uint64_t row = (*awaited >> 1) % (UINT64_C(1) << ROW_BITS);
    map_remove(&decoder->gpu_queries, query_key(index, event->fields + 8));
    if (row < zones->first)
        return;
    /* A placeholder's clock is unknown, so its first zone is taken to run as soon as it is sent. */
    if (clock->rate == 0)
        *clock = (GpuClock){ticks, table_peek(zones, row, GPU_CPU_START), 1, clock->last_ticks,
                            .last_sender = clock->last_sender};
    double ns = gpu_ns_since(decoder, index, ticks) * clock->rate;
    int64_t ts = fabs(ns) < (double)TIME_LIMIT ? clock->ts + (int64_t)floor(ns) : -1;
    if (ts < 0 || ts >= TIME_LIMIT) {
        count_oddity(decoder, ODDITY_UNUSABLE_VALUE);
        return;
    }
    store_value(decoder, zones, row, column, ts);
    if (ts > decoder->gpu_latest)
        decoder->gpu_latest = ts;
}

/* A file has one value for each key, so a later one takes the earlier one's row. */
static void set_note(Decoder *decoder, TableId id, const int64_t row[TABLE_MAX_COLUMNS])
{
    Table *table = builder_table(decoder->builder, id);
    int last = table->layout->count - 1;
    int64_t key[] = {id, row[0], last > 1 ? row[1] : 0};
    uint64_t *number = slot_in(decoder, &decoder->gpu_notes, hash_bytes(key, sizeof key));
    if (*number)
        store_value(decoder, table, *number - 1, last, row[last]);
    else
        *number = 1 + require_index(decoder, builder_append(decoder->builder, table, row));
}

void on_gpu_note_name(Decoder *decoder, const Event *event)
{
    int64_t row[TABLE_MAX_COLUMNS] = {
        [GPU_NOTE_NAME_ID] = wire_i64(event->fields), [GPU_NOTE_NAME_TEXT] = staged_name(decoder)};
    set_note(decoder, context_of(decoder, context_at(decoder, event->fields[8]))->note_names, row);
}

void on_gpu_note(Decoder *decoder, const Event *event)
{
    int64_t row[TABLE_MAX_COLUMNS] = {[GPU_NOTE_QUERY] = wire_u16(event->fields + 20),
                                      [GPU_NOTE_ID] = wire_i64(event->fields),
                                      [GPU_NOTE_VALUE] = wire_i64(event->fields + 8)};
    set_note(decoder, context_of(decoder, context_at(decoder, event->fields[22]))->notes, row);
}
