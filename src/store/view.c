#include "store/view.h"

#include "base/text.h"
#include "store/table_write.h"

/* Where a member's things begin in the view, and what is added to its values. */
typedef struct {
#define X(Type, name) uint32_t name;
    TRACE_ARRAYS(X)
#undef X
    TableId tables;
    int64_t strings, time;
} Shift;

/* Visits the items that the latest member added to an array. */
#define FOR_ADDED(item, array) \
    for (size_t i = shift->array; i < view->array.count; i++) \
        for (__typeof__(view->array.items)(item) = &view->array.items[i]; (item); (item) = NULL)

static void shift_string(StringId *id, const Shift *shift)
{
    *id += *id ? shift->strings : 0;
}

static void shift_present(int64_t *value, int64_t amount)
{
    *value += *value != ABSENT ? amount : 0;
}

static void shift_process(Process *process, const Shift *shift)
{
    shift_string(&process->program, shift);
    shift_string(&process->capture_name, shift);
    shift_string(&process->host_info, shift);
    shift_string(&process->label, shift);
    shift_string(&process->host, shift);
    shift_string(&process->command, shift);
    shift_string(&process->anchor.boot_id, shift);
    process->first_time += shift->time;
    process->last_time += shift->time;
    process->clock_offset += shift->time;
    process->tables += shift->tables;
    if (process->crash.happened) {
        shift_string(&process->crash.message, shift);
        process->crash.thread += shift->threads;
        process->crash.ts += shift->time;
        process->crash.callstack += process->crash.callstack ? shift->callstacks : 0;
    }
}

static void shift_tracks(Trace *view, const Shift *shift)
{
    FOR_ADDED (set, frame_sets) {
        set->process += shift->processes;
        shift_string(&set->name, shift);
        set->frames += shift->tables;
    }
    FOR_ADDED (plot, plots) {
        plot->process += shift->processes;
        shift_string(&plot->name, shift);
        plot->points += shift->tables;
    }
    FOR_ADDED (pool, pools) {
        pool->process += shift->processes;
        shift_string(&pool->name, shift);
        pool->allocations += shift->tables;
    }
    FOR_ADDED (lock, locks) {
        lock->process += shift->processes;
        shift_string(&lock->name, shift);
        shift_present(&lock->site, shift->sites);
        shift_present(&lock->announce_ts, shift->time);
        shift_present(&lock->terminate_ts, shift->time);
        lock->events += shift->tables;
    }
    FOR_ADDED (context, gpu_contexts) {
        context->process += shift->processes;
        shift_string(&context->name, shift);
        context->notes += shift->tables;
        context->note_names += shift->tables;
    }
    FOR_ADDED (track, gpu_tracks) {
        track->context += shift->gpu_contexts;
        track->zones += shift->tables;
    }
}

static void shift_code(Trace *view, const Shift *shift)
{
    FOR_ADDED (site, sites) {
        shift_string(&site->name, shift);
        shift_string(&site->function, shift);
        shift_string(&site->file, shift);
    }
    FOR_ADDED (callstack, callstacks) {
        callstack->process += shift->processes;
        callstack->first += shift->callstack_entries;
    }
    FOR_ADDED (entry, callstack_entries)
        *entry += shift->locations;
    FOR_ADDED (location, locations) {
        location->process += shift->processes;
        shift_string(&location->image, shift);
        location->first += shift->frames;
    }
    FOR_ADDED (frame, frames) {
        shift_string(&frame->function, shift);
        shift_string(&frame->file, shift);
    }
}

static void shift_things(Trace *view, const Shift *shift, const uint32_t *thread_numbers)
{
    FOR_ADDED (process, processes)
        shift_process(process, shift);
    FOR_ADDED (thread, threads) {
        thread->process += shift->processes;
        thread->number = thread_numbers ? thread_numbers[i - shift->threads] : (uint32_t)i;
        shift_string(&thread->name, shift);
        thread->tables += shift->tables;
    }
    shift_tracks(view, shift);
    shift_code(view, shift);
}

static bool share_tables(Trace *view, Trace *source, const Shift *shift, bool unfinished)
{
    const int64_t amounts[COLUMN_TYPE_COUNT] = {
        [COLUMN_TIME] = shift->time,      [COLUMN_SITE] = shift->sites,
        [COLUMN_THREAD] = shift->threads, [COLUMN_CALLSTACK] = shift->callstacks,
        [COLUMN_STRING] = shift->strings,
    };
    if (!vec_reserve(view->budget, &view->tables, source->tables.count))
        return false;
    for (size_t i = 0; i < source->tables.count; i++) {
        Table *table =
            table_share(view->budget, source->tables.items[i], unfinished ? source->budget : NULL);
        if (!table)
            return false;
        for (int column = 0; column < table->layout->count; column++)
            table->bias[column] += amounts[table->layout->types[column]];
        view->tables.items[view->tables.count++] = table;
    }
    return true;
}

static bool borrow_code(Trace *view, Trace *source)
{
    vec_free(&view->callstacks);
    bool done = running_stats_share(source->budget, &source->running_stats, &view->running_stats);
#define X(Type, name) \
    done = done && loan_make(source->budget, &source->loans.name, &source->name, \
                             &view->loans.name, &view->name);
    CODE_ARRAYS(X)
#undef X
    return done;
}

#define COPY_ARRAY(Type, name) \
    shift->name = (uint32_t)view->name.count; \
    done = done && vec_append(view->budget, &view->name, source->name.items, source->name.count);

static bool copy_code(Trace *view, const Trace *source, Shift *shift)
{
    /* The first member brings its own call stack 0. */
    if (view->sources.count == 1)
        view->callstacks.count = 0;
    const ZoneStats *stats = trace_stats(source);
    bool done = stats && zone_stats_append(view->budget, &view->running_stats.base, stats);
    CODE_ARRAYS(COPY_ARRAY)
    return done;
}

static bool copy_tracks(Trace *view, const Trace *source, Shift *shift)
{
    bool done = true;
    TRACK_ARRAYS(COPY_ARRAY)
    return done;
}

static bool add_member(Trace *view, const ViewMember *member, bool unfinished)
{
    Trace *source = member->trace;
    if (!vec_push(view->budget, &view->sources, source))
        return false;
    trace_retain(source);

    Shift shift = {.tables = (TableId)view->tables.count, .time = member->offset};
    if (!copy_tracks(view, source, &shift) ||
        !(unfinished ? borrow_code(view, source) : copy_code(view, source, &shift)) ||
        !strings_share(view->budget, &view->strings, &source->strings, &shift.strings) ||
        !share_tables(view, source, &shift, unfinished))
        return false;
    if (!unfinished)
        shift_things(view, &shift, member->thread_numbers);

    view->windowed |= source->windowed;
    view->partial |= source->partial;
    if (!view->warning[0])
        text_copy(view->warning, sizeof view->warning, source->warning);
    return true;
}

static Trace *make_view(Budget *parent, const ViewMember *members, size_t count, bool unfinished)
{
    Trace *view = trace_new(parent);
    for (size_t i = 0; view && i < count; i++) {
        if (!add_member(view, &members[i], unfinished)) {
            trace_release(view);
            return NULL;
        }
    }
    return view;
}

Trace *view_join(Budget *parent, const ViewMember *members, size_t count)
{
    return make_view(parent, members, count, false);
}

Trace *view_of_unfinished(Budget *parent, Trace *trace)
{
    return make_view(parent, &(ViewMember){.trace = trace}, 1, true);
}
