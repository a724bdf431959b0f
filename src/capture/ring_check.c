#include "capture/ring_check.h"

#include "store/table_write.h"

#include <math.h>
#include <sys/param.h>

bool ring_value_fits(const RingField *field, int64_t value)
{
    switch (field->type) {
    case FIELD_NUMBER:
        return (uint64_t)value <= field->most;
    case FIELD_SIGNED_BYTE:
        return value >= INT8_MIN && value <= UINT8_MAX;
    case FIELD_DOUBLE:
        return isfinite(bits_to_double(value));
    case FIELD_TIME:
    case FIELD_MOMENT:
        return value == ABSENT ? field->type == FIELD_MOMENT
                               : value >= -TIME_LIMIT && value <= TIME_LIMIT;
    case FIELD_SIZE:
    case FIELD_AMOUNT:
        return value == ABSENT ? field->type == FIELD_AMOUNT : (uint64_t)value <= 2 * TIME_LIMIT;
    default:
        return true;
    }
}

/* A reference is from `first` to before `end`. */
typedef struct {
    uint64_t first, end;
} Targets;

static Targets targets_of(const Trace *trace, FieldType type)
{
    if (type == FIELD_EXTRA || type == FIELD_IMAGE) {
        const Table *rows =
            trace_process_table(trace, 0, type == FIELD_EXTRA ? TABLE_EXTRAS : TABLE_IMAGES);
        return (Targets){1 + rows->first, 1 + rows->end};
    }
    return (Targets){0, type == FIELD_CALLSTACK ? trace->callstacks.count
                        : type >= FIELD_THREAD  ? trace->threads.count
                                                : trace->sites.count};
}

static bool check_references(Trace *trace, Table *table, const RingField *field, Error *error)
{
    int column = (int)field->place;
    Targets targets = targets_of(trace, field->type);
    bool may_be_absent = field->type == FIELD_SITE_OR_NONE || field->type == FIELD_THREAD_OR_NONE;
    bool is_row = field->type == FIELD_EXTRA || field->type == FIELD_IMAGE;
    for (uint64_t row = table->first - table->first % CHUNK_ROWS;
         table_count(table) && row < table->end;) {
        Span span = {row, (size_t)MIN(CHUNK_ROWS, table->end - row)};
        int64_t values[CHUNK_ROWS];
        table_read(table, span, column, values);
        for (size_t i = 0; i < span.count; i++, row++) {
            if ((uint64_t)values[i] - targets.first < targets.end - targets.first ||
                (values[i] == ABSENT && may_be_absent) || (values[i] == 0 && is_row))
                continue;
            if (row >= table->first && !is_row)
                return fail(error, ERROR_DAMAGED,
                            "an event in the recording refers to a site, thread or call stack "
                            "that is not there");
            if (!table_set(trace->budget, table, row, column, 0))
                return fail_memory(error, trace->budget);
        }
    }
    return true;
}

static bool is_nested(const Table *table)
{
    int column = table_depth_column(table);
    int64_t depths[CHUNK_ROWS], previous = INT64_MAX - 1;
    Span span;
    for (Scan scan = table_scan(table, ALL_TIME); column >= 0 && scan_next(&scan, &span);) {
        table_read(table, span, column, depths);
        for (size_t i = 0; i < span.count; previous = depths[i++])
            if (depths[i] > previous + 1)
                return false;
    }
    return true;
}

/* Pairs of columns of which one is never present without the other. */
static bool are_ends_whole(const Table *table)
{
    static const struct {
        TableKind kind;
        int column, needed;
    } pairs[] = {{TABLE_ZONES, ZONE_DUR, ZONE_SELF},
                 {TABLE_SWITCHES, SWITCH_DUR, SWITCH_START},
                 {TABLE_ALLOCATIONS, ALLOC_LIFETIME, ALLOC_FREE_THREAD}};
    int64_t values[CHUNK_ROWS], needed[CHUNK_ROWS];
    Span span;
    for (size_t k = 0; k < COUNT_OF(pairs); k++)
        for (Scan scan = table_scan(table, ALL_TIME);
             table->kind == pairs[k].kind && scan_next(&scan, &span);) {
            if (!table_bounds(table, span.first, pairs[k].needed).has_absent)
                continue;
            table_read(table, span, pairs[k].column, values);
            table_read(table, span, pairs[k].needed, needed);
            for (size_t i = 0; i < span.count; i++)
                if (values[i] != ABSENT && needed[i] == ABSENT)
                    return false;
        }
    return true;
}

bool ring_check_tables(Trace *trace, int64_t from, Error *error)
{
    for (size_t i = 0; i < trace->tables.count; i++)
        if (trace->tables.items[i]->layout->types[0] == COLUMN_TIME)
            table_drop_before(trace->tables.items[i], from);
    for (const RingTable *layout = ring_tables; layout < ring_tables + RING_TABLE_KINDS; layout++) {
        Table *table;
        for (size_t owner = 0; (table = ring_table_in(trace, layout, owner)); owner++) {
            for (const RingField *field = layout->fields; field->type; field++)
                if (field->type >= FIELD_SITE && !check_references(trace, table, field, error))
                    return false;
            if (!table_seal(trace->budget, table))
                return fail_memory(error, trace->budget);
            bool needs_order =
                layout->kind == TABLE_FRAMES && trace->frame_sets.items[owner].continuous;
            if (!is_nested(table) || !are_ends_whole(table) || (needs_order && !table->sorted))
                return fail(error, ERROR_DAMAGED,
                            "events in the recording are out of order, or half ended");
        }
    }
    return true;
}
