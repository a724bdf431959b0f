/* Runs an import: chooses time 0, adds processes and threads, and calls the stages in turn. */
#include "import/stages.h"

#include "base/clock.h"

#include <stdio.h>

#define YEAR_2000 (INT64_C(946684800) * NS_PER_S)

void import_sort_items(void *items, size_t count, size_t size,
                       int (*compare)(const void *, const void *))
{
    const char *bytes = items;
    for (size_t i = 1; i < count; i++) {
        if (compare(bytes + (i - 1) * size, bytes + i * size) > 0) {
            qsort(items, count, size, compare);
            return;
        }
    }
}

/* A few times since 1970 among small ones, or the reverse, would not fit on one timeline. Empty
 * events at 0, long before all else, were never given a time. Both kinds are left out. */
static int64_t choose_origin(const Import *import)
{
    const Era *early = &import->eras[0], *late = &import->eras[1];
    bool both_fit = early->count && late->earliest - early->earliest < TIME_LIMIT / 2;
    const Era *era = both_fit || early->count >= late->count ? early : late;
    bool is_far = era->earliest > 60 * NS_PER_S && era->earliest / 10 > era->latest - era->earliest;
    return import->empty_at_zero && era->earliest > 0 && !is_far ? 0 : era->earliest;
}

bool import_admit(Import *import, uint32_t process, int64_t ts, int64_t end)
{
    Process *owner = &import->builder->trace->processes.items[import_index_of(import, process)];
    end = end == UNENDED || end < ts ? ts : end;
    if (ts < import->origin || end - import->origin > TIME_LIMIT) {
        owner->oddities[ODDITY_MALFORMED_EVENT]++;
        return false;
    }
    if (owner->last_time < end - import->origin)
        owner->last_time = end - import->origin;
    return true;
}

static bool add_process(Import *import, ImportProcess *process)
{
    Process info = process->info;
    int64_t wall_ns = import->origin;
    if (wall_ns < YEAR_2000 && import_time_is_usable(import->base_ns))
        wall_ns += import->base_ns;
    if (wall_ns >= YEAR_2000) {
        info.anchor = (ClockAnchor){.wall_ns = wall_ns, .wall_error_ns = NS_PER_MS};
        info.capture_time = (uint64_t)(wall_ns / NS_PER_S);
    }
    info.origin = import->made_by;
    process->index = (uint32_t)import->builder->trace->processes.count;
    return builder_add_process(import->builder, info) >= 0;
}

/* Headings become part of the trace's first process. */
static bool add_processes(Import *import)
{
    Trace *trace = import->builder->trace;
    if (!import->processes.count && import_process(import, 0, 0) < 0)
        return false;
    ImportProcess *all = import->processes.items;
    for (size_t i = 0; i < import->processes.count; i++)
        if (!all[i].is_heading && !add_process(import, &all[i]))
            return false;
    if (!trace->processes.count) {
        all[0].is_heading = false;
        if (!add_process(import, &all[0]))
            return false;
    }
    for (size_t i = 0; i < import->processes.count; i++)
        for (Oddity oddity = 0; all[i].is_heading && oddity < ODDITY_COUNT; oddity++)
            trace->processes.items[0].oddities[oddity] += all[i].info.oddities[oddity];
    return true;
}

int64_t import_thread_of(Import *import, ImportTrack *track)
{
    if (track->thread)
        return track->thread - 1;
    Builder *builder = import->builder;
    uint32_t process = import_index_of(import, track->process);
    uint64_t tid = track->has_tid ? track->tid : import->next_tid++;
    while (builder_find_thread(builder, process, tid) >= 0)
        tid = import->next_tid++;
    int64_t thread = builder_thread(builder, process, tid);
    if (thread >= 0)
        builder->trace->threads.items[thread].name = track->name;
    track->thread = (uint32_t)(thread + 1);
    return thread;
}

static bool is_under_heading(const Import *import, const ImportTrack *track)
{
    return import->processes.items[track->process].is_heading;
}

static bool is_thread(const Import *import, const ImportTrack *track)
{
    return track->has_events || (track->is_listed && !is_under_heading(import, track));
}

/* Threads that have a tid of their own come first, so that no other takes it. */
static bool add_real_threads(Import *import)
{
    for (size_t i = 0; i < import->tracks.count; i++) {
        ImportTrack *track = &import->tracks.items[i];
        if (track->has_tid && is_thread(import, track) && !is_under_heading(import, track) &&
            import_thread_of(import, track) < 0)
            return false;
    }
    return true;
}

static bool add_series(Import *import, Series *series)
{
    Builder *builder = import->builder;
    uint32_t process = import_index_of(import, series->process);
    if (series->kind == SERIES_PLOT) {
        if (builder_add_plot(builder, (Plot){process, series->name, .steps = true}) < 0)
            return false;
        series->table = vec_last(&builder->trace->plots)->points;
        return true;
    }
    FrameSet set = {process, series->name, series->kind == SERIES_CONTINUOUS_FRAMES};
    if (builder_add_frame_set(builder, set) < 0)
        return false;
    series->table = vec_last(&builder->trace->frame_sets)->frames;
    return true;
}

static void place_message(Import *import, const Moment *moment)
{
    ImportTrack *track = &import->tracks.items[moment->owner];
    int64_t thread = import_thread_of(import, track);
    if (thread < 0 || !import_admit(import, track->process, moment->ts, moment->ts))
        return;
    Table *table = builder_process_table(import->builder, import_index_of(import, track->process),
                                         TABLE_MESSAGES);
    builder_add_row(import->builder, table, [MESSAGE_TS] = moment->ts - import->origin,
                    [MESSAGE_THREAD] = thread, [MESSAGE_TEXT] = moment->value,
                    [MESSAGE_COLOR] = UINT32_MAX, [MESSAGE_SEVERITY] = moment->severity);
}

static void place_in_series(Import *import, const Moment *moment)
{
    const Series *series = &import->series.items[moment->owner];
    bool lasts = series->kind != SERIES_PLOT && moment->value != ABSENT;
    if (import_admit(import, series->process, moment->ts, moment->ts + (lasts ? moment->value : 0)))
        builder_add_row(import->builder, builder_table(import->builder, series->table),
                        moment->ts - import->origin, moment->value);
}

static int compare_moments(const void *left, const void *right)
{
    const Moment *a = left, *b = right;
    return a->ts != b->ts ? ORDER_OF(a->ts, b->ts) : ORDER_OF(a->order, b->order);
}

static bool place_moments(Import *import)
{
    /* A process's default set of frames, which has no name, must come before its others. */
    for (int named = 0; named <= 1; named++)
        for (size_t i = 0; i < import->series.count; i++)
            if ((import->series.items[i].name != 0) == named &&
                !add_series(import, &import->series.items[i]))
                return false;
    import_sort(&import->moments, compare_moments);
    for (size_t i = 0; i < import->moments.count && !import->builder->failed; i++) {
        const Moment *moment = &import->moments.items[i];
        (moment->is_message ? place_message : place_in_series)(import, moment);
    }
    vec_free(&import->moments);
    return !import->builder->failed;
}

static int compare_sections(const void *left, const void *right)
{
    const Section *a = left, *b = right;
    if (a->ts != b->ts)
        return ORDER_OF(a->ts, b->ts);
    return a->end != b->end ? ORDER_OF(b->end, a->end) : ORDER_OF(a->text, b->text);
}

static bool place_sections(Import *import)
{
    Builder *builder = import->builder;
    Map categories = {0};
    import_sort(&import->sections, compare_sections);
    for (size_t i = 0; i < import->sections.count && !builder->failed; i++) {
        const Section *section = &import->sections.items[i];
        if (!import_admit(import, section->process, section->ts, section->end))
            continue;
        uint32_t process = import_index_of(import, section->process);
        uint64_t *id =
            map_slot(import->scratch, &categories, hash_pair(process, (uint64_t)section->category));
        if (!id)
            return false;
        if (!*id && section->category) {
            Table *names = builder_process_table(builder, process, TABLE_SECTION_CATEGORIES);
            *id = names->end + 1;
            builder_add_row(builder, names, (int64_t)*id, section->category);
        }
        int64_t dur = section->end > section->ts ? section->end - section->ts : 0;
        builder_add_row(builder, builder_process_table(builder, process, TABLE_SECTIONS),
                        [SECTION_TS] = section->ts - import->origin,
                        [SECTION_DUR] = section->end == UNENDED ? ABSENT : dur,
                        [SECTION_CATEGORY] = (int64_t)*id, [SECTION_TEXT] = section->text);
    }
    return !builder->failed;
}

static void warn_of_skipped_events(Trace *trace)
{
    unsigned long long skipped = 0;
    for (size_t i = 0; i < trace->processes.count; i++)
        skipped += trace->processes.items[i].oddities[ODDITY_MALFORMED_EVENT];
    if (skipped && !trace->warning[0])
        snprintf(trace->warning, sizeof trace->warning,
                 "Events that are unreadable, or have no usable phase, time or value, were "
                 "skipped: %llu.",
                 skipped);
}

static bool build(Import *import, Error *error)
{
    static bool (*const later_stages[])(Import *) = {import_place_gpu_work, import_place_links,
                                                     import_place_samples,  import_place_switches,
                                                     place_moments,         place_sections};
    import->origin = choose_origin(import);
    if (!import_pair_edges(import) || !add_processes(import) || !add_real_threads(import))
        return false;
    size_t tracks = import->tracks.count, steps = tracks + COUNT_OF(later_stages);
    for (size_t i = 0; i < steps; i++) {
        if (!progress_report(import->progress, 4 * steps + i, 5 * steps, error))
            return false;
        if (i >= tracks ? !later_stages[i - tracks](import)
                        : is_thread(import, &import->tracks.items[i]) &&
                              !import_place_slices(import, &import->tracks.items[i]))
            return false;
    }
    warn_of_skipped_events(import->builder->trace);
    return !import->builder->failed;
}

Trace *import_run(ImportReader *read, int fd, Budget *parent, Progress *progress, Error *error)
{
    Builder *builder = builder_new(parent);
    Budget *scratch = builder ? budget_new(parent, 0) : NULL;
    Import import = {builder, scratch, progress, .next_tid = FIRST_MADE_UP_ID};
    error->code = ERROR_OUT_OF_MEMORY;
    bool is_built = scratch && read(&import, fd, error) && build(&import, error);
    budget_release(scratch);
    Trace *trace = is_built ? builder_finish(builder) : NULL;
    /* Either budget may have refused, and their parent knows which. */
    if (!trace && error->code == ERROR_OUT_OF_MEMORY)
        budget_explain(parent, error);
    builder_free(builder);
    return trace;
}
