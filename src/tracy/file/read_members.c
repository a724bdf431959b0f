/* Makes a file that tracyd merged from several processes into those processes again. The file is
 * first read as one process. Then each thing goes to the member whose lane its name begins with,
 * each event goes with its thread, and code goes by the tag in its address. What names no member
 * stays with the first, so a file that was edited still loads. */
#include "base/text.h"
#include "tracy/file/anchor.h"
#include "tracy/file/read.h"

#include <sys/param.h>

typedef struct SavedMember {
    Process process;
    bool has_frames, has_main_frames, sees_cpus;
    int64_t frames, first_frame; /* the latter is ABSENT unless the earlier frames are missing */
    int64_t startup_marks[ON_DEMAND_OPENING_MARKS];
    size_t startup_mark_count;
    Table *marks; /* the file's, once they are found */
    uint32_t gpu_contexts;
} SavedMember;

static void set_number(SavedMember *member, Word key, int64_t number)
{
    Process *process = &member->process;
    bool is_time = number > -TIME_LIMIT && number < TIME_LIMIT, is_size = is_time && number >= 0;
    if (word_is(key, "pid"))
        process->pid = (uint64_t)number;
    if (word_is(key, "startup_mark") && is_time &&
        member->startup_mark_count < COUNT_OF(member->startup_marks))
        member->startup_marks[member->startup_mark_count++] = number;
    if (!is_size)
        return;
    if (word_is(key, "capture_time"))
        process->capture_time = (uint64_t)number;
    if (word_is(key, "last_ns") && number >= process->first_time)
        process->last_time = number;
    if (word_is(key, "resolution"))
        process->resolution = number;
    if (word_is(key, "sampling_period"))
        process->sampling_period = number;
    if (word_is(key, "frame_offset"))
        process->frame_offset = (uint64_t)number;
    if (word_is(key, "imported"))
        process->tracy_version = 0;
    if (word_is(key, "frames"))
        member->frames = number;
    if (word_is(key, "first_frame"))
        member->first_frame = number;
    process->on_demand |= word_is(key, "on_demand");
    member->has_frames |= word_is(key, "frames");
    member->has_main_frames |= word_is(key, "main_frames");
    member->sees_cpus |= word_is(key, "sees_cpus");
}

static void set_member_field(Reader *reader, SavedMember *member, Field field)
{
    Builder *builder = reader->builder;
    int64_t number;
    if (word_is(field.key, "program"))
        member->process.program = word_string(field.value, builder);
    if (word_is(field.key, "capture_name"))
        member->process.capture_name = word_string(field.value, builder);
    if (word_is(field.key, "host_info"))
        member->process.host_info = word_string(field.value, builder);
    if (word_is(field.key, "lane")) {
        const char *lane = trace_name(builder->trace, word_string(field.value, builder));
        must(reader, map_put(reader->scratch, &reader->lanes, hash_bytes(lane, strlen(lane)),
                             reader->members.count));
    }
    if (word_is(field.key, "tid")) {
        char *colon;
        uint64_t saved = strtoull(field.value.text, &colon, 10);
        must(reader, *colon != ':' || map_put(reader->scratch, &reader->own_tids, saved,
                                              strtoull(colon + 1, NULL, 10)));
    }
    if (word_number(field.value, &number))
        set_number(member, field.key, number);
    anchor_set_field(builder, &member->process, field);
}

bool read_member_line(Reader *reader, const char *text)
{
    const char *at = text_after(text, MEMBER_PREFIX);
    if (!at || *at != ' ')
        return false;
    const Process *file = reader_process(reader);
    const Process *before = reader->members.count ? &vec_last(&reader->members)->process : file;
    SavedMember member = {.process = {.host_info = before->host_info,
                                      .tracy_version = file->tracy_version,
                                      .timer_mul = file->timer_mul,
                                      .delay = file->delay,
                                      .cpu_architecture = file->cpu_architecture,
                                      .cpu_id = file->cpu_id},
                          .first_frame = ABSENT};
    memcpy(member.process.cpu_manufacturer, file->cpu_manufacturer, sizeof file->cpu_manufacturer);
    for (Field field; anchor_next_field(&at, &field);)
        set_member_field(reader, &member, field);
    must(reader, !reader->builder->failed && vec_push(reader->scratch, &reader->members, member));
    return true;
}

/* Takes the lane off a name, and returns whose it is. */
static uint32_t take_lane(Reader *reader, StringId *name)
{
    const char *text = trace_name(reader->builder->trace, *name), *end = strstr(text, LANE_END);
    const char *rest = end ? end + strlen(LANE_END) : text;
    const uint64_t *member = map_find(&reader->lanes, hash_bytes(text, (size_t)(rest - text)));
    if (!member)
        return 0;
    *name = builder_name(reader->builder, rest, strlen(rest));
    must(reader, *name != 0);
    return (uint32_t)*member;
}

/* Takes the tag off an address, and returns whose it is. Bit 61 tells what the tag's bits were. */
static uint32_t take_tag(const Reader *reader, uint64_t *address)
{
    uint64_t plain = *address >> 61 & 1 ? ~*address : *address;
    uint32_t member = (uint32_t)(plain >> ADDRESS_TAG_SHIFT) % ADDRESS_TAGS;
    if (member >= reader->members.count)
        return 0;
    *address ^= (uint64_t)member << ADDRESS_TAG_SHIFT;
    return member;
}

static void restore_tid(const Reader *reader, uint64_t *tid)
{
    const uint64_t *own = map_find(&reader->own_tids, *tid);
    *tid = own ? *own : *tid;
}

/* The writer names everything in a merged file. This undoes that where the name is the default. */
static bool drop_name(Reader *reader, StringId *name, const char *made_up)
{
    bool is_made_up = strcmp(trace_name(reader->builder->trace, *name), made_up) == 0;
    *name = is_made_up ? 0 : *name;
    return is_made_up;
}

static void share_out_things(Reader *reader)
{
    Trace *trace = reader->builder->trace;
    for (size_t i = 0; i < trace->threads.count; i++) {
        Thread *thread = &trace->threads.items[i];
        thread->process = take_lane(reader, &thread->name);
        restore_tid(reader, &thread->tid);
        char unnamed[32];
        snprintf(unnamed, sizeof unnamed, UNNAMED_THREAD, thread->tid);
        drop_name(reader, &thread->name, unnamed);
    }
    for (size_t i = 0; i < trace->plots.count; i++) {
        Plot *plot = &trace->plots.items[i];
        plot->process = take_lane(reader, &plot->name);
        plot->name = plot->kind == PLOT_CPU_USAGE ? 0 : plot->name;
    }
    size_t pools = 0;
    for (size_t i = 0; i < trace->pools.count; i++) {
        Pool pool = trace->pools.items[i];
        pool.process = take_lane(reader, &pool.name);
        pool.is_default |= drop_name(reader, &pool.name, "default");
        if (table_count(trace_table(trace, pool.allocations)))
            trace->pools.items[pools++] = pool;
    }
    trace->pools.count = pools;
    for (size_t i = 0; i < trace->locks.count; i++) {
        Lock *lock = &trace->locks.items[i];
        StringId name = lock->name;
        lock->process = take_lane(reader, &name);
        lock->name = 0;
        drop_name(reader, &name, trace_lock_name(trace, i));
        lock->name = name;
    }
    for (size_t i = 0; i < trace->gpu_contexts.count; i++) {
        GpuContext *context = &trace->gpu_contexts.items[i];
        context->process = take_lane(reader, &context->name);
        context->id = reader->members.items[context->process].gpu_contexts++;
        drop_name(reader, &context->name, "GPU");
        restore_tid(reader, &context->tid);
    }
    for (size_t i = 0; i < trace->gpu_tracks.count; i++)
        restore_tid(reader, &trace->gpu_tracks.items[i].tid);
}

static void share_out_code(Reader *reader)
{
    Trace *trace = reader->builder->trace;
    for (size_t i = 0; i < trace->locations.count; i++) {
        Location *location = &trace->locations.items[i];
        location->process = take_tag(reader, &location->address);
    }
    for (size_t i = 0; i < trace->frames.count; i++)
        take_tag(reader, &trace->frames.items[i].symbol);
    for (size_t i = 0; i < trace->callstacks.count; i++) {
        Callstack *stack = &trace->callstacks.items[i];
        if (stack->count)
            stack->process =
                trace->locations.items[trace->callstack_entries.items[stack->first]].process;
    }
}

/* The tables of the file as one process. They are sealed, and the members have new ones. */
typedef struct {
    Reader *reader;
    TableId first;
    Map categories; /* an id to its member */
} Merged;

static Table *merged_table(const Merged *merged, TableKind kind)
{
    return builder_table(merged->reader->builder,
                         process_table_id(&(Process){.tables = merged->first}, kind));
}

static void give_row(Reader *reader, size_t member, TableKind kind, const int64_t *row)
{
    Builder *builder = reader->builder;
    must(reader, builder_append(builder, builder_process_table(builder, member, kind), row) >= 0);
}

/* A trace counts the rows of all its tables, so one whose rows have moved must not keep them. */
static void empty_table(Reader *reader, Table *table)
{
    Table *empty = table_new(reader->builder->budget, table->kind);
    must(reader, builder_check(reader->builder, empty != NULL));
    Table full = *table;
    *table = *empty;
    *empty = full;
    table_free(empty);
}

static uint32_t take_tag_in(const Reader *reader, int64_t *cell)
{
    uint64_t address = (uint64_t)*cell;
    uint32_t member = take_tag(reader, &address);
    *cell = (int64_t)address;
    return member;
}

/* Returns whose row it is, and makes it what it was before the merge. */
static uint32_t claim_row(Merged *merged, TableKind kind, int64_t *row)
{
    Reader *reader = merged->reader;
    const Trace *trace = reader->builder->trace;
    uint32_t member;
    const uint64_t *found;
    const char *number;
    switch (kind) {
    case TABLE_MESSAGES:
        return row[MESSAGE_THREAD] == ABSENT ? 0
                                             : trace->threads.items[row[MESSAGE_THREAD]].process;
    case TABLE_APP_INFO:
        return take_lane(reader, &row[APP_INFO_TEXT]);
    case TABLE_SECTION_CATEGORIES:
        member = take_lane(reader, &row[CATEGORY_NAME]);
        number = text_after(trace_name(trace, row[CATEGORY_NAME]), "Category ");
        if (number && *number && !number[strspn(number, "0123456789")])
            row[CATEGORY_NAME] = 0; /* The writer made it up. */
        must(reader,
             map_put(reader->scratch, &merged->categories, (uint64_t)row[CATEGORY_ID], member));
        return member;
    case TABLE_SECTIONS:
        found = map_find(&merged->categories, (uint64_t)row[SECTION_CATEGORY]);
        return found ? (uint32_t)*found : 0;
    case TABLE_HARDWARE_SAMPLES:
        return take_tag_in(reader, &row[HARDWARE_ADDRESS]);
    case TABLE_SYMBOLS:
        return take_tag_in(reader, &row[SYMBOL_ADDRESS]);
    case TABLE_SYMBOL_CODE:
        return take_tag_in(reader, &row[SYMBOL_CODE_ADDRESS]);
    case TABLE_CODE_SYMBOLS:
        take_tag_in(reader, &row[CODE_SYMBOL_SYMBOL]);
        return take_tag_in(reader, &row[CODE_SYMBOL_ADDRESS]);
    default:
        return 0;
    }
}

static void share_out_rows(Merged *merged)
{
    static const TableKind kinds[] = {
        TABLE_MESSAGES,    TABLE_APP_INFO,     TABLE_SECTION_CATEGORIES,
        TABLE_SECTIONS,    TABLE_SYMBOLS,      TABLE_HARDWARE_SAMPLES,
        TABLE_SYMBOL_CODE, TABLE_CODE_SYMBOLS, TABLE_CPU_TOPOLOGY};
    Reader *reader = merged->reader;
    for (const TableKind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        const Table *table = merged_table(merged, *kind);
        for (uint64_t i = 0; i < table->end; i++) {
            int64_t row[TABLE_MAX_COLUMNS];
            table_get_row(table, i, row);
            give_row(reader, claim_row(merged, *kind, row), *kind, row);
        }
        for (size_t member = 0; member < reader->members.count; member++)
            reader_seal(reader, builder_process_table(reader->builder, member, *kind));
    }
}

/* A zone names its text by a row in a table of its process, so that number changes. */
static void share_out_extras(const Merged *merged, size_t thread)
{
    Reader *reader = merged->reader;
    Builder *builder = reader->builder;
    uint32_t member = builder->trace->threads.items[thread].process;
    Table *zones = builder_thread_table(builder, thread, TABLE_ZONES);
    Table *extras = builder_process_table(builder, member, TABLE_EXTRAS);
    for (Span span = {0}; span.first < zones->end; span.first += span.count) {
        int64_t numbers[CHUNK_ROWS], row[TABLE_MAX_COLUMNS];
        span.count = MIN(zones->end - span.first, CHUNK_ROWS);
        table_read(zones, span, ZONE_EXTRA, numbers);
        for (size_t i = 0; i < span.count; i++) {
            if (!numbers[i])
                continue;
            table_get_row(merged_table(merged, TABLE_EXTRAS), (uint64_t)numbers[i] - 1, row);
            give_row(reader, member, TABLE_EXTRAS, row);
            must(reader,
                 builder_set(builder, zones, span.first + i, ZONE_EXTRA, (int64_t)extras->end));
        }
    }
    reader_seal(reader, zones);
    reader_seal(reader, extras);
}

static void copy_table(const Merged *merged, TableKind kind, size_t member, TimeRange range)
{
    const Table *table = merged_table(merged, kind);
    Span span;
    for (Scan scan = table_scan(table, range); scan_next(&scan, &span);) {
        for (uint64_t i = span.first; i < span.first + span.count; i++) {
            int64_t row[TABLE_MAX_COLUMNS];
            table_get_row(table, i, row);
            give_row(merged->reader, member, kind, row);
        }
    }
    reader_seal(merged->reader, builder_process_table(merged->reader->builder, member, kind));
}

/* The file has the first watcher's view of the CPUs. Each later one gets that of its lifetime. */
static void share_out_cpus(const Merged *merged)
{
    const Reader *reader = merged->reader;
    size_t first = 0;
    while (first < reader->members.count && !reader->members.items[first].sees_cpus)
        first++;
    first = first < reader->members.count ? first : 0;
    for (size_t i = first; i < reader->members.count; i++) {
        const SavedMember *member = &reader->members.items[i];
        TimeRange life = {member->process.first_time, member->process.last_time + 1};
        if (i > first && !member->sees_cpus)
            continue;
        copy_table(merged, TABLE_CPU_SLICES, i, i == first ? ALL_TIME : life);
        copy_table(merged, TABLE_SYSTEM_THREADS, i, ALL_TIME);
    }
}

/* A default set that lacks its first frames keeps its numbers as an on-demand capture does. */
static void restore_default_frames(Reader *reader, uint32_t index, uint64_t skipped)
{
    Builder *builder = reader->builder;
    const SavedMember *member = &reader->members.items[index];
    FrameSet set = {index, .continuous = true};
    uint32_t added = must_index(reader, builder_add_frame_set(builder, set));
    Table *frames = builder_table(builder, builder->trace->frame_sets.items[added].frames);
    bool is_cut = member->first_frame != ABSENT;
    size_t opening = is_cut ? ON_DEMAND_OPENING_MARKS : member->startup_mark_count;
    for (size_t i = 0; i < opening; i++)
        ADD_ROW(reader, frames, [FRAME_TS] = member->startup_marks[i], [FRAME_DUR] = ABSENT);
    uint64_t end = member->marks ? MIN(member->marks->end, skipped + (uint64_t)member->frames) : 0;
    for (uint64_t i = skipped; i < end; i++)
        ADD_ROW(reader, frames, [FRAME_TS] = table_get(member->marks, i, FRAME_TS),
                [FRAME_DUR] = ABSENT, [FRAME_IMAGE] = table_get(member->marks, i, FRAME_IMAGE));
    reader_seal(reader, frames);
    if (!is_cut)
        return;
    frames->first = opening;
    builder->trace->processes.items[index].frame_offset =
        (uint64_t)MAX(member->first_frame - OPENING_MARKS, 0);
}

static int compare_frame_sets(const void *left, const void *right)
{
    const FrameSet *a = left, *b = right;
    if (a->process != b->process)
        return ORDER_OF(a->process, b->process);
    return !a->name != !b->name ? ORDER_OF(!b->name, !a->name) : ORDER_OF(a->frames, b->frames);
}

static void share_out_frames(const Merged *merged, uint64_t opening_marks)
{
    Reader *reader = merged->reader;
    Trace *trace = reader->builder->trace;
    SavedMember *members = reader->members.items, *main = members;
    while (main + 1 < members + reader->members.count && !main->has_main_frames)
        main++;
    size_t kept = 0;
    for (size_t i = 0; i < trace->frame_sets.count; i++) {
        FrameSet set = trace->frame_sets.items[i];
        Table *marks = builder_table(reader->builder, set.frames);
        reader_seal(reader, marks);
        set.process = take_lane(reader, &set.name);
        SavedMember *owner = i ? &members[set.process] : main;
        if (i == 0 && !main->has_main_frames)
            empty_table(reader, marks);
        else if (i == 0 || (owner->frames && !owner->marks && drop_name(reader, &set.name, "main")))
            owner->marks = marks;
        else
            trace->frame_sets.items[kept++] = set;
    }
    trace->frame_sets.count = kept;
    for (uint32_t i = 0; i < reader->members.count; i++) {
        if (members[i].has_frames)
            restore_default_frames(
                reader, i, &members[i] == main && main->has_main_frames ? opening_marks : 0);
        if (members[i].marks)
            empty_table(reader, members[i].marks);
    }
    vec_sort(&trace->frame_sets, compare_frame_sets);
    copy_table(merged, TABLE_IMAGES, (size_t)(main - members), ALL_TIME);
}

void split_into_members(Reader *reader)
{
    Builder *builder = reader->builder;
    Trace *trace = builder->trace;
    if (reader->members.count < 2)
        return;
    Process file = *reader_process(reader);
    Merged merged = {reader, file.tables};
    for (TableKind kind = TABLE_EXTRAS; kind <= TABLE_SOURCE_FILES; kind++)
        reader_seal(reader, merged_table(&merged, kind));
    trace->processes.count = 0;
    for (size_t i = 0; i < reader->members.count; i++)
        must_index(reader, builder_add_process(builder, reader->members.items[i].process));

    share_out_things(reader);
    share_out_code(reader);
    share_out_rows(&merged);
    for (size_t thread = 0; thread < trace->threads.count; thread++)
        share_out_extras(&merged, thread);
    share_out_cpus(&merged);
    for (size_t i = 0; i < reader->members.count; i++) /* They share the texts. */
        copy_table(&merged, TABLE_SOURCE_FILES, i, ALL_TIME);
    share_out_frames(&merged, file.on_demand ? ON_DEMAND_OPENING_MARKS : OPENING_MARKS);
    if (file.crash.happened)
        trace->processes.items[trace->threads.items[file.crash.thread].process].crash = file.crash;
    for (TableKind kind = TABLE_EXTRAS; kind <= TABLE_SOURCE_FILES; kind++)
        empty_table(reader, merged_table(&merged, kind));
}
