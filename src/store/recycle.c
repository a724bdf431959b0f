#include "store/recycle.h"

#include "store/view.h"
#include "store/zone_writer.h"

#include <sys/param.h>

/* A search reads the whole window, so it waits for new things in proportion to that. */
enum { LEAST_NEW_THINGS = 1024, ROWS_PER_NEW_THING = 256, PLACES_PER_NEW_THING = 4 };

bool recycle_wants_drop(const Builder *builder)
{
    const Trace *trace = builder->trace;
    size_t places =
        trace->sites.count + trace->threads.count + trace->callstacks.count + trace->locks.count;
    return builder->retired.since_drop >= MAX(places / PLACES_PER_NEW_THING, LEAST_NEW_THINGS);
}

bool recycle_is_due(const Builder *builder)
{
    return builder->retired.added >= MAX(builder->retired.due_at, LEAST_NEW_THINGS);
}

static void mark_column(const Table *table, int column, bool *used)
{
    int64_t values[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(table, ALL_TIME); scan_next(&scan, &span);) {
        table_read(table, span, column, values);
        for (size_t i = 0; i < span.count; i++)
            if (values[i] != ABSENT)
                used[values[i]] = true;
    }
}

static void mark_table(const Table *table, const Uses *uses)
{
    bool *const by_type[COLUMN_TYPE_COUNT] = {[COLUMN_SITE] = uses->sites,
                                              [COLUMN_THREAD] = uses->threads,
                                              [COLUMN_CALLSTACK] = uses->callstacks};
    for (int column = 0; column < table->layout->count; column++)
        if (by_type[table->layout->types[column]])
            mark_column(table, column, by_type[table->layout->types[column]]);
}

static ZoneWriter *writer_of(const Builder *builder, size_t thread)
{
    return thread < builder->zone_writers.count ? builder->zone_writers.items[thread] : NULL;
}

static void mark_thread(const Builder *builder, size_t thread, const Uses *uses)
{
    for (TableKind kind = TABLE_ZONES; kind <= TABLE_SWITCHES; kind++)
        uses->threads[thread] |= table_count(trace_thread_table(builder->trace, thread, kind)) > 0;
    const ZoneWriter *writer = writer_of(builder, thread);
    for (size_t depth = 0; writer && depth < writer->open.count; depth++)
        uses->threads[thread] = uses->sites[writer->open.items[depth].site] = true;
}

bool recycle_find_uses(Builder *builder, Budget *scratch, Uses *uses)
{
    *uses = (Uses){mem_zeroed(scratch, builder->trace->sites.count, sizeof(bool)),
                   mem_zeroed(scratch, builder->trace->threads.count, sizeof(bool)),
                   mem_zeroed(scratch, builder->trace->callstacks.count, sizeof(bool))};
    Trace *view = uses->sites && uses->threads && uses->callstacks
                      ? view_of_unfinished(scratch, builder->trace)
                      : NULL;
    if (!view)
        return false;
    uint64_t rows = 0;
    for (size_t i = 0; i < view->tables.count; i++) {
        mark_table(view->tables.items[i], uses);
        rows += table_count(view->tables.items[i]);
    }
    for (size_t i = 0; i < view->threads.count; i++)
        mark_thread(builder, i, uses);
    for (size_t i = 0; i < view->sites.count; i++)
        uses->sites[i] |= !view->sites.items[i].is_dynamic;
    for (size_t i = 0; i < view->processes.count; i++) {
        const Crash *crash = &view->processes.items[i].crash;
        if (crash->happened)
            uses->threads[crash->thread] = uses->callstacks[crash->callstack] = true;
    }
    uses->callstacks[0] = true;
    builder->retired.added = 0;
    builder->retired.due_at = rows / ROWS_PER_NEW_THING;
    trace_release(view);
    return true;
}

static void list_unused(Builder *builder, FreePlaces *places, const bool *used, size_t count)
{
    places->count = 0;
    for (size_t i = count; i-- > 0;) {
        if (used[i])
            builder->retired.due_at++;
        else if (!vec_push(builder->budget, places, (uint32_t)i))
            break;
    }
}

static void retire_thread(Builder *builder, size_t index)
{
    Thread *thread = &builder->trace->threads.items[index];
    if (thread->is_retired)
        return;
    thread->is_retired = true;
    /* Row numbers go on, so that the id of a zone that has gone never names another. */
    Table *zones = builder_thread_table(builder, index, TABLE_ZONES);
    table_clear(zones, roundup(zones->end, (uint64_t)CHUNK_ROWS * PAGE_ENTRIES));
    if (writer_of(builder, index))
        writer_of(builder, index)->tallied = zones->end;
    for (TableKind kind = TABLE_SAMPLES; kind <= TABLE_SWITCHES; kind++)
        table_clear(builder_thread_table(builder, index, kind), 0);
}

static void compact_callstacks(Builder *builder, const bool *used)
{
    Trace *trace = builder->trace;
    if (!loan_prepare(builder->budget, &trace->loans.callstacks, &trace->callstacks, 0, 0))
        return;
    size_t count = 0;
    for (size_t i = 0; i < trace->callstacks.count; i++)
        count += used[i] ? trace->callstacks.items[i].count : 0;
    __typeof__(trace->callstack_entries) kept = {0};
    if (!vec_reserve(builder->budget, &kept, count))
        return;
    for (size_t i = 0; i < trace->callstacks.count; i++) {
        Callstack *stack = &trace->callstacks.items[i];
        size_t first = kept.count;
        for (size_t entry = 0; used[i] && entry < stack->count; entry++)
            kept.items[kept.count++] = trace->callstack_entries.items[stack->first + entry];
        stack->first = (uint32_t)first;
        stack->count = (uint32_t)(kept.count - first);
    }
    loan_free_vec(&trace->loans.callstack_entries, &trace->callstack_entries);
    trace->callstack_entries = kept;
}

void recycle_unused(Builder *builder, const Uses *uses)
{
    const Trace *trace = builder->trace;
    Retired *retired = &builder->retired;
    list_unused(builder, &retired->sites, uses->sites, trace->sites.count);
    list_unused(builder, &retired->threads, uses->threads, trace->threads.count);
    list_unused(builder, &retired->callstacks, uses->callstacks, trace->callstacks.count);
    for (size_t i = 0; i < retired->threads.count; i++)
        retire_thread(builder, retired->threads.items[i]);
    if (retired->callstacks.count)
        compact_callstacks(builder, uses->callstacks);
}

bool recycle_lock(Builder *builder, size_t lock)
{
    if (!vec_push(builder->budget, &builder->retired.locks, (uint32_t)lock))
        return false;
    builder->trace->locks.items[lock].name = 0;
    table_clear(builder_table(builder, builder->trace->locks.items[lock].events), 0);
    return true;
}

static bool renew(Builder *builder, StringId *label, int64_t ts)
{
    const Trace *trace = builder->trace;
    if (!strings_expires_before(&trace->strings, *label, ts))
        return true;
    size_t size;
    const char *text = strings_get(&trace->strings, *label, &size);
    StringId copy = strings_add_text(builder->budget, &builder->strings, text, size,
                                     MAX(ts, trace_extent(trace).to));
    *label = copy ? copy : *label;
    return copy != 0;
}

static bool renew_site(Builder *builder, size_t index, int64_t ts)
{
    Trace *trace = builder->trace;
    Site site = trace->sites.items[index];
    const Site *old = &trace->sites.items[index];
    if (!renew(builder, &site.name, ts) || !renew(builder, &site.function, ts) ||
        !renew(builder, &site.file, ts))
        return false;
    if (site.name == old->name && site.function == old->function && site.file == old->file)
        return true;
    if (!loan_prepare(builder->budget, &trace->loans.sites, &trace->sites, index, 0))
        return false;
    trace->sites.items[index] = site;
    return true;
}

void recycle_texts(Builder *builder, int64_t ts)
{
    Trace *trace = builder->trace;
    bool goes_on = strings_next_expired(&trace->strings, 0, ts) < trace->strings.end;
    for (size_t i = 0; goes_on && i < trace->sites.count; i++)
        goes_on = !trace->sites.items[i].is_dynamic || renew_site(builder, i, ts);
    for (size_t i = 0; goes_on && i < trace->threads.count; i++)
        goes_on = renew(builder, &trace->threads.items[i].name, ts);
    for (size_t i = 0; goes_on && i < trace->locks.count; i++)
        goes_on = renew(builder, &trace->locks.items[i].name, ts);
    if (goes_on)
        strings_drop_before(builder->budget, &builder->strings, ts);
}
