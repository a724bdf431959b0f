/* The functions with which a format hands over its events. */
#include "import/stages.h"

#include "base/text.h"

/* Slice.parent must be able to name any slice of a track. */
enum { MOST_SLICES = (1 << 29) - 1 };

StringId import_name(Import *import, const char *text)
{
    return *text ? builder_name(import->builder, text, strlen(text)) : 0;
}

StringId import_text(Import *import, const char *text)
{
    return *text ? builder_text(import->builder, text, strlen(text), INT64_MAX) : 0;
}

bool import_count(Import *import, uint32_t process, Oddity oddity)
{
    import->processes.items[process].info.oddities[oddity]++;
    return true;
}

/* Gives the index that `key` has in `numbers`, after adding the value to `vec` if it has none. */
#define RETURN_FOUND_OR_ADDED(numbers, key, vec, ...) \
    do { \
        uint64_t *number = map_slot(import->scratch, &import->numbers, key); \
        if (number && !*number && vec_push(import->scratch, &import->vec, __VA_ARGS__)) \
            *number = import->vec.count; \
        return number ? (int64_t)*number - 1 : -1; \
    } while (0)

int64_t import_process(Import *import, uint64_t key, uint64_t pid)
{
    RETURN_FOUND_OR_ADDED(process_numbers, key, processes,
                          (ImportProcess){{.pid = pid, .timer_mul = 1}});
}

int64_t import_track(Import *import, uint32_t process, uint64_t tid)
{
    RETURN_FOUND_OR_ADDED(track_numbers, hash_pair(process, tid), tracks,
                          (ImportTrack){process, tid, .has_tid = true});
}

int64_t import_named_track(Import *import, uint32_t process, const char *name)
{
    RETURN_FOUND_OR_ADDED(track_numbers, hash_pair(process, hash_bytes(name, strlen(name))), tracks,
                          (ImportTrack){process, .name = import_name(import, name)});
}

int64_t import_series(Import *import, SeriesKind kind, uint32_t process, StringId name)
{
    RETURN_FOUND_OR_ADDED(series_numbers, hash_pair((uint64_t)kind << 32 | process, (uint64_t)name),
                          series, (Series){kind, process, name});
}

int64_t import_stack_node(Import *import, uint64_t key)
{
    RETURN_FOUND_OR_ADDED(node_numbers, key, nodes, (StackNode){0});
}

int64_t import_queue(Import *import, uint32_t process, GpuQueue id)
{
    int64_t key[] = {process, id.device, id.queue};
    RETURN_FOUND_OR_ADDED(queue_numbers, hash_bytes(key, sizeof key), queues,
                          (ImportQueue){process, id});
}

int64_t import_site(Import *import, StringId name, StringId function, StringId file, uint32_t line)
{
    int64_t key[] = {name, function, file, line};
    uint64_t *number =
        map_slot(import->scratch, &import->site_numbers, hash_bytes(key, sizeof key));
    if (number && !*number) {
        Site site = {name, function, file ? file : builder_name(import->builder, "", 0), line,
                     .is_dynamic = true};
        *number = (uint64_t)(builder_add_site(import->builder, site) + 1);
    }
    return number ? (int64_t)*number - 1 : -1;
}

/* Every event passes here, so that time 0 can be chosen. */
static void note_time(Import *import, int64_t ts, bool is_empty)
{
    if (ts == 0 && is_empty) {
        import->empty_at_zero++;
        return;
    }
    Era *era = &import->eras[ts > TIME_LIMIT / 2];
    if (era->count == 0 || ts < era->earliest)
        era->earliest = ts;
    if (era->count == 0 || ts > era->latest)
        era->latest = ts;
    era->count++;
}

static void note_thread_event(Import *import, uint32_t track, int64_t ts, bool is_empty)
{
    import->tracks.items[track].has_events = true;
    note_time(import, ts, is_empty);
}

bool import_has_events(const Import *import)
{
    return import->eras[0].count || import->eras[1].count || import->empty_at_zero;
}

static bool add_slice(Import *import, uint32_t track, Slice slice)
{
    Slices *slices = import_slices_of(import, track, slice.operation);
    slices->inner_first |= slices->all.count && slice.ts < vec_last(&slices->all)->ts;
    return slices->all.count + import->edges.count < MOST_SLICES &&
           vec_push(import->scratch, &slices->all, slice);
}

bool import_slice(Import *import, uint32_t track, Slice slice)
{
    note_thread_event(import, track, slice.ts, slice.end == slice.ts);
    return add_slice(import, track, slice);
}

bool import_edge(Import *import, Edge edge)
{
    note_time(import, edge.ts, !edge.begins);
    import->tracks.items[edge.track].has_events |= edge.begins;
    edge.order = (uint32_t)import->edges.count;

    /* clang writes each pair together, all under one id, where times alone can be ambiguous. */
    const Edge *last = import->edges.count ? vec_last(&import->edges) : NULL;
    if (!edge.operation || edge.begins || !last || !last->begins ||
        last->operation != edge.operation || last->realm != edge.realm || last->name != edge.name ||
        last->ts > edge.ts)
        return import->edges.count < MOST_SLICES && vec_push(import->scratch, &import->edges, edge);
    Slice slice = {last->ts, .text = last->text, .site = last->site, .operation = edge.operation};
    import->edges.count--;
    return import_end_slice(import, &slice, &edge) && add_slice(import, last->track, slice);
}

static bool add_moment(Import *import, Moment moment)
{
    moment.order = (uint32_t)import->moments.count;
    return vec_push(import->scratch, &import->moments, moment);
}

bool import_message(Import *import, uint32_t track, int64_t ts, StringId text, Severity severity)
{
    note_thread_event(import, track, ts, true);
    return add_moment(import, (Moment){ts, text, track, .is_message = true, .severity = severity});
}

bool import_point(Import *import, int64_t plot, int64_t ts, double value)
{
    note_time(import, ts, true);
    return plot >= 0 && add_moment(import, (Moment){ts, double_to_bits(value), (uint32_t)plot});
}

bool import_frame(Import *import, int64_t set, int64_t ts, int64_t end)
{
    if (set < 0)
        return false;
    note_time(import, ts, false);
    bool lasts =
        import->series.items[set].kind == SERIES_SEPARATE_FRAMES && end != UNENDED && end >= ts;
    return add_moment(import, (Moment){ts, lasts ? end - ts : ABSENT, (uint32_t)set});
}

bool import_training_step(Import *import, uint32_t process, const char *name, int64_t ts,
                          int64_t end)
{
    if (!text_after(name, "ProfilerStep#"))
        return true;
    StringId set = import_name(import, "ProfilerStep");
    return import_frame(import, import_series(import, SERIES_SEPARATE_FRAMES, process, set), ts,
                        end);
}

bool import_section(Import *import, Section section)
{
    note_time(import, section.ts, section.end == section.ts);
    return vec_push(import->scratch, &import->sections, section);
}

bool import_sample(Import *import, Sample sample)
{
    note_thread_event(import, sample.track, sample.ts, true);
    return vec_push(import->scratch, &import->samples, sample);
}

bool import_switch(Import *import, Switch change)
{
    note_thread_event(import, change.track, change.ts, true);
    return vec_push(import->scratch, &import->switches, change);
}

static bool find_query(Import *import, ImportQueue *queue, const GpuArgs *args, uint32_t *query)
{
    GpuArgs none = gpu_no_args();
    if (memcmp(args, &none, sizeof none) == 0)
        return true;
    uint64_t hash = hash_bytes(args, sizeof *args);
    const uint64_t *known = map_find(&queue->query_of_args, hash);
    if (!known && queue->args.count == MOST_GPU_QUERIES) {
        queue->args_left_out++;
        return true;
    }
    *query = (uint32_t)(known ? *known : queue->args.count + 1);
    return known || (vec_push(import->scratch, &queue->args, *args) &&
                     map_put(import->scratch, &queue->query_of_args, hash, *query));
}

bool import_gpu_work(Import *import, int64_t queue, GpuWork work, const GpuArgs *args)
{
    note_time(import, work.ts, work.end == work.ts);
    return queue >= 0 && find_query(import, &import->queues.items[queue], args, &work.query) &&
           vec_push(import->scratch, &import->queues.items[queue].work, work);
}

bool import_launch(Import *import, uint32_t track, int64_t ts, int64_t end, int64_t correlation)
{
    note_thread_event(import, track, ts, end == ts);
    Launch launch = {ts, end, correlation, track, import->tracks.items[track].process};
    return vec_push(import->scratch, &import->launches, launch);
}

bool import_flow_point(Import *import, FlowPoint point)
{
    note_time(import, point.ts, true);
    return vec_push(import->scratch, &import->flow_points, point);
}
