#include "tracy/decode/gpu.h"

enum { CONTEXT_CALIBRATED = 1, TYPE_CUSTOM = 7, ROW_BITS = 36 };

static GpuContext *context_of(Gpu *gpu, uint32_t index)
{
    return &decoded_trace(gpu->core)->gpu_contexts.items[index];
}

static uint32_t add_context(Gpu *gpu, uint8_t id)
{
    Core *core = gpu->core;
    uint32_t index = (uint32_t)decoded_trace(core)->gpu_contexts.count;
    COVER(core, &gpu->clocks, index);
    GpuContext context = {.id = index, .period = 1, .type = TYPE_CUSTOM, .placeholder = true};
    require_index(core, builder_add_gpu_context(core->builder, context));
    gpu->contexts[id] = index + 1;
    return index;
}

/* Some on-demand clients use a context that they announced before anyone was connected. */
static uint32_t context_at(Gpu *gpu, uint8_t id)
{
    if (gpu->contexts[id])
        return gpu->contexts[id] - 1;
    count_oddity(gpu->core, ODDITY_UNKNOWN_GPU_CONTEXT);
    return add_context(gpu, id);
}

/* GPU clocks can count from 1970, which a double cannot hold to the nanosecond. */
static double gpu_ns_since(Gpu *gpu, uint32_t context, int64_t ticks)
{
    return (double)(ticks - gpu->clocks.items[context].ticks) * context_of(gpu, context)->period;
}

void on_gpu_context(Gpu *gpu, const Event *event)
{
    const WireGpuContext *fields = event->fields;
    uint8_t id = fields->context;
    uint32_t known = gpu->contexts[id];
    uint32_t index =
        known && context_of(gpu, known - 1)->placeholder ? known - 1 : add_context(gpu, id);
    GpuContext *context = context_of(gpu, index);
    float period = fields->period;
    context->tid = fields->tid;
    context->period = isfinite(period) ? period : 1;
    context->calibrated = fields->flags & CONTEXT_CALIBRATED;
    context->type = fields->type;
    context->placeholder = false;
    gpu->clocks.items[index] = (GpuClock){fields->gpu_ticks, event->ts, 1};
}

void on_gpu_context_name(Gpu *gpu, const Event *event)
{
    const WireGpuContextName *fields = event->fields;
    StringId name = staged_name(gpu->core);
    context_of(gpu, context_at(gpu, fields->context))->name = name;
}

void on_gpu_calibration(Gpu *gpu, const Event *event)
{
    const WireGpuCalibration *fields = event->fields;
    uint32_t index = context_at(gpu, fields->context);
    GpuClock *clock = &gpu->clocks.items[index];
    double gpu_ns = gpu_ns_since(gpu, index, fields->gpu_ticks);
    double cpu_ns = (double)fields->cpu_ns_passed;
    clock->rate = clock->rate > 0 && gpu_ns > 0 && cpu_ns > 0 ? cpu_ns / gpu_ns : 1;
    clock->ticks = fields->gpu_ticks;
    clock->ts = event->ts;
}

void on_gpu_time_sync(Gpu *gpu, const Event *event)
{
    const WireGpuTimeSync *fields = event->fields;
    uint32_t index = context_at(gpu, fields->context);
    gpu->clocks.items[index] = (GpuClock){fields->gpu_ticks, event->ts, 1};
    context_of(gpu, index)->overflow = 0;
}

/* A context that belongs to one thread has one track. */
static uint64_t track_of(Gpu *gpu, uint32_t context, uint32_t sender)
{
    Core *core = gpu->core;
    GpuTrack track = {context, context_of(gpu, context)->tid ? 0 : sender};
    uint64_t *number = slot_in(core, &gpu->tracks, (uint64_t)context << 32 | track.tid);
    if (!*number) {
        COVER(core, &gpu->open, decoded_trace(core)->gpu_tracks.count);
        *number = 1 + require_index(core, builder_add_gpu_track(core->builder, track));
    }
    return *number - 1;
}

static Table *zones_of(Gpu *gpu, uint64_t track)
{
    Core *core = gpu->core;
    return builder_table(core->builder, decoded_trace(core)->gpu_tracks.items[track].zones);
}

static uint64_t query_key(uint32_t context, uint16_t query)
{
    return (uint64_t)context << 16 | query;
}

static void await_time(Gpu *gpu, uint64_t key, uint64_t track, uint64_t row, bool is_end)
{
    *slot_in(gpu->core, &gpu->awaited_times, key) = (track << ROW_BITS | row) << 1 | is_end;
}

void on_gpu_begin(Gpu *gpu, const Event *event)
{
    Core *core = gpu->core;
    const WireGpuZone *fields = event->fields;
    uint32_t context = context_at(gpu, fields->context), sender = fields->tid;
    uint64_t track = track_of(gpu, context, sender), owner = context_of(gpu, context)->tid;
    uint32_t site = event->opcode->flags & HAS_DYNAMIC_SITE ? take_dynamic_site(gpu->names)
                                                            : static_site(gpu->names, fields->site);
    int64_t thread =
        owner || sender ? decoded_thread(gpu->threads, owner ? owner : sender) : ABSENT;
    uint32_t stack = take_stack(gpu->stacks, event->opcode);
    RowStack *open = &gpu->open.items[track];
    uint64_t row =
        STORE_ROW(core, zones_of(gpu, track), [GPU_CPU_START] = event->ts, [GPU_CPU_END] = ABSENT,
                  [GPU_START] = ABSENT, [GPU_END] = ABSENT, [GPU_SITE] = site,
                  [GPU_DEPTH] = (int64_t)open->count, [GPU_THREAD] = thread,
                  [GPU_CALLSTACK] = stack, [GPU_QUERY] = fields->query);
    require(core, vec_push(core->scratch, open, row));
    gpu->clocks.items[context].last_sender = sender;
    await_time(gpu, query_key(context, fields->query), track, row, false);
}

void on_gpu_end(Gpu *gpu, const Event *event)
{
    Core *core = gpu->core;
    const WireGpuZone *fields = event->fields;
    uint32_t context = context_at(gpu, fields->context), sender = fields->tid;
    /* An end names no thread if its context has one, which a placeholder cannot know. */
    if (!sender && context_of(gpu, context)->placeholder)
        sender = gpu->clocks.items[context].last_sender;
    uint64_t track = track_of(gpu, context, sender);
    RowStack *open = &gpu->open.items[track];
    if (open->count == 0) {
        count_oddity(core, ODDITY_UNMATCHED_EVENT);
        return;
    }
    uint64_t row = open->items[--open->count];
    store_value(core, zones_of(gpu, track), row, GPU_CPU_END, event->ts);
    await_time(gpu, query_key(context, fields->query), track, row, true);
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

void on_gpu_time(Gpu *gpu, const Event *event)
{
    Core *core = gpu->core;
    const WireGpuTime *fields = event->fields;
    core->clocks[WIRE_GPU] += fields->gpu_ticks_passed;
    uint32_t index = context_at(gpu, fields->context);
    GpuClock *clock = &gpu->clocks.items[index];
    int64_t ticks = unwrap(context_of(gpu, index), clock, core->clocks[WIRE_GPU]);
    const uint64_t *awaited = map_find(&gpu->awaited_times, query_key(index, fields->query));
    if (!awaited) {
        count_oddity(core, ODDITY_UNMATCHED_EVENT);
        return;
    }
    int column = *awaited & 1 ? GPU_END : GPU_START;
    Table *zones = zones_of(gpu, *awaited >> (ROW_BITS + 1));
    uint64_t row = (*awaited >> 1) % (UINT64_C(1) << ROW_BITS);
    map_remove(&gpu->awaited_times, query_key(index, fields->query));
    if (row < zones->first)
        return;
    /* A placeholder's clock is unknown, so its first zone is taken to run as soon as it is sent. */
    if (clock->rate == 0)
        *clock = (GpuClock){ticks, table_peek(zones, row, GPU_CPU_START), 1, clock->last_ticks,
                            .last_sender = clock->last_sender};
    double ns = gpu_ns_since(gpu, index, ticks) * clock->rate;
    int64_t ts = fabs(ns) < (double)TIME_LIMIT ? clock->ts + (int64_t)floor(ns) : -1;
    if (ts < 0 || ts >= TIME_LIMIT) {
        count_oddity(core, ODDITY_UNUSABLE_VALUE);
        return;
    }
    store_value(core, zones, row, column, ts);
    if (ts > gpu->latest)
        gpu->latest = ts;
}

/* A file has one value for each key, so a later one takes the earlier one's row. */
static void set_note(Gpu *gpu, TableId id, const int64_t row[TABLE_MAX_COLUMNS])
{
    Core *core = gpu->core;
    Table *table = builder_table(core->builder, id);
    int last = table->layout->count - 1;
    int64_t key[] = {id, row[0], last > 1 ? row[1] : 0};
    uint64_t *number = slot_in(core, &gpu->notes, hash_bytes(key, sizeof key));
    if (*number)
        store_value(core, table, *number - 1, last, row[last]);
    else
        *number = 1 + require_index(core, builder_append(core->builder, table, row));
}

void on_gpu_note_name(Gpu *gpu, const Event *event)
{
    const WireGpuNoteName *fields = event->fields;
    int64_t row[TABLE_MAX_COLUMNS] = {
        [GPU_NOTE_NAME_ID] = fields->id, [GPU_NOTE_NAME_TEXT] = staged_name(gpu->core)};
    set_note(gpu, context_of(gpu, context_at(gpu, fields->context))->note_names, row);
}

void on_gpu_note(Gpu *gpu, const Event *event)
{
    const WireGpuNote *fields = event->fields;
    int64_t row[TABLE_MAX_COLUMNS] = {[GPU_NOTE_QUERY] = fields->query,
                                      [GPU_NOTE_ID] = fields->id,
                                      [GPU_NOTE_VALUE] = fields->value};
    set_note(gpu, context_of(gpu, context_at(gpu, fields->context))->notes, row);
}
