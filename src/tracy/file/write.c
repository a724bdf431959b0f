#include "tracy/file/write.h"

#include <inttypes.h>
#include <sys/param.h>

void writer_poll(Writer *writer)
{
    uint64_t total = writer->rehearsing ? 0 : writer->expected_bytes;
    if (!progress_report(writer->progress, writer->report.uncompressed_bytes, total, writer->error))
        longjmp(writer->exit, 1);
}

void writer_out_of_memory(Writer *writer)
{
    budget_explain(writer->scratch, writer->error);
    longjmp(writer->exit, 1);
}

void *writer_zeroed(Writer *writer, size_t count, size_t size)
{
    void *block = mem_zeroed(writer->scratch, count, size);
    need(writer, block != NULL);
    return block;
}

void writer_flush(Writer *writer)
{
    size_t size = BLOCK_SIZE - (size_t)(writer->end - writer->next);
    *(writer->rehearsing ? &writer->expected_bytes : &writer->report.uncompressed_bytes) += size;
    if (!writer->rehearsing && !output_submit(writer->output, size, writer->error))
        longjmp(writer->exit, 1);
    writer->next = output_block(writer->output);
    writer->end = writer->next + BLOCK_SIZE;
    writer_poll(writer);
}

void put_across_blocks(Writer *writer, const void *data, size_t size)
{
    for (const uint8_t *bytes = data; size > 0;) {
        size_t room = (size_t)(writer->end - writer->next), piece = size < room ? size : room;
        memcpy(writer->next, bytes, piece);
        writer->next += piece;
        bytes += piece;
        size -= piece;
        if (writer->next == writer->end)
            writer_flush(writer);
    }
}

void put_u24(Writer *writer, uint32_t value)
{
    put(writer, &value, 3);
}

void put_blob(Writer *writer, StringId blob)
{
    if (writer->rehearsing)
        return;
    size_t size;
    void *data = trace_blob(writer->trace, blob, writer->scratch, &size);
    need(writer, data != NULL);
    PUT(writer, uint32_t, (uint32_t)size);
    put(writer, data, size);
    mem_free(data);
}

size_t put_count(Writer *writer)
{
    if (writer->rehearsing)
        need(writer, vec_push(writer->scratch, &writer->list_counts, 0));
    PUT(writer, uint64_t, writer->list_counts.items[writer->next_list]);
    return writer->next_list++;
}

static uint64_t thread_key(uint32_t process, uint64_t tid)
{
    const uint64_t both[] = {process, tid};
    return hash_bytes(both, sizeof both);
}

uint64_t file_tid(const Writer *writer, uint32_t process, uint64_t tid)
{
    const uint64_t *changed = map_find(&writer->changed_tids, thread_key(process, tid));
    return changed && tid ? *changed : tid;
}

void plan_threads(Writer *writer)
{
    enum { PROCESS_SHIFT = 40 }; /* above the system's ids, and those of fibers */
    const Trace *trace = writer->trace;
    Map taken = {0};
    writer->tids = writer_zeroed(writer, trace->threads.count, sizeof *writer->tids);
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        uint64_t tid = thread->tid;
        if (map_find(&taken, tid)) {
            tid ^= (uint64_t)thread->process << PROCESS_SHIFT;
            while (map_find(&taken, tid))
                tid += (uint64_t)trace->processes.count << PROCESS_SHIFT | 1;
            need(writer, map_put(writer->scratch, &writer->changed_tids,
                                 thread_key(thread->process, thread->tid), tid));
            count_change(writer, CHANGE_THREAD_IDS, 1);
        }
        need(writer, map_put(writer->scratch, &taken, tid, 0));
        writer->tids[i] = tid;
        count_change(writer, CHANGE_THREADS_UNNUMBERED, file_thread((int64_t)i) == 0);
    }
    map_free(&taken);
}

int16_t file_site(const Writer *writer, int64_t site)
{
    return (int16_t)(site == ABSENT ? 0 : writer->site_numbers[site]);
}

bool in_saved_range(const Writer *writer, int64_t ts)
{
    return ts >= writer->options.range.from && ts < writer->options.range.to;
}

Rows rows_in_range(const Writer *writer, const Table *table)
{
    TimeRange range = writer->options.range;
    return (Rows){range.from == INT64_MIN ? table->first : table_seek(table, range.from),
                  range.to == INT64_MAX ? table->end : table_seek(table, range.to)};
}

Span take_span(Rows *rows)
{
    uint64_t first = rows->first, chunk_end = (first / CHUNK_ROWS + 1) * CHUNK_ROWS;
    rows->first = chunk_end < rows->end ? chunk_end : rows->end;
    return (Span){first, (size_t)(rows->first - first)};
}

void walk_start(Walk *walk, Writer *writer, const Table *table)
{
    walk->table = table;
    memset(&walk->order, 0, sizeof walk->order);
    if (!table || table->sorted) {
        walk->left = table ? rows_in_range(writer, table) : (Rows){0};
        return;
    }
    int64_t *times = walk->columns[0];
    Span span;
    for (Scan scan = table_scan(table, writer->options.range); scan_next(&scan, &span);) {
        table_read(table, span, 0, times);
        for (size_t i = 0; i < span.count; i++)
            add_entry(writer, &walk->order, (Entry){.order = times[i], .row = span.first + i});
    }
    sort_entries(writer, &walk->order);
    walk->left = (Rows){0, walk->order.count};
}

bool walk_next(Walk *walk)
{
    if (walk->left.first >= walk->left.end) {
        vec_free(&walk->order);
        walk->count = 0;
        return false;
    }
    const Table *table = walk->table;
    Span span = take_span(&walk->left);
    for (int column = 0; column < table->layout->count; column++) {
        if (table->sorted)
            table_read(table, span, column, walk->columns[column]);
        for (size_t i = 0; !table->sorted && i < span.count; i++)
            walk->columns[column][i] =
                table_get(table, walk->order.items[span.first + i].row, column);
    }
    walk->count = span.count;
    return true;
}

bool sweep_next(Sweep *sweep)
{
    for (; sweep->process < sweep->trace->processes.count; sweep->process++, sweep->next = 0) {
        const Table *table = trace_process_table(sweep->trace, sweep->process, sweep->kind);
        if (sweep->next < table_count(table)) {
            sweep->row = table->first + sweep->next++;
            table_get_row(table, sweep->row, sweep->values);
            return true;
        }
    }
    return false;
}

void add_entry(Writer *writer, Entries *entries, Entry entry)
{
    need(writer, vec_push(writer->scratch, entries, entry));
}

static inline bool is_before(const Entry *a, const Entry *b)
{
    if (a->group != b->group)
        return a->group < b->group;
    if (a->order != b->order)
        return a->order < b->order;
    return a->owner != b->owner ? a->owner < b->owner : a->row < b->row;
}

/* Merges the sorted runs on either side of `right`, moving only the entries that overlap. */
static void merge_runs(Writer *writer, Entries *spare, const Entry *first, Entry *right,
                       const Entry *end)
{
    Entry *out = right;
    while (out > first && is_before(right, out - 1))
        out--;
    spare->count = 0;
    need(writer, vec_append(writer->scratch, spare, out, (size_t)(right - out)));
    for (size_t left = 0; left < spare->count;)
        *out++ =
            right < end && is_before(right, &spare->items[left]) ? *right++ : spare->items[left++];
}

/* Events come nearly in order. Unlike qsort, this then takes little time and memory. */
void sort_entries(Writer *writer, Entries *entries)
{
    Entries spare = {0};
    Entry *items = entries->items;
    size_t count = entries->count;
    for (size_t run = 1; run < count; run *= 2) {
        for (size_t right = run; right < count; right += 2 * run)
            if (is_before(&items[right], &items[right - 1]))
                merge_runs(writer, &spare, items + right - run, items + right,
                           items + MIN(right + run, count));
        writer_poll(writer);
    }
    vec_free(&spare);
}

size_t group_end(const Entries *entries, size_t first)
{
    size_t end = first;
    while (end < entries->count && entries->items[end].group == entries->items[first].group)
        end++;
    return end;
}
