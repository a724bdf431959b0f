#include "tracyfile/write.h"

#include <inttypes.h>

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

void add_to_count(Writer *writer, size_t count, uint64_t items)
{
    if (writer->rehearsing)
        writer->list_counts.items[count] += items;
}

Text stored_text(const Writer *writer, StringId id)
{
    Text text;
    text.text = strings_get(&writer->trace->strings, id, &text.size);
    return text;
}

Text plain_text(const char *text)
{
    return (Text){text, strlen(text)};
}

static uint64_t label_key(const Writer *writer, const Process *member)
{
    const char *program = trace_name(writer->trace, member->program);
    return hash_bytes(program, strlen(program)) + member->pid;
}

void plan_labels(Writer *writer)
{
    for (size_t i = 0; i < writer->trace->processes.count; i++) {
        uint64_t key = label_key(writer, &writer->trace->processes.items[i]);
        uint64_t *count = map_slot(writer->scratch, &writer->namesakes, key);
        need(writer, count != NULL);
        ++*count;
    }
}

Text labelled(Writer *writer, uint32_t process, const char *text)
{
    if (!writer->is_group)
        return plain_text(text);
    const Process *member = &writer->trace->processes.items[process];
    buffer_truncate(&writer->label, 0);
    buffer_printf(&writer->label, "%s (%" PRIu64, trace_name(writer->trace, member->program),
                  member->pid);
    if (*map_find(&writer->namesakes, label_key(writer, member)) > 1)
        buffer_printf(&writer->label, ", process %u", process);
    buffer_printf(&writer->label, "): %s", text);
    need(writer, !writer->label.failed);
    return (Text){writer->label.data, writer->label.size};
}

uint64_t file_string_number(Writer *writer, Text text)
{
    if (!text.text)
        return 0;
    /* Texts with the same hash take the following keys. */
    for (uint64_t key = hash_bytes(text.text, text.size);; key++) {
        uint64_t *number = map_slot(writer->scratch, &writer->strings_by_hash, key);
        need(writer, number != NULL);
        if (!*number) {
            if (text.text == writer->label.data)
                text.text = mem_copy(writer->scratch, text.text, text.size);
            need(writer, text.text && vec_push(writer->scratch, &writer->strings, text));
            *number = writer->strings.count;
        }
        Text known = writer->strings.items[*number - 1];
        if (known.size == text.size && memcmp(known.text, text.text, text.size) == 0)
            return *number;
    }
}

/* UNKNOWN_NAME is the first string, so that it can stand in for any other. */
uint32_t string_within_limit(Writer *writer, uint64_t number)
{
    count_change(writer, CHANGE_TEXTS, number > LARGEST_U24);
    return number > LARGEST_U24 ? 1 : (uint32_t)number;
}

uint32_t file_text(Writer *writer, Text text)
{
    return string_within_limit(writer, file_string_number(writer, text));
}

uint32_t file_string(Writer *writer, StringId id)
{
    return file_text(writer, stored_text(writer, id));
}

uint32_t file_string_or_unknown(Writer *writer, StringId id)
{
    uint32_t number = file_string(writer, id);
    return number ? number : 1;
}

FileRef file_ref(Writer *writer, Text text)
{
    uint64_t number = file_string_number(writer, text);
    return number ? (FileRef){number - 1, REF_IS_SET | REF_IS_INDEX} : (FileRef){0};
}

uint64_t file_name(Writer *writer, Text text, uint64_t number)
{
    uint64_t address = file_string_number(writer, text);
    Name name = {number << 32 | address, address};
    need(writer, !writer->rehearsing || vec_push(writer->scratch, &writer->names, name));
    return name.key;
}

/* Tracy reads the first entry of a call stack without asking whether there is one. */
uint32_t file_callstack(const Writer *writer, int64_t callstack)
{
    bool is_usable = callstack <= LARGEST_U24 && writer->trace->callstacks.items[callstack].count;
    return is_usable ? (uint32_t)callstack : 0;
}

uint16_t file_thread(int64_t thread)
{
    return thread == ABSENT || thread >= UINT16_MAX ? 0 : (uint16_t)(thread + 1);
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

Walk walk_table(Writer *writer, const Table *table)
{
    Walk walk = {writer, table, .end = table_count(table)};
    need(writer, table_order(table, writer->scratch, &walk.order));
    if (!walk.order) {
        Rows rows = rows_in_range(writer, table);
        walk.next = rows.first - table->first;
        walk.end = rows.end - table->first;
    }
    return walk;
}

bool walk_next(Walk *walk)
{
    while (walk->next < walk->end) {
        table_get_row(walk->table, table_ordered_row(walk->table, walk->order, walk->next++),
                      walk->values);
        if (in_saved_range(walk->writer, walk->values[0]))
            return true;
    }
    mem_free(walk->order);
    return false;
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

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    if (a->group != b->group)
        return ORDER_OF(a->group, b->group);
    if (a->order != b->order)
        return ORDER_OF(a->order, b->order);
    if (a->owner != b->owner)
        return ORDER_OF(a->owner, b->owner);
    return ORDER_OF(a->row, b->row);
}

void sort_entries(Entries *entries)
{
    size_t in_order = 1;
    while (in_order < entries->count &&
           compare_entries(&entries->items[in_order - 1], &entries->items[in_order]) <= 0)
        in_order++;
    if (in_order < entries->count)
        vec_sort(entries, compare_entries);
}

size_t group_end(const Entries *entries, size_t first)
{
    size_t end = first;
    while (end < entries->count && entries->items[end].group == entries->items[first].group)
        end++;
    return end;
}
