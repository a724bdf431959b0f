#include "capture/ring_encode.h"

#include <sys/param.h>

_Static_assert((int)CHUNK_ROWS <= RING_BATCH, "a span of rows is encoded as one batch");

typedef struct {
    const Trace *before, *after;
    RingSink sink;
    Budget *budget;
    bool failed;
    Map string_numbers; /* by StringId */
    int64_t values[MOST_RING_FIELDS][RING_BATCH];
    uint8_t plane[RING_BATCH];
} Encoder;

static void put(Encoder *encoder, const void *data, size_t size)
{
    encoder->failed = encoder->failed || !encoder->sink.put(encoder->sink.context, data, size);
}

static void put_step(Encoder *encoder, RingStep step)
{
    put(encoder, &step, sizeof step);
}

static int64_t put_string(Encoder *encoder, uint64_t key, const char *text, size_t size)
{
    uint64_t *number = map_slot(encoder->budget, &encoder->string_numbers, key);
    encoder->failed |= !number;
    if (number && !*number) {
        *number = encoder->string_numbers.count;
        put_step(encoder, (RingStep){RING_STRING, .row = size});
        put(encoder, text, size);
    }
    return number ? (int64_t)*number : 0;
}

/* Puts the strings that are new to the segment, and turns all ids into numbers. */
static void number_strings(Encoder *encoder, const RingField *field, int64_t *values, size_t count)
{
    for (size_t i = 0; i < count && (field->type == FIELD_STRING || field->type == FIELD_BLOB);
         i++) {
        size_t size;
        const char *text = strings_get(&encoder->after->strings, values[i], &size);
        values[i] = text ? put_string(encoder, (uint64_t)values[i], text, size) : 0;
    }
}

/* The values are overwritten. */
static void put_run(Encoder *encoder, FieldType type, int64_t *values, size_t count)
{
    uint64_t *codes = (uint64_t *)values;
    if (type == FIELD_TIME) {
        put(encoder, values, sizeof *values);
        for (size_t i = count - 1; i > 0; i--)
            codes[i] -= codes[i - 1];
        codes[0] = 0;
    }
    uint64_t first = ring_code(values[0]), varying = 0;
    for (size_t i = 0; i < count; i++) {
        codes[i] = ring_code(values[i]);
        varying |= codes[i] ^ first;
    }
    RingRun run = {first};
    for (int byte = 0; byte < 8; byte++)
        run.planes |= (uint8_t)(((uint8_t)(varying >> 8 * byte) != 0) << byte);
    put(encoder, &run, sizeof run);
    uint8_t *restrict plane = encoder->plane;
    for (int byte = 0; byte < 8; byte++) {
        if (!(run.planes >> byte & 1))
            continue;
        for (size_t i = 0; i < count; i++)
            plane[i] = (uint8_t)(codes[i] >> 8 * byte);
        put(encoder, plane, count);
    }
}

/* Puts a step of things or rows, whose fields are in `values`. */
static void put_batch(Encoder *encoder, RingStep step, const RingField *fields)
{
    for (size_t i = 0; fields[i].type; i++)
        number_strings(encoder, &fields[i], encoder->values[i], step.count);
    put_step(encoder, step);
    for (size_t i = 0; fields[i].type; i++)
        put_run(encoder, fields[i].type, encoder->values[i], step.count);
}

static int64_t field_of(ThingArray things, size_t index, const RingField *field)
{
    int64_t value = 0;
    memcpy(&value, things.items + index * things.item_size + field->place, field->size);
    return value;
}

static bool is_new_thing(ThingArray before, ThingArray after, size_t index, const RingField *fields)
{
    if (index >= before.count)
        return true;
    size_t offset = index * after.item_size;
    if (memcmp(before.items + offset, after.items + offset, after.item_size) == 0)
        return false;
    for (const RingField *field = fields; field->type; field++)
        if (field_of(before, index, field) != field_of(after, index, field))
            return true;
    return false;
}

static void put_things(Encoder *encoder, ThingKind kind)
{
    const RingField *fields = ring_thing_fields[kind];
    ThingArray after = ring_things(encoder->after, kind);
    ThingArray before = encoder->before ? ring_things(encoder->before, kind) : (ThingArray){0};
    if (after.count < before.count)
        put_step(encoder, (RingStep){RING_COUNT, (uint8_t)kind, .row = after.count});
    if (!after.items)
        return;
    /* Snapshots that share an array agree on the items that both have. */
    size_t index = before.items == after.items ? before.count : 0;
    while (index < after.count && !encoder->failed) {
        uint16_t count = 0;
        for (; count < RING_BATCH && index + count < after.count &&
               is_new_thing(before, after, index + count, fields);
             count++)
            for (size_t i = 0; fields[i].type; i++)
                encoder->values[i][count] = field_of(after, index + count, &fields[i]);
        if (count)
            put_batch(encoder, (RingStep){RING_THINGS, (uint8_t)kind, .count = count, .row = index},
                      fields);
        index += MAX(count, 1);
    }
}

static Span span_from(uint64_t row, uint64_t end)
{
    return (Span){row, (size_t)MIN(end - row, CHUNK_ROWS - row % CHUNK_ROWS)};
}

/* The first row from `row` on in a chunk that the tables do not share, or `end`. */
static uint64_t next_unshared(const Table *a, const Table *b, uint64_t row, uint64_t end)
{
    while (row < end && table_chunk(a, row) == table_chunk(b, row)) {
        uint64_t chunk = row / CHUNK_ROWS;
        bool shares_page = *directory_page(&a->chunks, chunk) == *directory_page(&b->chunks, chunk);
        uint64_t step = shares_page ? CHUNK_ROWS * PAGE_ENTRIES : CHUNK_ROWS;
        row += step - row % step;
    }
    return MIN(row, end);
}

/* Puts the late values of rows that both tables have. Returns false if they are different rows
 * altogether, as when a table has gone to another owner. */
static bool put_changes(Encoder *encoder, RingStep step, const Table *before, const Table *after,
                        Span span)
{
    const RingField *fields = ring_tables[step.kind].fields;
    int64_t *rows = encoder->values[0], *values = encoder->values[1];
    step.verb = RING_CHANGES;
    for (step.field = 0; fields[step.field].type; step.field++) {
        const RingField *field = &fields[step.field];
        table_read(before, span, (int)field->place, rows);
        table_read(after, span, (int)field->place, values);
        step.count = 0;
        for (size_t i = 0; i < span.count; i++)
            if (rows[i] != values[i]) {
                rows[step.count] = (int64_t)(span.first + i);
                values[step.count++] = values[i];
            }
        if (!step.count)
            continue;
        if (field->place == 0 || (int)field->place == table_depth_column(after))
            return false;
        number_strings(encoder, field, values, step.count);
        put_step(encoder, step);
        put_run(encoder, FIELD_TIME, rows, step.count);
        put_run(encoder, field->type, values, step.count);
    }
    return true;
}

/* Returns whether `after` is `before` with rows dropped, changed and added. */
static bool put_continuation(Encoder *encoder, RingStep step, const Table *before,
                             const Table *after)
{
    if (!before || after->first < before->first || after->end < before->end)
        return false;
    uint64_t end = before->end;
    for (uint64_t row = after->first;
         row < end && (row = next_unshared(before, after, row, end)) < end;) {
        Span span = span_from(row, end);
        if (!put_changes(encoder, step, before, after, span))
            return false;
        row += span.count;
    }
    return true;
}

static void put_table(Encoder *encoder, uint8_t kind, uint32_t owner)
{
    const RingTable *layout = &ring_tables[kind];
    const Table *after = ring_table_in(encoder->after, layout, owner);
    const Table *before = encoder->before ? ring_table_in(encoder->before, layout, owner) : NULL;
    RingStep step = {RING_RESTART, kind, .owner = owner, .row = after->first};
    if (put_continuation(encoder, step, before, after))
        step.row = MAX(after->first, before->end);
    else
        put_step(encoder, step);
    step.verb = RING_ROWS;
    for (; step.row < after->end && !encoder->failed; step.row += step.count) {
        Span span = span_from(step.row, after->end);
        step.count = (uint16_t)span.count;
        for (size_t i = 0; layout->fields[i].type; i++)
            table_read(after, span, (int)layout->fields[i].place, encoder->values[i]);
        put_batch(encoder, step, layout->fields);
    }
}

static void put_oddities(Encoder *encoder)
{
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++) {
        uint64_t count = encoder->after->processes.items[0].oddities[oddity];
        if (count == (encoder->before ? encoder->before->processes.items[0].oddities[oddity] : 0))
            continue;
        const char *name = oddity_name(oddity);
        /* No StringId is as large as this key. */
        int64_t number = put_string(encoder, UINT64_MAX - oddity, name, strlen(name));
        put_step(encoder, (RingStep){RING_ODDITY, .owner = (uint32_t)number, .row = count});
    }
}

bool ring_encode(const Trace *before, const Trace *after, RingLog log, RingSink sink,
                 Budget *budget)
{
    Encoder *encoder = mem_alloc(budget, sizeof *encoder);
    if (!encoder)
        return false;
    encoder->before = before;
    encoder->after = after;
    encoder->sink = sink;
    encoder->budget = budget;
    encoder->failed = false;
    encoder->string_numbers = (Map){0};
    for (ThingKind kind = 0; log == RING_NAMES && kind < THING_KINDS; kind++)
        put_things(encoder, kind);
    for (uint8_t kind = 0; kind < (uint8_t)RING_TABLE_KINDS; kind++) {
        size_t owners = ring_things(after, ring_tables[kind].owner).count;
        for (uint32_t owner = 0; ring_log_of(&ring_tables[kind]) == log && owner < owners; owner++)
            put_table(encoder, kind, owner);
    }
    if (log == RING_NAMES)
        put_oddities(encoder);
    bool done = !encoder->failed;
    map_free(&encoder->string_numbers);
    mem_free(encoder);
    return done;
}
