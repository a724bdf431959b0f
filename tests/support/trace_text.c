#include "support/trace_text.h"

#include "base/buffer.h"
#include "support/support.h"

#include <inttypes.h>

static const Trace *trace;
static Buffer line;
static VEC(char *) lines;

static void add_number(int64_t number)
{
    buffer_printf(&line, " %" PRId64, number);
}

#define add_numbers(...) \
    for (size_t n = 0; n < sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t); n++) \
    add_number((const int64_t[]){__VA_ARGS__}[n])

static void add_string(StringId id)
{
    size_t size = 0;
    const char *text = strings_get(&trace->strings, id, &size);
    buffer_add_text(&line, text ? " '" : " none");
    for (size_t i = 0; text && i < size; i++) {
        if (text[i] >= ' ' && text[i] <= '~')
            buffer_add(&line, text + i, 1);
        else
            buffer_printf(&line, "\\%02x", (uint8_t)text[i]);
    }
}

static void add_site(int64_t index)
{
    const Site *site = index == ABSENT ? &(Site){0} : &trace->sites.items[index];
    add_string(site->name);
    add_string(site->function);
    add_string(site->file);
    add_numbers(site->line, site->color, site->is_dynamic);
}

static void add_thread(int64_t index)
{
    add_number(index == ABSENT ? ABSENT : (int64_t)trace->threads.items[index].tid);
}

static void add_callstack(int64_t index)
{
    const Callstack *callstack = &trace->callstacks.items[index];
    uint64_t sum = 0;
    for (uint32_t i = 0; i < callstack->count; i++)
        sum = sum * 1000003 +
              trace->locations.items[trace->callstack_entries.items[callstack->first + i]].address;
    add_numbers(callstack->count, (int64_t)sum);
}

static void add_value(ColumnType type, int64_t value)
{
    static void (*const adders[COLUMN_TYPE_COUNT])(int64_t) = {
        [COLUMN_VALUE] = add_number,  [COLUMN_TIME] = add_number,
        [COLUMN_SITE] = add_site,     [COLUMN_THREAD] = add_thread,
        [COLUMN_STRING] = add_string, [COLUMN_CALLSTACK] = add_callstack};
    adders[type](value);
}

/* A zone's extra or a frame's image, without the time by which old rows are dropped. */
static void add_linked_row(TableKind from, int64_t number)
{
    const Table *table =
        trace_process_table(trace, 0, from == TABLE_ZONES ? TABLE_EXTRAS : TABLE_IMAGES);
    for (int column = 1; column < table->layout->count; column++)
        add_value(table->layout->types[column],
                  number ? table_get(table, (uint64_t)number - 1, column) : 0);
}

static void begin_line(const char *kind)
{
    buffer_truncate(&line, 0);
    buffer_add_text(&line, kind);
}

static void keep_line(void)
{
    char *copy = mem_string(test_budget, line.data);
    if (line.failed || !copy || !vec_push(test_budget, &lines, copy))
        abort();
}

/* Each row follows the current line, which tells whose table it is. */
static void keep_rows(const Table *table)
{
    TableKind kind = table->kind;
    bool order_matters = kind == TABLE_ZONES || kind == TABLE_GPU_ZONES || kind == TABLE_FRAMES ||
                         kind == TABLE_LOCK_EVENTS || kind == TABLE_SWITCHES;
    size_t owner = line.size;
    for (uint64_t row = table->first; row < table->end; row++) {
        buffer_printf(&line, " table %02d row %08" PRIu64 ":", kind, order_matters ? row : 0);
        for (int column = 0; column < table->layout->count; column++) {
            ColumnType type = table->layout->types[column];
            if (type == COLUMN_ROW)
                add_linked_row(kind, table_get(table, row, column));
            else
                add_value(type, table_get(table, row, column));
        }
        keep_line();
        buffer_truncate(&line, owner);
    }
}

static void keep_owner(TableId table)
{
    keep_line();
    keep_rows(trace_table(trace, table));
}

static void keep_process(const Process *process)
{
    begin_line("process");
    add_string(process->program);
    add_string(process->capture_name);
    add_string(process->host_info);
    add_numbers((int64_t)process->pid, process->on_demand, process->first_time, process->last_time,
                double_to_bits(process->timer_mul), process->resolution, process->sampling_period,
                (int64_t)process->capture_time, (int64_t)process->executable_time,
                (int64_t)process->frame_offset, process->cpu_architecture, process->cpu_id);
    buffer_add_text(&line, process->cpu_manufacturer);
    keep_line();

    const ClockAnchor *anchor = &process->anchor;
    begin_line("anchor");
    add_string(anchor->boot_id);
    add_numbers(anchor->has_ticks, anchor->ticks, anchor->wall_ns, anchor->wall_error_ns,
                process->end_reason, process->exit.kind, process->exit.number, trace->partial);
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++)
        add_number((int64_t)process->oddities[oddity]);
    keep_line();

    begin_line("crash");
    if (process->crash.happened) {
        add_thread(process->crash.thread);
        add_number(process->crash.ts);
        add_string(process->crash.message);
        add_callstack(process->crash.callstack);
    }
    keep_line();

    begin_line("process");
    for (TableKind kind = TABLE_MESSAGES; kind <= TABLE_SOURCE_FILES; kind++)
        if (kind != TABLE_IMAGES)
            keep_rows(trace_process_table(trace, 0, kind));
}

static void keep_threads_and_code(void)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        const Thread *thread = &trace->threads.items[i];
        begin_line("thread");
        add_string(thread->name);
        add_numbers((int64_t)thread->tid, thread->is_fiber, thread->group_hint,
                    (int64_t)thread->kernel_samples);
        keep_line();
        for (TableKind kind = TABLE_ZONES; kind <= TABLE_SWITCHES; kind++)
            keep_rows(trace_thread_table(trace, i, kind));
    }
    for (size_t i = 0; i < trace->locations.count; i++) {
        const Location *location = &trace->locations.items[i];
        for (uint32_t depth = 0; depth < location->count; depth++) {
            const StackFrame *frame = &trace->frames.items[location->first + depth];
            begin_line("location");
            add_numbers((int64_t)location->address, depth, frame->line, (int64_t)frame->symbol);
            add_string(location->image);
            add_string(frame->function);
            add_string(frame->file);
            keep_line();
        }
    }
}

static void keep_tracks(void)
{
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        const FrameSet *set = &trace->frame_sets.items[i];
        begin_line(set->continuous ? "continuous frames" : "frames");
        add_string(set->name);
        keep_owner(set->frames);
    }
    for (size_t i = 0; i < trace->plots.count; i++) {
        const Plot *plot = &trace->plots.items[i];
        begin_line("plot");
        add_string(plot->name);
        add_numbers(plot->kind, plot->format, plot->steps, plot->fill, plot->color);
        keep_owner(plot->points);
    }
    for (size_t i = 0; i < trace->pools.count; i++) {
        const Pool *pool = &trace->pools.items[i];
        begin_line(pool->is_default ? "default pool" : "pool");
        add_string(pool->name);
        keep_rows(trace_table(trace, pool->allocations));
    }
    for (size_t i = 0; i < trace->locks.count; i++) {
        const Lock *lock = &trace->locks.items[i];
        begin_line("lock");
        add_string(lock->name);
        add_site(lock->site);
        add_numbers(lock->id, lock->is_shared, lock->announced, lock->announce_ts,
                    lock->terminate_ts);
        keep_owner(lock->events);
    }
    for (size_t i = 0; i < trace->gpu_contexts.count; i++) {
        const GpuContext *context = &trace->gpu_contexts.items[i];
        begin_line("GPU context");
        add_string(context->name);
        add_numbers(context->id, (int64_t)context->tid, double_to_bits(context->period),
                    context->type, context->calibrated, context->placeholder,
                    (int64_t)context->overflow);
        keep_owner(context->notes);
        keep_rows(trace_table(trace, context->note_names));
    }
    for (size_t i = 0; i < trace->gpu_tracks.count; i++) {
        const GpuTrack *track = &trace->gpu_tracks.items[i];
        begin_line("GPU track");
        add_numbers(track->context, (int64_t)track->tid);
        keep_owner(track->zones);
    }
}

static int compare_lines(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

char *trace_text(const Trace *described)
{
    ck_assert_uint_eq(described->processes.count, 1);
    trace = described;
    line = (Buffer){.budget = test_budget};
    keep_process(trace->processes.items);
    keep_threads_and_code();
    keep_tracks();
    if (lines.count > 1)
        qsort((void *)lines.items, lines.count, sizeof *lines.items, compare_lines);
    Buffer text = {.budget = test_budget};
    for (size_t i = 0; i < lines.count; i++) {
        buffer_printf(&text, "%s\n", lines.items[i]);
        mem_free(lines.items[i]);
    }
    vec_free(&lines);
    buffer_free(&line);
    ck_assert(!text.failed);
    return text.data;
}

void assert_same_trace(const Trace *got, const Trace *wanted)
{
    char *left = trace_text(got), *right = trace_text(wanted);
    size_t at = 0, start = 0;
    for (; left[at] && left[at] == right[at]; at++)
        start = left[at] == '\n' ? at + 1 : start;
    ck_assert_msg(left[at] == right[at], "got\n%.600s\nwanted\n%.600s", left + start,
                  right + start);
    mem_free(left);
    mem_free(right);
}
