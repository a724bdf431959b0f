#include "relay/sender.h"

#include "base/buffer.h"
#include "store/zones.h"

#include <inttypes.h>

#define NO_COLOR 0xffffffff

/* How far a table has been sent, and the viewer's key for what it belongs to. */
typedef struct {
    uint64_t next;
    uint32_t key;
} Cursor;

typedef struct {
    uint64_t row;
    int64_t depth;
} SentZone;

typedef struct {
    Cursor zones;
    VEC(SentZone) open;
    int64_t clock; /* a viewer wants a thread's times in order */
} ThreadFeed;

typedef struct {
    uint64_t next_message;
    char *label;
} ProcessFeed;

struct Feed {
    Viewer *viewer;
    Budget *budget;
    int64_t offset;
    VEC(ProcessFeed) processes;
    VEC(ThreadFeed) threads;
    VEC(uint32_t) sites;
    VEC(Cursor) plots, frame_sets;
    uint32_t spare_site; /* stands for those that the viewer has no room for */
    Buffer text;

    /* Of the call under way. */
    const Trace *trace;
    bool is_final;
};

Feed *feed_new(Viewer *viewer, int64_t offset, Budget *parent)
{
    Budget *budget = budget_new(parent, 0);
    Feed *feed = budget ? mem_alloc(budget, sizeof *feed) : NULL;
    if (!feed) {
        budget_release(budget);
        return NULL;
    }
    uint32_t spare = viewer_name(viewer, "(too many source locations)");
    *feed = (Feed){viewer, budget, offset,
                   .spare_site = viewer_site(viewer, (ViewerSite){0, spare, spare}),
                   .text.budget = budget};
    return feed;
}

void feed_free(Feed *feed)
{
    if (feed)
        budget_release(feed->budget);
}

/* A viewer has no times before 0. */
static int64_t viewer_time(const Feed *feed, int64_t ts)
{
    return ts + feed->offset > 0 ? ts + feed->offset : 0;
}

/* "program (pid)", told apart from an earlier one of the same text, as on another host. */
static const char *label_of(Feed *feed, size_t index)
{
    char **label = &feed->processes.items[index].label;
    const Process *process = &feed->trace->processes.items[index];
    for (unsigned copy = 1; !*label && viewer_is_there(feed->viewer); copy++) {
        Buffer text = {.budget = feed->budget};
        buffer_printf(&text, "%s (%" PRIu64, trace_name(feed->trace, process->program),
                      process->pid);
        if (copy > 1)
            buffer_printf(&text, " #%u", copy);
        buffer_add_text(&text, ")");
        uint32_t known = viewer_name_count(feed->viewer);
        if (viewer_check(feed->viewer, !text.failed) &&
            viewer_name(feed->viewer, text.data) > known)
            *label = text.data;
        else
            buffer_free(&text);
    }
    return *label ? *label : "";
}

static uint32_t labelled(Feed *feed, size_t process, const char *name)
{
    buffer_truncate(&feed->text, 0);
    buffer_printf(&feed->text, "%s: %s", label_of(feed, process), name);
    viewer_check(feed->viewer, !feed->text.failed);
    return viewer_name(feed->viewer, buffer_text(&feed->text));
}

/* Returns false while its name has yet to come. */
static bool choose_thread(Feed *feed, size_t index)
{
    const Thread *thread = &feed->trace->threads.items[index];
    uint32_t *key = &feed->threads.items[index].zones.key;
    if (!*key && (thread->name || feed->is_final))
        *key = viewer_add_thread(
            feed->viewer, labelled(feed, thread->process, trace_name(feed->trace, thread->name)));
    if (*key)
        viewer_choose_thread(feed->viewer, *key);
    return *key != 0;
}

/* 0 while its names have yet to come. */
static uint32_t site_key(Feed *feed, int64_t index)
{
    uint32_t *key = &feed->sites.items[index];
    if (*key)
        return *key;
    const Trace *trace = feed->trace;
    const Site *site = &trace->sites.items[index];
    bool lacks_name = site->name && strcmp(trace_name(trace, site->name), UNKNOWN_NAME) == 0;
    if (!feed->is_final && (lacks_name || !site->function || !site->file))
        return 0;
    Viewer *viewer = feed->viewer;
    *key = viewer_site(viewer, (ViewerSite){viewer_name(viewer, trace_string(trace, site->name)),
                                            viewer_name(viewer, trace_name(trace, site->function)),
                                            viewer_name(viewer, trace_name(trace, site->file)),
                                            site->line, site->color});
    return *key = *key ? *key : feed->spare_site;
}

/* Passes over rows that have left a window, and returns whether there is one to send. */
static bool has_more(const Feed *feed, const Table *table, uint64_t *next)
{
    if (*next < table->first && table_count(table))
        *next = table->first;
    return *next >= table->first && *next < table->end && viewer_is_there(feed->viewer);
}

static int64_t thread_time(const Feed *feed, ThreadFeed *thread, int64_t ts)
{
    if (viewer_time(feed, ts) > thread->clock)
        thread->clock = viewer_time(feed, ts);
    return thread->clock;
}

static void annotate(Feed *feed, size_t thread, const Table *zones, uint64_t row)
{
    int64_t site = table_get(zones, row, ZONE_SITE), number = table_get(zones, row, ZONE_EXTRA);
    bool lacks_site = feed->sites.items[site] == feed->spare_site;
    if (!number && !lacks_site)
        return;
    ZoneExtra extra = zone_extra(feed->trace, thread, number);
    const char *name = trace_string(feed->trace, extra.name);
    viewer_annotate_zone(feed->viewer, trace_string(feed->trace, extra.text),
                         name || !lacks_site ? name : trace_site_name(feed->trace, site),
                         extra.color);
}

/* Ends the open zones from that depth down. One that has no end of its own ends at `latest`, or
 * with ABSENT stays open. */
static void end_zones(Feed *feed, size_t index, int64_t depth, int64_t latest)
{
    ThreadFeed *thread = &feed->threads.items[index];
    const Table *zones = trace_thread_table(feed->trace, index, TABLE_ZONES);
    for (; thread->open.count && vec_last(&thread->open)->depth >= depth; thread->open.count--) {
        uint64_t row = vec_last(&thread->open)->row;
        bool is_here = row >= zones->first && row < zones->end;
        int64_t dur = is_here ? table_get(zones, row, ZONE_DUR) : ABSENT;
        if (dur == ABSENT && latest == ABSENT)
            return;
        if (is_here)
            annotate(feed, index, zones, row);
        if (dur == ABSENT)
            viewer_annotate_zone(feed->viewer, "(its end is not known)", NULL, 0);
        int64_t end = dur == ABSENT ? latest : table_get(zones, row, ZONE_TS) + dur;
        viewer_end_zone(feed->viewer, thread_time(feed, thread, end));
    }
}

static void send_zones(Feed *feed, size_t index)
{
    ThreadFeed *thread = &feed->threads.items[index];
    const Table *zones = trace_thread_table(feed->trace, index, TABLE_ZONES);
    uint64_t *next = &thread->zones.next;
    if ((!has_more(feed, zones, next) && !thread->open.count) || !choose_thread(feed, index))
        return;
    for (; has_more(feed, zones, next); ++*next) {
        int64_t ts = table_get(zones, *next, ZONE_TS);
        SentZone zone = {*next, table_get(zones, *next, ZONE_DEPTH)};
        end_zones(feed, index, zone.depth, ts);
        uint32_t site = site_key(feed, table_get(zones, *next, ZONE_SITE));
        if (!site || !viewer_check(feed->viewer, vec_push(feed->budget, &thread->open, zone)))
            return;
        viewer_begin_zone(feed->viewer, thread_time(feed, thread, ts), site);
    }
    const Process *process =
        &feed->trace->processes.items[feed->trace->threads.items[index].process];
    end_zones(feed, index, 0, feed->is_final ? process->last_time : ABSENT);
}

static void send_messages(Feed *feed, size_t process)
{
    const Table *messages = trace_process_table(feed->trace, process, TABLE_MESSAGES);
    uint64_t *next = &feed->processes.items[process].next_message;
    for (; has_more(feed, messages, next); ++*next) {
        int64_t row[TABLE_MAX_COLUMNS];
        table_get_row(messages, *next, row);
        if (row[MESSAGE_THREAD] == ABSENT)
            continue;
        if ((!row[MESSAGE_TEXT] && !feed->is_final) ||
            !choose_thread(feed, (size_t)row[MESSAGE_THREAD]))
            return;
        viewer_message(feed->viewer, viewer_time(feed, row[MESSAGE_TS]),
                       trace_name(feed->trace, row[MESSAGE_TEXT]), (uint32_t)row[MESSAGE_COLOR],
                       (Severity)row[MESSAGE_SEVERITY]);
    }
}

static void send_plot(Feed *feed, size_t index)
{
    const Plot *plot = &feed->trace->plots.items[index];
    const Table *points = trace_table(feed->trace, plot->points);
    Cursor *cursor = &feed->plots.items[index];
    if (!plot->name && plot->kind != PLOT_CPU_USAGE && !feed->is_final)
        return;
    for (; has_more(feed, points, &cursor->next); cursor->next++) {
        if (!cursor->key) {
            cursor->key = labelled(feed, plot->process, trace_plot_name(feed->trace, index));
            viewer_plot_settings(feed->viewer, cursor->key, plot);
        }
        viewer_plot_point(feed->viewer, cursor->key,
                          viewer_time(feed, table_get(points, cursor->next, POINT_TS)),
                          bits_to_double(table_get(points, cursor->next, POINT_VALUE)));
    }
}

static void send_frames(Feed *feed, size_t index)
{
    const FrameSet *set = &feed->trace->frame_sets.items[index];
    const Table *frames = trace_table(feed->trace, set->frames);
    Cursor *cursor = &feed->frame_sets.items[index];
    for (; has_more(feed, frames, &cursor->next); cursor->next++) {
        int64_t ts = table_get(frames, cursor->next, FRAME_TS);
        int64_t dur = table_get(frames, cursor->next, FRAME_DUR);
        bool is_open = !set->continuous && dur == ABSENT;
        if (is_open && cursor->next + 1 == frames->end)
            return;
        if (is_open || frame_is_startup(feed->trace, set, cursor->next))
            continue;
        if (!cursor->key)
            cursor->key = labelled(feed, set->process, trace_frame_set_name(feed->trace, index));
        viewer_frame(feed->viewer, cursor->key, viewer_time(feed, ts),
                     set->continuous ? ABSENT : viewer_time(feed, ts + dur));
    }
}

void feed_send(Feed *feed, const Trace *trace)
{
#define KEEP_UP(name) \
    (feed->name.count >= trace->name.count || \
     vec_extend(feed->budget, &feed->name, trace->name.count - feed->name.count))
    feed->trace = trace;
    if (!viewer_check(feed->viewer, KEEP_UP(processes) && KEEP_UP(threads) && KEEP_UP(sites) &&
                                        KEEP_UP(plots) && KEEP_UP(frame_sets)))
        return;
#undef KEEP_UP
    for (size_t i = 0; i < trace->frame_sets.count; i++)
        send_frames(feed, i);
    for (size_t i = 0; i < trace->plots.count; i++)
        send_plot(feed, i);
    for (size_t i = 0; i < trace->processes.count; i++)
        send_messages(feed, i);
    for (size_t i = 0; i < trace->threads.count; i++)
        send_zones(feed, i);
}

static void send_ending(Feed *feed, size_t index)
{
    const Process *process = &feed->trace->processes.items[index];
    size_t thread = 0;
    while (thread < feed->trace->threads.count &&
           feed->trace->threads.items[thread].process != index)
        thread++;
    if (thread < feed->trace->threads.count)
        choose_thread(feed, thread);
    else
        viewer_choose_thread(feed->viewer,
                             viewer_add_thread(feed->viewer, labelled(feed, index, "main")));
    buffer_truncate(&feed->text, 0);
    buffer_printf(&feed->text, "%s ended: ", label_of(feed, index));
    process_describe_end(process, &feed->text);
    bool is_clean = (process->end_reason == END_EXITED || process->end_reason == END_STOPPED) &&
                    process->exit.number == 0;
    viewer_message(feed->viewer, viewer_time(feed, process->last_time), buffer_text(&feed->text),
                   NO_COLOR, is_clean ? SEVERITY_INFO : SEVERITY_ERROR);
}

void feed_finish(Feed *feed, const Trace *trace)
{
    feed->is_final = true;
    feed_send(feed, trace);
    for (size_t i = 0; i < trace->processes.count && viewer_is_there(feed->viewer); i++)
        if (trace->processes.items[i].end_reason != END_NONE)
            send_ending(feed, i);
}
