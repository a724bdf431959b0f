#include "store/table_write.h"

#include <sys/param.h>

enum {
    /* Added to a patch's column if its value is an end, of which the row is to hold the distance
     * from its column 0. */
    PATCH_IS_END = 16,
    COLUMN_SLOTS = 2 * PATCH_IS_END,
    /* A batch may repack every chunk, so batches grow with the table to keep the cost linear. They
     * grow faster at first, while the memory for them is little. */
    SMALLEST_PATCH_BATCH = 1024,
    ROWS_PER_EARLY_PATCH = 2,
    EARLY_ROWS = 1 << 19,
    ROWS_PER_PATCH = 16,
    /* So many patches, on no more than twice as many recent rows, are cheapest applied at once. */
    DENSE_PATCH_BATCH = 16 << 10,
    /* Patches stay in memory when chunks move to disk, so a large batch is held to a share of it.
     */
    LARGE_PATCH_BATCH = 256 << 10,
    RESIDENT_BYTES_PER_PATCH = 128
};

Table *table_new(Budget *budget, TableKind kind)
{
    Table *table = mem_alloc(budget, sizeof *table);
    if (table)
        *table = (Table){.kind = kind, .layout = &table_layouts[kind], .sorted = true};
    return table;
}

void table_clear(Table *table, uint64_t row)
{
    directory_free(&table->chunks);
    vec_free(&table->patches);
    mem_free(table->tail);
    table->tail = NULL;
    table->tail_capacity = 0;
    table->sorted = true;
    table_start_at(table, row);
}

void table_free(Table *table)
{
    if (!table)
        return;
    table_clear(table, 0);
    mem_free(table);
}

static size_t row_size(const Table *table)
{
    return (size_t)table->layout->count * sizeof(int64_t);
}

static size_t tail_rows(const Table *table)
{
    return (size_t)(table->end - table->packed_end);
}

static uint64_t distance_to_shallower(const Table *table, const Chunk *next)
{
    const Directory *chunks = &table->chunks;
    int column = table_depth_column(table);
    for (uint64_t back = 1; column >= 0 && back <= chunks->end - chunks->first;) {
        const DirectoryEntry *earlier = directory_at(chunks, chunks->end - back);
        if (((const Chunk *)earlier->data)->columns[column].min < next->columns[column].min)
            return back;
        if (!earlier->to_shallower)
            break;
        back += earlier->to_shallower;
    }
    return 0;
}

static bool add_chunk(Budget *budget, Table *table, const int64_t *values, size_t stride,
                      size_t rows)
{
    Directory *chunks = &table->chunks;
    DirectoryEntry *entry = directory_reserve(budget, chunks);
    const Chunk *chunk =
        entry ? chunk_pack(budget, table->segments, table->layout, values, stride, rows, entry)
              : NULL;
    if (!chunk)
        return false;
    int64_t reach =
        chunks->end > chunks->first ? directory_at(chunks, chunks->end - 1)->reach : INT64_MIN;
    table->sorted = table->sorted && chunk->columns[0].sorted && values[0] >= reach;
    entry->reach = chunk->columns[0].max > reach ? chunk->columns[0].max : reach;
    entry->to_shallower = distance_to_shallower(table, chunk);
    chunks->end++;
    table->packed_end += rows;
    return true;
}

/* `source` is `table`, or the one that it is a copy of. */
static bool add_chunk_from_tail(Budget *budget, Table *table, const Table *source)
{
    return add_chunk(budget, table, table_cell(source, table->packed_end, 0), source->tail_capacity,
                     tail_rows(table) < CHUNK_ROWS ? tail_rows(table) : CHUNK_ROWS);
}

static bool pack_head_of_tail(Budget *budget, Table *table)
{
    if (!add_chunk_from_tail(budget, table, table))
        return false;
    for (int column = 0; column < table->layout->count && tail_rows(table) > 0; column++) {
        int64_t *values = table_cell(table, table->packed_end, column);
        memcpy(values, values + CHUNK_ROWS, tail_rows(table) * sizeof *values);
    }
    return true;
}

static uint64_t first_patched_chunk(const Table *table)
{
    uint64_t number = table->first_patched / CHUNK_ROWS;
    return number > table->chunks.first ? number : table->chunks.first;
}

/* 1 + how far the patch's chunk is from the first such, or 0 if its row was dropped. */
static size_t patch_group(const Table *table, const Patch *patch)
{
    uint64_t row = patch->row_and_column / COLUMN_SLOTS;
    return row < table->first ? 0 : (size_t)(1 + row / CHUNK_ROWS - first_patched_chunk(table));
}

/* Sorts by group and then age. `ends` comes zeroed, and is given the end of each group. */
static void sort_patches(const Table *table, Patch *sorted, size_t *ends, size_t chunks)
{
    const Patch *patches = table->patches.items;
    for (size_t i = 0; i < table->patches.count; i++)
        ends[patch_group(table, &patches[i]) + 1]++;
    for (size_t group = 1; group <= chunks; group++)
        ends[group] += ends[group - 1];
    for (size_t i = 0; i < table->patches.count; i++)
        sorted[ends[patch_group(table, &patches[i])]++] = patches[i];
}

static bool patch_chunk(Budget *budget, Table *table, uint64_t number, const Patch *patches,
                        size_t count, int64_t *values)
{
    DirectoryEntry *entry = directory_edit(budget, &table->chunks, number);
    if (!entry)
        return false;
    size_t rows = MIN(table->packed_end - number * CHUNK_ROWS, CHUNK_ROWS);
    chunk_unpack(entry->data, table->layout, rows, values, CHUNK_ROWS);
    for (size_t i = 0; i < count; i++) {
        size_t row = patches[i].row_and_column / COLUMN_SLOTS % CHUNK_ROWS;
        size_t column = patches[i].row_and_column % PATCH_IS_END;
        int64_t start = patches[i].row_and_column & PATCH_IS_END ? values[row] : 0;
        values[column * CHUNK_ROWS + row] = patches[i].value - start;
    }
    DirectoryEntry patched = {.reach = entry->reach, .to_shallower = entry->to_shallower};
    if (!chunk_pack(budget, table->segments, table->layout, values, CHUNK_ROWS, rows, &patched))
        return false;
    entry_release(entry);
    *entry = patched;
    return true;
}

/* After a failure the patches stay, and applying some of them twice does no harm. */
static bool apply_patches(Budget *budget, Table *table)
{
    if (table->patches.count == 0)
        return true;
    uint64_t first = first_patched_chunk(table);
    size_t chunks = (size_t)(table->chunks.end - first);
    size_t *ends = mem_zeroed(budget, chunks + 2, sizeof *ends);
    Patch *sorted = ends ? mem_alloc(budget, table->patches.count * sizeof *sorted) : NULL;
    int64_t *values = sorted ? mem_alloc(budget, CHUNK_ROWS * row_size(table)) : NULL;
    bool done = values != NULL;
    if (done)
        sort_patches(table, sorted, ends, chunks);
    for (size_t i = 0; done && i < chunks; i++)
        if (ends[i + 1] > ends[i])
            done = patch_chunk(budget, table, first + i, sorted + ends[i], ends[i + 1] - ends[i],
                               values);
    if (done)
        vec_free(&table->patches);
    mem_free(values);
    mem_free(sorted);
    mem_free(ends);
    return done;
}

bool table_reserve_patches(Budget *budget, Table *table, size_t count)
{
    size_t rows = table_count(table), early_rows = rows < EARLY_ROWS ? rows : EARLY_ROWS;
    size_t batch = SMALLEST_PATCH_BATCH + early_rows / ROWS_PER_EARLY_PATCH + rows / ROWS_PER_PATCH;
    bool is_dense = table->patches.count >= DENSE_PATCH_BATCH &&
                    table->patches.count >= (table->packed_end - table->first_patched) / 2;
    bool is_large = table->patches.count >= LARGE_PATCH_BATCH &&
                    table->patches.count >= budget_resident(budget) / RESIDENT_BYTES_PER_PATCH;
    if ((is_dense || is_large || table->patches.count >= batch) && !apply_patches(budget, table))
        return false;
    return vec_reserve(budget, &table->patches, count);
}

void table_add_patch(Table *table, uint64_t row, int column, int64_t value)
{
    if (table->patches.count == 0 || row < table->first_patched)
        table->first_patched = row;
    table->patches.items[table->patches.count++] =
        (Patch){row * COLUMN_SLOTS + (size_t)column, value};
}

bool table_patch_end(Budget *budget, Table *table, uint64_t row, int column, int64_t ts)
{
    if (!table_reserve_patches(budget, table, 1))
        return false;
    table_add_patch(table, row, column + PATCH_IS_END, ts);
    return true;
}

bool table_make_room(Budget *budget, Table *table)
{
    /* Only the few zones that were open in a chunk can patch it, so there is nothing to gain by
     * waiting, and until then the chunk is larger than it need be. */
    if (table->kind == TABLE_ZONES && table->chunks.end % PAGE_ENTRIES == 0 &&
        !apply_patches(budget, table))
        return false;
    if (table->tail_capacity == TAIL_ROWS)
        return pack_head_of_tail(budget, table);

    /* Only the last chunk may be short, so one that sealing left goes back into the tail. */
    size_t loose = table->packed_end % CHUNK_ROWS;
    if (loose && !apply_patches(budget, table))
        return false;
    size_t capacity = (table->tail_capacity + loose) * 2 + 4;
    capacity = capacity < TAIL_ROWS ? capacity : TAIL_ROWS;
    int64_t *tail = mem_resize(budget, table->tail, capacity * row_size(table));
    if (!tail)
        return false;
    for (size_t column = (size_t)table->layout->count - 1; column > 0; column--)
        memmove(tail + column * capacity, tail + column * table->tail_capacity,
                tail_rows(table) * sizeof *tail);
    table->tail = tail;
    table->tail_capacity = capacity;
    if (loose) {
        table->packed_end -= loose;
        chunk_unpack(table_chunk(table, table->packed_end), table->layout, loose, tail, capacity);
        directory_drop_from(&table->chunks, table->packed_end / CHUNK_ROWS);
    }
    return true;
}

int64_t table_peek(const Table *table, uint64_t row, int column)
{
    if (row < table->packed_end)
        return table_get(table, row, column);
    return *table_cell(table, row, column);
}

bool table_seal(Budget *budget, Table *table)
{
    while (tail_rows(table) > 0)
        if (!pack_head_of_tail(budget, table))
            return false;
    mem_free(table->tail);
    table->tail = NULL;
    table->tail_capacity = 0;
    return apply_patches(budget, table);
}

Table *table_share(Budget *budget, Table *table, Budget *writer_budget)
{
    if (writer_budget && !apply_patches(writer_budget, table))
        return NULL;
    Table *copy = mem_copy(budget, table, sizeof *table);
    if (!copy)
        return NULL;
    copy->tail = NULL;
    copy->tail_capacity = 0;
    copy->segments = NULL;
    copy->chunks = (Directory){.first = table->chunks.first};
    memset(&copy->patches, 0, sizeof copy->patches);

    bool done = directory_share(budget, &copy->chunks, &table->chunks);
    while (done && tail_rows(copy) > 0)
        done = add_chunk_from_tail(budget, copy, table);
    if (done)
        return copy;
    table_free(copy);
    return NULL;
}

void table_drop_before(Table *table, int64_t ts)
{
    while (table->first < table->end && table_peek(table, table->first, 0) < ts) {
        uint64_t number = table->first / CHUNK_ROWS, chunk_end = (number + 1) * CHUNK_ROWS;
        bool goes_whole = chunk_end <= table->packed_end &&
                          directory_at(&table->chunks, number)->reach + table->bias[0] < ts;
        table->first = goes_whole ? chunk_end : table->first + 1;
    }
    uint64_t packed_first = table->first < table->packed_end ? table->first : table->packed_end;
    if (packed_first / CHUNK_ROWS > table->chunks.first)
        directory_drop_before(&table->chunks, packed_first / CHUNK_ROWS);
}

bool table_drop_from(Budget *budget, Table *table, int64_t ts)
{
    uint64_t end = table->end;
    while (end > table->first && table_get(table, end - 1, 0) >= ts)
        end--;
    if (end == table->end)
        return true;
    int64_t *values = mem_alloc(budget, CHUNK_ROWS * row_size(table));
    if (!values)
        return false;
    size_t loose = end % CHUNK_ROWS;
    chunk_unpack(table_chunk(table, end), table->layout, loose, values, CHUNK_ROWS);
    directory_drop_from(&table->chunks, end / CHUNK_ROWS);
    table->end = end;
    table->packed_end = end - loose;
    bool done = loose == 0 || add_chunk(budget, table, values, CHUNK_ROWS, loose);
    mem_free(values);
    return done;
}
