#include "capture/ring_decode.h"

#include "capture/ring_check.h"
#include "store/cut.h"

#include <sys/param.h>

struct RingDecoder {
    Budget *budget;
    Builder *builder;
    uint64_t allowance, values_made, unusable_values;
    VEC(char) things[THING_KINDS]; /* as they are read; each is an array of its type */
    Map lock_rows;                 /* by lock: the number that its table's row 0 has in the ring */

    /* Of the segment being read. */
    RingLog log;
    RingSource source;
    Error *error;
    VEC(StringId) strings;
    VEC(char) text;
    int64_t values[MOST_RING_FIELDS][RING_BATCH];
};

RingDecoder *ring_decoder_new(Budget *parent, uint64_t allowance, Error *error)
{
    Budget *budget;
    RingDecoder *decoder = mem_with_own_budget(parent, sizeof *decoder, &budget, error);
    if (!decoder)
        return NULL;
    decoder->budget = budget;
    decoder->allowance = allowance;
    decoder->builder = builder_new(parent);
    if (decoder->builder)
        return decoder;
    budget_explain(parent, error);
    budget_release(budget);
    return NULL;
}

void ring_decoder_free(RingDecoder *decoder)
{
    if (!decoder)
        return;
    builder_free(decoder->builder);
    budget_release(decoder->budget);
}

static bool damaged(RingDecoder *decoder, const char *what)
{
    return fail(decoder->error, ERROR_DAMAGED, "the recording is damaged: %s", what);
}

/* Accounts for values that are about to be made, and notices a builder that ran out of memory. */
static bool spend(RingDecoder *decoder, uint64_t values)
{
    if (decoder->builder->failed)
        return fail_memory(decoder->error, decoder->builder->budget);
    decoder->values_made += values;
    return (decoder->values_made <= decoder->allowance &&
            budget_used(decoder->budget) + budget_used(decoder->builder->budget) <=
                decoder->allowance) ||
           fail(decoder->error, ERROR_TOO_LARGE,
                "it unpacks to over %.1f MiB, which is the limit against compression bombs for a "
                "recording of its size",
                (double)decoder->allowance / MIB);
}

static bool take(RingDecoder *decoder, void *data, size_t size)
{
    return spend(decoder, size) &&
           decoder->source.take(decoder->source.context, data, size, decoder->error);
}

static bool take_string(RingDecoder *decoder, uint64_t size)
{
    if (size > 2 * BLOB_LIMIT)
        return damaged(decoder, "a string is too long");
    if (!spend(decoder, size))
        return false;
    if (!vec_reserve(decoder->budget, &decoder->text, size + 1) ||
        !vec_reserve(decoder->budget, &decoder->strings, 1))
        return fail_memory(decoder->error, decoder->budget);
    char *text = decoder->text.items;
    if (!decoder->source.take(decoder->source.context, text, size, decoder->error))
        return false;
    decoder->strings.items[decoder->strings.count++] =
        decoder->log == RING_NAMES ? builder_name(decoder->builder, text, size)
                                   : builder_text(decoder->builder, text, size, INT64_MAX);
    return true;
}

static bool is_blob(const Trace *trace, StringId id)
{
    size_t size;
    const char *stored = strings_get(&trace->strings, id, &size);
    uint32_t plain_size;
    if (size < sizeof plain_size)
        return false;
    memcpy(&plain_size, stored, sizeof plain_size);
    /* LZ4 packs at most 255 bytes into one. */
    return size <= INT32_MAX && plain_size <= MIN(BLOB_LIMIT, size * 255);
}

static int64_t usable_value(RingDecoder *decoder, const RingField *field, int64_t value)
{
    if (value && (field->type == FIELD_STRING || field->type == FIELD_BLOB)) {
        StringId id =
            (uint64_t)value <= decoder->strings.count ? decoder->strings.items[value - 1] : 0;
        if (id && (field->type == FIELD_STRING || is_blob(decoder->builder->trace, id)))
            return id;
    } else if (ring_value_fits(field, value)) {
        return value;
    }
    decoder->unusable_values++;
    return 0;
}

static bool take_run(RingDecoder *decoder, const RingField *field, int64_t *values, size_t count)
{
    uint64_t *codes = (uint64_t *)values, time = 0;
    RingRun run;
    if ((field->type == FIELD_TIME && !take(decoder, &time, sizeof time)) ||
        !take(decoder, &run, sizeof run) || !spend(decoder, count))
        return false;
    uint64_t shared = run.first;
    for (int byte = 0; byte < 8; byte++)
        shared &= ~((run.planes >> byte & 1 ? UINT64_C(0xff) : 0) << 8 * byte);
    for (size_t i = 0; i < count; i++)
        codes[i] = shared;
    for (int byte = 0; byte < 8; byte++) {
        uint8_t plane[RING_BATCH];
        if (!(run.planes >> byte & 1))
            continue;
        if (!take(decoder, plane, count))
            return false;
        for (size_t i = 0; i < count; i++)
            codes[i] |= (uint64_t)plane[i] << 8 * byte;
    }
    for (size_t i = 0; i < count; i++) {
        int64_t value = ring_value(codes[i]);
        if (field->type == FIELD_TIME)
            value = (int64_t)(time += (uint64_t)value);
        values[i] = usable_value(decoder, field, value);
    }
    return true;
}

static bool take_batch(RingDecoder *decoder, const RingField *fields, size_t count)
{
    for (size_t i = 0; fields[i].type; i++)
        if (!take_run(decoder, &fields[i], decoder->values[i], count))
            return false;
    return true;
}

/* Things */

static size_t thing_size(const RingDecoder *decoder, ThingKind kind)
{
    return ring_things(decoder->builder->trace, kind).item_size;
}

static size_t thing_count(const RingDecoder *decoder, ThingKind kind)
{
    return decoder->things[kind].count / thing_size(decoder, kind);
}

static bool take_things(RingDecoder *decoder, RingStep step, bool stores)
{
    if (step.kind >= THING_KINDS || decoder->log != RING_NAMES)
        return damaged(decoder, "a thing is of no known kind, or among the events");
    const RingField *fields = ring_thing_fields[step.kind];
    if (step.verb == RING_THINGS && !take_batch(decoder, fields, step.count))
        return false;
    if (!stores)
        return true;
    __typeof__(&decoder->things[0]) things = &decoder->things[step.kind];
    size_t size = thing_size(decoder, step.kind), known = thing_count(decoder, step.kind);
    if (step.row > known)
        return damaged(decoder, "some of its names are missing");
    if (step.verb == RING_COUNT) {
        things->count = step.row * size;
        return true;
    }
    if (step.row + step.count > known &&
        !vec_extend(decoder->budget, things, (step.row + step.count - known) * size))
        return fail_memory(decoder->error, decoder->budget);
    for (size_t k = 0; fields[k].type; k++)
        for (size_t i = 0; i < step.count; i++)
            memcpy(things->items + (step.row + i) * size + fields[k].place, &decoder->values[k][i],
                   fields[k].size);
    return true;
}

/* Visits what was read of one kind, for as long as the builder can take more. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration */
#define FOR_THINGS(Type, item, kind) \
    for (size_t i = 0; i < thing_count(decoder, kind) && spend(decoder, 1); i++) \
        for (const Type *item = (const Type *)(void *)decoder->things[kind].items + i; item; \
             item = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

static bool is_run_of(const RingDecoder *decoder, ThingKind kind, uint32_t first, uint32_t count)
{
    return count == 0 || (uint64_t)first + count <= thing_count(decoder, kind);
}

static bool add_code(RingDecoder *decoder)
{
    Builder *builder = decoder->builder;
    const StackFrame *frames = (void *)decoder->things[THING_STACK_FRAME].items;
    const uint32_t *entries = (void *)decoder->things[THING_CALLSTACK_ENTRY].items;
    FOR_THINGS(Site, site, THING_SITE)
    builder_add_site(builder, *site);
    FOR_THINGS(Location, location, THING_LOCATION)
    {
        if (!is_run_of(decoder, THING_STACK_FRAME, location->first, location->count))
            return damaged(decoder, "an address has frames that are not there");
        if (builder_add_location(builder, 0, location->address) >= 0 &&
            (location->count || location->image))
            builder_resolve_location(builder, (uint32_t)i, location->image,
                                     location->count ? frames + location->first : frames,
                                     location->count);
    }
    FOR_THINGS(Callstack, stack, THING_CALLSTACK)
    {
        bool is_whole = is_run_of(decoder, THING_CALLSTACK_ENTRY, stack->first, stack->count);
        for (uint32_t k = 0; is_whole && k < stack->count; k++)
            is_whole = entries[stack->first + k] < thing_count(decoder, THING_LOCATION);
        if (!is_whole)
            return damaged(decoder, "a call stack has addresses that are not there");
        /* Every trace begins with the empty call stack. */
        if (i > 0)
            builder_add_callstack(builder, 0, stack->count ? entries + stack->first : entries,
                                  stack->count);
    }
    return true;
}

static bool add_tracks(RingDecoder *decoder)
{
    Builder *builder = decoder->builder;
    FOR_THINGS(Thread, thread, THING_THREAD)
    {
        /* The builder would join threads of one tid, so each goes in under its index. */
        if (builder_thread(builder, 0, i) < 0)
            continue;
        Thread *added = vec_last(&builder->trace->threads), made = *added;
        *added = *thread;
        added->number = made.number;
        added->tables = made.tables;
    }
    FOR_THINGS(FrameSet, set, THING_FRAME_SET)
    builder_add_frame_set(builder, *set);
    FOR_THINGS(Plot, plot, THING_PLOT)
    builder_add_plot(builder, *plot);
    FOR_THINGS(Pool, pool, THING_POOL)
    builder_add_pool(builder, *pool);
    FOR_THINGS(Lock, lock, THING_LOCK)
    {
        if (lock->site != ABSENT && (uint64_t)lock->site >= thing_count(decoder, THING_SITE))
            return damaged(decoder, "a lock has a site that is not there");
        builder_add_lock(builder, *lock);
    }
    FOR_THINGS(GpuContext, context, THING_GPU_CONTEXT)
    builder_add_gpu_context(builder, *context);
    FOR_THINGS(GpuTrack, track, THING_GPU_TRACK)
    {
        if (track->context >= thing_count(decoder, THING_GPU_CONTEXT))
            return damaged(decoder, "GPU zones have a context that is not there");
        builder_add_gpu_track(builder, *track);
    }
    return true;
}

bool ring_decoder_add_things(RingDecoder *decoder, Error *error)
{
    decoder->error = error;
    if (thing_count(decoder, THING_PROCESS) != 1)
        return damaged(decoder, "it does not describe one process");
    Process process = *(Process *)(void *)decoder->things[THING_PROCESS].items;
    const Crash *crash = &process.crash;
    const FrameSet *sets = (void *)decoder->things[THING_FRAME_SET].items;
    if (process.timer_mul <= 0 || process.anchor.wall_ns < 0 || process.anchor.wall_error_ns < 0 ||
        process.anchor.wall_error_ns > TIME_LIMIT || !thing_count(decoder, THING_FRAME_SET) ||
        sets->name || !sets->continuous ||
        (crash->happened && (crash->thread >= thing_count(decoder, THING_THREAD) ||
                             crash->callstack >= MAX(thing_count(decoder, THING_CALLSTACK), 1))))
        return damaged(decoder, "its process has no usable clock, frames or crash");
    builder_add_process(decoder->builder, process);
    bool done = add_code(decoder) && add_tracks(decoder) && spend(decoder, 0);
    for (ThingKind kind = 0; kind < THING_KINDS; kind++)
        vec_free(&decoder->things[kind]);
    return done;
}

/* Tables */

/* Rows keep their numbers, which ids and other rows hold, at the cost of filling the start of a
 * chunk. Locks may be very many and their rows have no ids, so those are numbered from 0. */
static bool restart(RingDecoder *decoder, Table *table, RingStep step)
{
    bool is_lock = table->kind == TABLE_LOCK_EVENTS;
    uint64_t row = is_lock ? 0 : step.row;
    if (is_lock && !map_put(decoder->budget, &decoder->lock_rows, step.owner, step.row))
        return fail_memory(decoder->error, decoder->budget);
    Table *fresh = builder_new_table(decoder->builder, table->kind), old = *table;
    if (!fresh)
        return fail_memory(decoder->error, decoder->builder->budget);
    *table = *fresh;
    *fresh = old;
    table_free(fresh);
    table_start_at(table, row - row % CHUNK_ROWS);
    while (table->end < row && builder_add_row(decoder->builder, table, 0) >= 0)
        continue;
    table->first = table->end;
    return spend(decoder, row % CHUNK_ROWS * TABLE_MAX_COLUMNS);
}

static uint64_t own_row(const RingDecoder *decoder, const Table *table, uint32_t owner,
                        uint64_t row)
{
    const uint64_t *first =
        table->kind == TABLE_LOCK_EVENTS ? map_find(&decoder->lock_rows, owner) : NULL;
    return row - (first ? *first : 0);
}

static bool add_rows(RingDecoder *decoder, Table *table, RingStep step)
{
    const RingField *fields = ring_tables[step.kind].fields;
    if (own_row(decoder, table, step.owner, step.row) != table->end &&
        !restart(decoder, table, step))
        return false;
    for (size_t i = 0; i < step.count; i++) {
        int64_t row[TABLE_MAX_COLUMNS] = {0};
        for (size_t k = 0; fields[k].type; k++)
            row[fields[k].place] = decoder->values[k][i];
        if (builder_append(decoder->builder, table, row) < 0)
            break;
    }
    return true;
}

static bool take_changes(RingDecoder *decoder, Table *table, RingStep step)
{
    const RingField *field = &ring_tables[step.kind].fields[MIN(step.field, TABLE_MAX_COLUMNS)];
    if (field->place == 0 || (table && (int)field->place == table_depth_column(table)))
        return damaged(decoder, "it changes a value that cannot change");
    int64_t *rows = decoder->values[0], *values = decoder->values[1];
    if (!take_run(decoder, &(RingField){FIELD_TIME}, rows, step.count) ||
        !take_run(decoder, field, values, step.count))
        return false;
    for (size_t i = 0; table && i < step.count; i++) {
        uint64_t row = own_row(decoder, table, step.owner, (uint64_t)rows[i]);
        if (row >= table->first && row < table->end)
            builder_set(decoder->builder, table, row, (int)field->place, values[i]);
    }
    return true;
}

/* The steps of a table whose owner has since gone are read and ignored. */
static bool take_table_step(RingDecoder *decoder, RingStep step)
{
    if (step.kind >= RING_TABLE_KINDS || ring_log_of(&ring_tables[step.kind]) != decoder->log ||
        step.row >= TIME_LIMIT / CHUNK_ROWS)
        return damaged(decoder, "a table is of no known kind, or out of place");
    const RingTable *layout = &ring_tables[step.kind];
    Table *table = ring_table_in(decoder->builder->trace, layout, step.owner);
    if (step.verb == RING_CHANGES)
        return take_changes(decoder, table, step);
    if (step.verb == RING_RESTART)
        return !table || restart(decoder, table, step);
    return take_batch(decoder, layout->fields, step.count) &&
           (!table || add_rows(decoder, table, step));
}

static void set_oddity(RingDecoder *decoder, RingStep step)
{
    Trace *trace = decoder->builder->trace;
    StringId name = usable_value(decoder, &(RingField){FIELD_STRING}, step.owner);
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++)
        if (strcmp(oddity_name(oddity), trace_name(trace, name)) == 0)
            trace->processes.items[0].oddities[oddity] = MIN(step.row, TIME_LIMIT);
}

static bool take_steps(RingDecoder *decoder, RingLog log, RingSource source, bool only_things,
                       Error *error)
{
    decoder->log = log;
    decoder->source = source;
    decoder->error = error;
    decoder->strings.count = 0;
    for (RingStep step; take(decoder, &step, sizeof step);) {
        if (step.verb > RING_ODDITY || step.count > RING_BATCH)
            return damaged(decoder, "a step is of no known kind, or too long");
        /* A segment has its things before its tables. */
        if (step.verb == RING_END || (only_things && step.verb > RING_THINGS))
            return true;
        if (step.verb == RING_ODDITY)
            set_oddity(decoder, step);
        else if (!(step.verb == RING_STRING   ? take_string(decoder, step.row)
                   : step.verb <= RING_THINGS ? take_things(decoder, step, only_things)
                                              : take_table_step(decoder, step)))
            return false;
    }
    return false;
}

bool ring_decode_things(RingDecoder *decoder, RingSource source, Error *error)
{
    return take_steps(decoder, RING_NAMES, source, true, error);
}

bool ring_decode_tables(RingDecoder *decoder, RingLog log, RingSource source, Error *error)
{
    return take_steps(decoder, log, source, false, error);
}

static bool is_usable_head(const RingHead *head)
{
    const RingField *time = &(RingField){FIELD_TIME};
    return ring_value_fits(&(RingField){FIELD_MOMENT}, head->kept_from) &&
           (head->kept_to == INT64_MAX || ring_value_fits(time, head->kept_to)) &&
           ring_value_fits(time, head->first_time) && ring_value_fits(time, head->last_time);
}

Trace *ring_decoder_finish(RingDecoder *decoder, const RingHead *head, Error *error)
{
    decoder->error = error;
    if (!spend(decoder, 0) ||
        (!is_usable_head(head) && !damaged(decoder, "its window has no usable times")))
        return NULL;
    Trace *trace = builder_finish(decoder->builder);
    if (!trace) {
        budget_explain(decoder->builder->budget, error);
        return NULL;
    }
    Process *process = trace->processes.items;
    process->first_time = MIN(head->first_time, head->last_time);
    process->last_time = head->last_time;
    process->oddities[ODDITY_UNUSABLE_VALUE] += decoder->unusable_values;
    /* No statistics were kept, and this makes readers work them out from the tables. */
    trace->windowed = true;
    if (ring_check_tables(trace, head->kept_from, error) &&
        (trace_cut(trace, (TimeRange){head->kept_from, head->kept_to}) ||
         fail_memory(error, trace->budget)))
        return trace;
    trace_release(trace);
    return NULL;
}
