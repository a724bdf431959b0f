#include "sql/scan.h"

#include "analysis/zones/track.h"
#include "sql/declare.h"

#include <math.h>
#include <sys/param.h>

enum { WORK_BETWEEN_CHECKS = 4 * CHUNK_ROWS };

bool sql_source_open(SqlSource *source, Error *error)
{
    const SqlTable *table = source->table;
    for (const SqlColumn *column = table->columns; column->name; column++) {
        if (strcmp(column->name, "ts") == 0)
            source->time_column = column;
        if (strcmp(column->name, "tid") == 0 && column->decoder->is_tid)
            source->thread_column = column;
    }
    source->part_count = table->part_count ? table->part_count(source->trace) : 0;
    return !table->prepare || table->prepare(source, error);
}

bool sql_is_seekable(const SqlColumn *column)
{
    const char *suffix = strrchr(column->name, '_');
    return column->seek ||
           (column->origin == FROM_STORE && strcmp(suffix ? suffix + 1 : column->name, "ts") == 0);
}

/* Values */

static int64_t raw_value(SqlRow *row, const SqlColumn *column)
{
    uint64_t field = 0;
    switch (column->origin) {
    case FROM_PART_INDEX:
        return (int64_t)row->part_index;
    case FROM_PROCESS:
        return row->part.process;
    case FROM_FIELD: /* little-endian, like the store */
        memcpy(&field, (const char *)row->part.item + column->at, column->size);
        return (int64_t)field;
    case FROM_STORE:
        return stored_value(row, (int)column->at);
    default:
        return column->compute(row);
    }
}

Cell sql_decode(const Trace *trace, const SqlDecoder *decoder, int64_t raw)
{
    if (decoder->type == CELL_REAL) {
        double real = bits_to_double(raw);
        return (Cell){isnan(real) ? CELL_NULL : CELL_REAL, .real = real};
    }
    if (raw != ABSENT && decoder->text) {
        const char *text = decoder->text(trace, raw);
        return (Cell){text ? CELL_TEXT : CELL_NULL, .text = text};
    }
    if (raw != ABSENT && decoder->integer)
        raw = decoder->integer(trace, raw);
    return (Cell){raw == ABSENT ? CELL_NULL : CELL_INTEGER, .integer = raw};
}

Cell sql_row_value(SqlRow *row, const SqlColumn *column)
{
    return sql_decode(row->source->trace, column->decoder, raw_value(row, column));
}

static bool passes(const SqlScan *scan, const SqlCondition *condition, int64_t raw)
{
    Cell value = sql_decode(scan->row.source->trace, condition->column->decoder, raw);
    if (value.type == CELL_NULL)
        return condition->test == SQL_IS_NULL;
    if (condition->test == SQL_IS_BETWEEN)
        return value.integer >= condition->min && value.integer <= condition->max;
    if (condition->test == SQL_IS_TEXT)
        return strcmp(value.text, condition->text) == 0;
    return condition->test == SQL_IS_NOT_NULL;
}

/* Starting */

static void add_condition(SqlScan *scan, SqlCondition condition)
{
    for (size_t i = 0; i < scan->condition_count && condition.test == SQL_IS_BETWEEN; i++) {
        SqlCondition *other = &scan->conditions[i];
        if (other->column == condition.column && other->test == SQL_IS_BETWEEN) {
            other->min = MAX(other->min, condition.min);
            other->max = MIN(other->max, condition.max);
            return;
        }
    }
    scan->conditions[scan->condition_count++] = condition;
}

static void limit_parts(SqlScan *scan, int64_t min, int64_t max)
{
    scan->next_part = MAX(scan->next_part, (size_t)MAX(min, 0));
    scan->end_part = max < 0 ? 0 : MIN(scan->end_part, (size_t)max + 1);
}

static void limit_to_zone(SqlScan *scan, int64_t id, bool its_descendants)
{
    const SqlSource *source = scan->row.source;
    Track track;
    uint64_t row;
    if (!track_locate(source->trace, id, &track, &row) ||
        track.zones->kind != source->table->kind) {
        scan->end_part = 0;
        return;
    }
    limit_parts(scan, (int64_t)track.index, (int64_t)track.index);
    uint64_t end = row + 1;
    if (its_descendants)
        end = zone_subtree_end(track.zones, row++);
    scan->first_row = MAX(scan->first_row, row);
    scan->end_row = MIN(scan->end_row, end);
}

static void follow_key(SqlScan *scan, const SqlCondition *range)
{
    SqlKey key = range->column->key;
    if (range->min > range->max)
        scan->end_part = 0;
    else if (key == KEY_PART)
        limit_parts(scan, range->min, range->max);
    else if (key != KEY_NONE && range->min == range->max)
        limit_to_zone(scan, range->min, key == KEY_PARENT_ZONE);
}

static void rewind_scan(SqlScan *scan, size_t first_part, size_t end_part, uint64_t first_row,
                        uint64_t end_row)
{
    scan->next_part = first_part;
    scan->end_part = end_part;
    scan->first_row = first_row;
    scan->end_row = end_row;
    scan->rows.next = scan->rows.end = 0;
    scan->picked_count = scan->next_picked = 0;
}

void sql_scan_begin(SqlScan *scan, const SqlSource *source, const SqlCondition *conditions,
                    size_t count)
{
    scan->row = (SqlRow){source};
    scan->work = scan->expected_work = scan->condition_count = 0;
    scan->next_check = WORK_BETWEEN_CHECKS;
    rewind_scan(scan, 0, source->part_count, 0, UINT64_MAX);

    for (size_t i = 0; i < count; i++)
        add_condition(scan, conditions[i]);
    const SqlColumn *time = source->time_column;
    TimeRange range = source->filter.range;
    if (time && (time->required || filter_has_range(&source->filter)))
        add_condition(scan, (SqlCondition){time, SQL_IS_BETWEEN, range.from,
                                           range.to - (range.to != INT64_MIN)});
    for (size_t i = 0; i < scan->condition_count; i++)
        if (scan->conditions[i].test == SQL_IS_BETWEEN)
            follow_key(scan, &scan->conditions[i]);
}

void sql_scan_only(SqlScan *scan, size_t part, uint64_t row)
{
    rewind_scan(scan, part, part + 1, row, row + 1);
}

void sql_scan_stop(SqlScan *scan)
{
    rewind_scan(scan, 0, 0, 0, 0);
}

/* Parts */

static bool part_passes(SqlScan *scan)
{
    SqlRow *row = &scan->row;
    const Filter *filter = &row->source->filter;
    const SqlColumn *thread = row->source->thread_column;
    if (row->part.first == row->part.end ||
        (row->part.process != ABSENT && !filter_has_process(filter, (size_t)row->part.process)) ||
        (thread && sql_is_part_wide(thread) && !filter_has_thread(filter, raw_value(row, thread))))
        return false;
    for (size_t i = 0; i < scan->condition_count; i++) {
        const SqlCondition *condition = &scan->conditions[i];
        if (sql_is_part_wide(condition->column) &&
            !passes(scan, condition, raw_value(row, condition->column)))
            return false;
    }
    return true;
}

static void seek_range(SqlScan *scan, const SqlCondition *range)
{
    const SqlColumn *column = range->column;
    const Table *events = scan->row.part.events;
    SqlRowRange *rows = &scan->rows;
    if (column->key == KEY_ZONE && events->kind == TABLE_ZONES) {
        int64_t base = zone_id(scan->row.source->trace, scan->row.part_index, 0);
        rows->next = MAX(rows->next, range->min > base ? (uint64_t)(range->min - base) : 0);
        rows->end = MIN(rows->end, range->max >= base ? (uint64_t)(range->max - base) + 1 : 0);
    } else if (column->seek) {
        TimeRange times = {range->min, range->max + (range->max < INT64_MAX)};
        column->seek(&scan->row, times, &rows->next, &rows->end);
    } else if (column == scan->row.source->time_column && column->origin == FROM_STORE &&
               column->at == 0) {
        rows->next = MAX(rows->next, table_seek(events, range->min));
        if (events->sorted && range->max < INT64_MAX)
            rows->end = MIN(rows->end, table_seek(events, range->max + 1));
    }
}

static void enter_part(SqlScan *scan, size_t index)
{
    const SqlSource *source = scan->row.source;
    scan->row = (SqlRow){source, index, source->table->part(source, index)};
    scan->work++;
    if (!part_passes(scan))
        return;
    scan->rows.next = MAX(scan->row.part.first, scan->first_row);
    scan->rows.end = MIN(scan->row.part.end, scan->end_row);
    for (size_t i = 0; i < scan->condition_count && scan->rows.next + 1 < scan->rows.end; i++)
        if (scan->conditions[i].test == SQL_IS_BETWEEN)
            seek_range(scan, &scan->conditions[i]);
}

/* Spans */

/* Whether a chunk's bounds on the stored numbers are bounds on the column's values. */
static bool has_bounds(const SqlColumn *column)
{
    return column->origin == FROM_STORE && column->decoder->type == CELL_INTEGER &&
           (!column->decoder->integer || column->decoder->only_hides);
}

static bool whole_chunk_passes(const SqlScan *scan, const SqlCondition *condition)
{
    const SqlColumn *column = condition->column;
    if (!has_bounds(column) || column->decoder->integer || condition->test == SQL_IS_NULL)
        return false;
    Bounds bounds = table_bounds(scan->row.part.events, scan->span_first, (int)column->at);
    return !bounds.has_absent && (condition->test == SQL_IS_NOT_NULL ||
                                  (bounds.min >= condition->min && bounds.max <= condition->max));
}

static bool chunk_may_pass(const SqlScan *scan, const SqlCondition *condition)
{
    const SqlColumn *column = condition->column;
    if (!has_bounds(column))
        return true;
    Bounds bounds = table_bounds(scan->row.part.events, scan->span_first, (int)column->at);
    if (condition->test == SQL_IS_NULL)
        return bounds.has_absent;
    return bounds.min <= bounds.max &&
           (condition->test != SQL_IS_BETWEEN ||
            (bounds.min <= condition->max && bounds.max >= condition->min));
}

static int64_t picked_raw(SqlScan *scan, const SqlColumn *column, size_t i)
{
    scan->row.number = scan->span_first + scan->picked[i];
    return raw_value(&scan->row, column);
}

/* Where a chunk holds few different values, as it does of sites, each is tested only once. */
static bool pick_by_verdicts(SqlScan *scan, const SqlCondition *condition, Span span)
{
    enum { UNTESTED, FAILS, PASSES };
    const Table *events = scan->row.part.events;
    const SqlColumn *column = condition->column;
    if (column->origin != FROM_STORE || scan->picked_count < CHUNK_ROWS / 8)
        return false;
    Bounds bounds = table_bounds(events, span.first, (int)column->at);
    uint8_t verdicts[CHUNK_ROWS] = {0};
    int64_t raws[CHUNK_ROWS];
    table_read(events, span, (int)column->at, raws);
    size_t kept = 0;
    for (size_t i = 0; i < scan->picked_count; i++) {
        int64_t raw = raws[scan->picked[i]];
        uint64_t slot = (uint64_t)raw - (uint64_t)bounds.min;
        uint8_t unshared = UNTESTED, *verdict = slot < CHUNK_ROWS ? &verdicts[slot] : &unshared;
        if (*verdict == UNTESTED)
            *verdict = passes(scan, condition, raw) ? PASSES : FAILS;
        scan->picked[kept] = scan->picked[i];
        kept += *verdict == PASSES;
    }
    scan->picked_count = kept;
    return true;
}

static void pick_by_rows(SqlScan *scan, const SqlCondition *condition)
{
    size_t kept = 0;
    for (size_t i = 0; i < scan->picked_count; i++)
        if (passes(scan, condition, picked_raw(scan, condition->column, i)))
            scan->picked[kept++] = scan->picked[i];
    scan->picked_count = kept;
}

static void pick_by_thread(SqlScan *scan)
{
    const SqlSource *source = scan->row.source;
    const SqlColumn *thread = source->thread_column;
    if (!source->filter.threads || !thread || sql_is_part_wide(thread))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < scan->picked_count; i++)
        if (filter_has_thread(&source->filter, picked_raw(scan, thread, i)))
            scan->picked[kept++] = scan->picked[i];
    scan->picked_count = kept;
}

static void enter_span(SqlScan *scan)
{
    uint64_t first = scan->rows.next;
    Span span = {first, MIN(scan->rows.end - first, CHUNK_ROWS - first % CHUNK_ROWS)};
    scan->rows.next += span.count;
    scan->span_first = first;
    scan->picked_count = scan->next_picked = 0;
    scan->work++;
    for (size_t i = 0; i < scan->condition_count; i++)
        if (!chunk_may_pass(scan, &scan->conditions[i]))
            return;

    scan->work += span.count;
    for (; scan->picked_count < span.count; scan->picked_count++)
        scan->picked[scan->picked_count] = (uint16_t)scan->picked_count;
    /* Stored columns are the cheaper ones to test, so they go first. */
    for (SqlOrigin origin = FROM_STORE; origin <= FROM_ROW; origin++) {
        for (size_t i = 0; i < scan->condition_count; i++) {
            const SqlCondition *condition = &scan->conditions[i];
            if (condition->column->origin == origin && !whole_chunk_passes(scan, condition) &&
                !pick_by_verdicts(scan, condition, span))
                pick_by_rows(scan, condition);
        }
    }
    pick_by_thread(scan);
}

SqlStep sql_scan_next(SqlScan *scan, Error *error)
{
    while (scan->next_picked == scan->picked_count) {
        if (scan->work >= scan->next_check) {
            scan->next_check = scan->work + WORK_BETWEEN_CHECKS;
            if (!progress_report(scan->row.source->progress, scan->work, scan->expected_work,
                                 error))
                return SQL_FAILED;
        }
        if (scan->rows.next < scan->rows.end)
            enter_span(scan);
        else if (scan->next_part < scan->end_part)
            enter_part(scan, scan->next_part++);
        else
            return SQL_DONE;
    }
    scan->row.number = scan->span_first + scan->picked[scan->next_picked++];
    return SQL_ROW;
}

size_t sql_scan_read_rows(SqlScan *scan, Cell *cells)
{
    SqlRow *row = &scan->row;
    const SqlColumn *columns = row->source->table->columns;
    const uint16_t *picked = scan->picked + scan->next_picked - 1;
    size_t width = sql_column_count(row->source->table);
    size_t count = scan->picked_count - scan->next_picked + 1;
    for (size_t column = 0; column < width; column++) {
        if (sql_is_part_wide(&columns[column])) {
            Cell same = sql_row_value(row, &columns[column]);
            for (size_t i = 0; i < count; i++)
                cells[i * width + column] = same;
        } else if (columns[column].origin == FROM_STORE) {
            int64_t raw[CHUNK_ROWS];
            Span span = {scan->span_first, (size_t)picked[count - 1] + 1};
            table_read(row->part.events, span, (int)columns[column].at, raw);
            for (size_t i = 0; i < count; i++)
                cells[i * width + column] =
                    sql_decode(row->source->trace, columns[column].decoder, raw[picked[i]]);
        }
    }
    /* Computed columns share work within a row. */
    for (size_t i = 0; i < count; i++) {
        row->number = scan->span_first + picked[i];
        for (size_t column = 0; column < width; column++)
            if (columns[column].origin == FROM_ROW)
                cells[i * width + column] = sql_row_value(row, &columns[column]);
    }
    scan->next_picked = scan->picked_count;
    return count;
}

bool sql_source_count(const SqlSource *source, uint64_t *count, Error *error)
{
    SqlScan scan;
    sql_scan_begin(&scan, source, NULL, 0);
    *count = 0;
    if (scan.condition_count == 0 && !source->filter.threads) {
        for (size_t part = 0; part < source->part_count; part++) {
            enter_part(&scan, part);
            *count += scan.rows.end - scan.rows.next;
            scan.rows.next = scan.rows.end;
        }
        return true;
    }
    SqlStep step;
    while ((step = sql_scan_next(&scan, error)) == SQL_ROW)
        ++*count;
    return step == SQL_DONE;
}
