#include "relay/sender.h"

#include "base/buffer.h"
#include "store/zones.h"

#include <inttypes.h>
#include <sys/param.h>

#define NO_COLOR 0xffffffff

/* How far a table has been sent, and the profiler's key for what it belongs to. */
typedef struct {
    uint64_t next;
    uint32_t key;
    bool is_main_frames; /* whose key is 0 */
} Cursor;

typedef struct {
    uint64_t row;
    int64_t depth, start; /* as sent */
} SentZone;

typedef struct {
    Cursor zones;
    VEC(SentZone) open;
    uint16_t generation; /* of the thread that `zones.key` stands for */
    int64_t clock;       /* a profiler wants each zone to begin after those before it have ended */
} ThreadSender;

typedef struct {
    uint32_t key, generation;
} SentSite;

typedef struct {
    uint64_t next_message;
    char *label;
} ProcessSender;

struct Sender {
    RelayWire *wire;
    Budget *budget;
    int64_t offset;
    VEC(ProcessSender) processes;
    VEC(ThreadSender) threads;
    VEC(SentSite) sites;
    VEC(Cursor) plots, frame_sets;
    uint32_t spare_site; /* stands for those that the profiler has no room for */
    Buffer text;

    /* Of the call under way. */
    const Trace *trace;
    bool is_final;
};

Sender *sender_new(RelayWire *wire, int64_t offset, Budget *parent)
{
    Budget *budget = budget_new(parent, 0);
    Sender *sender = budget ? mem_alloc(budget, sizeof *sender) : NULL;
    if (!sender) {
        budget_release(budget);
        return NULL;
    }
    uint32_t spare = relay_wire_name(wire, "(too many source locations)");
    *sender = (Sender){wire, budget, offset,
                       .spare_site = relay_wire_site(wire, (RelaySite){0, spare, spare}),
                       .text.budget = budget};
    return sender;
}

void sender_free(Sender *sender)
{
    if (sender)
        budget_release(sender->budget);
}

/* A profiler has no times before 0. */
static int64_t relay_wire_time(const Sender *sender, int64_t ts)
{
    return ts + sender->offset > 0 ? ts + sender->offset : 0;
}

/* "program (pid)", told apart from an earlier one of the same text, as on another host. */
static const char *label_of(Sender *sender, size_t index)
{
    char **label = &sender->processes.items[index].label;
    const Process *process = &sender->trace->processes.items[index];
    for (unsigned copy = 1; !*label && relay_wire_is_there(sender->wire); copy++) {
        Buffer text = {.budget = sender->budget};
        buffer_printf(&text, "%s (%" PRIu64, trace_name(sender->trace, process->program),
                      process->pid);
        if (copy > 1)
            buffer_printf(&text, " #%u", copy);
        buffer_add_text(&text, ")");
        uint32_t known = relay_wire_name_count(sender->wire);
        if (relay_wire_check(sender->wire, !text.failed) &&
            relay_wire_name(sender->wire, text.data) > known)
            *label = text.data;
        else
            buffer_free(&text);
    }
    return *label ? *label : "";
}

static uint32_t labelled(Sender *sender, size_t process, const char *name)
{
    buffer_truncate(&sender->text, 0);
    buffer_printf(&sender->text, "%s: %s", label_of(sender, process), name);
    relay_wire_check(sender->wire, !sender->text.failed);
    return relay_wire_name(sender->wire, buffer_text(&sender->text));
}

/* Returns false while its name has yet to come. */
static bool choose_thread(Sender *sender, size_t index)
{
    const Thread *thread = &sender->trace->threads.items[index];
    uint32_t *key = &sender->threads.items[index].zones.key;
    if (sender->threads.items[index].generation != thread->generation)
        *key = 0;
    sender->threads.items[index].generation = thread->generation;
    if (!*key && (thread->name || sender->is_final))
        *key =
            relay_wire_add_thread(sender->wire, labelled(sender, thread->process,
                                                         trace_name(sender->trace, thread->name)));
    if (*key)
        relay_wire_choose_thread(sender->wire, *key);
    return *key != 0;
}

/* 0 while its names have yet to come. */
static uint32_t site_key(Sender *sender, int64_t index)
{
    const Trace *trace = sender->trace;
    const Site *site = &trace->sites.items[index];
    if (sender->sites.items[index].generation != site->generation)
        sender->sites.items[index] = (SentSite){0, site->generation};
    uint32_t *key = &sender->sites.items[index].key;
    if (*key)
        return *key;
    bool lacks_name = site->name && strcmp(trace_name(trace, site->name), UNKNOWN_NAME) == 0;
    if (!sender->is_final && (lacks_name || !site->function || !site->file))
        return 0;
    RelayWire *wire = sender->wire;
    *key =
        relay_wire_site(wire, (RelaySite){relay_wire_name(wire, trace_string(trace, site->name)),
                                          relay_wire_name(wire, trace_name(trace, site->function)),
                                          relay_wire_name(wire, trace_name(trace, site->file)),
                                          site->line, site->color});
    return *key = *key ? *key : sender->spare_site;
}

/* Passes over rows that have left a window, and returns whether there is one to send. */
static bool has_more(const Sender *sender, const Table *table, uint64_t *next)
{
    if (*next < table->first && table_count(table))
        *next = table->first;
    return *next >= table->first && *next < table->end && relay_wire_is_there(sender->wire);
}

static int64_t thread_time(const Sender *sender, ThreadSender *thread, int64_t ts)
{
    if (relay_wire_time(sender, ts) > thread->clock)
        thread->clock = relay_wire_time(sender, ts);
    return thread->clock;
}

static void annotate(Sender *sender, size_t thread, const Table *zones, uint64_t row)
{
    int64_t site = table_get(zones, row, ZONE_SITE), number = table_get(zones, row, ZONE_EXTRA);
    bool lacks_site = sender->sites.items[site].key == sender->spare_site;
    if (!number && !lacks_site)
        return;
    ZoneExtra extra = zone_extra(sender->trace, thread, number);
    const char *name = trace_string(sender->trace, extra.name);
    relay_wire_annotate_zone(sender->wire, trace_string(sender->trace, extra.text),
                             name || !lacks_site ? name : trace_site_name(sender->trace, site),
                             extra.color);
}

/* Ends the open zones from that depth down. One that has no end of its own ends at `latest`, or
 * with ABSENT stays open. */
static void end_zones(Sender *sender, size_t index, int64_t depth, int64_t latest)
{
    ThreadSender *thread = &sender->threads.items[index];
    const Table *zones = trace_thread_table(sender->trace, index, TABLE_ZONES);
    for (; thread->open.count && vec_last(&thread->open)->depth >= depth; thread->open.count--) {
        uint64_t row = vec_last(&thread->open)->row;
        bool is_here = row >= zones->first && row < zones->end;
        int64_t dur = is_here ? table_get(zones, row, ZONE_DUR) : ABSENT;
        if (dur == ABSENT && latest == ABSENT)
            return;
        if (is_here)
            annotate(sender, index, zones, row);
        if (dur == ABSENT)
            relay_wire_annotate_zone(sender->wire, "(its end is not known)", NULL, 0);
        int64_t end = dur == ABSENT ? latest : table_get(zones, row, ZONE_TS) + dur;
        /* It may end before a zone inside it, but must not hold up the next one. */
        if (latest != ABSENT && end > latest)
            end = latest;
        thread_time(sender, thread, end);
        relay_wire_end_zone(sender->wire,
                            MAX(relay_wire_time(sender, end), vec_last(&thread->open)->start));
    }
}

static void send_zones(Sender *sender, size_t index)
{
    ThreadSender *thread = &sender->threads.items[index];
    const Table *zones = trace_thread_table(sender->trace, index, TABLE_ZONES);
    uint64_t *next = &thread->zones.next;
    if ((!has_more(sender, zones, next) && !thread->open.count) || !choose_thread(sender, index))
        return;
    for (; has_more(sender, zones, next); ++*next) {
        int64_t ts = table_get(zones, *next, ZONE_TS);
        SentZone zone = {*next, table_get(zones, *next, ZONE_DEPTH)};
        end_zones(sender, index, zone.depth, ts);
        uint32_t site = site_key(sender, table_get(zones, *next, ZONE_SITE));
        if (!site || !relay_wire_check(sender->wire, vec_push(sender->budget, &thread->open, zone)))
            return;
        vec_last(&thread->open)->start = thread_time(sender, thread, ts);
        relay_wire_begin_zone(sender->wire, vec_last(&thread->open)->start, site);
    }
    const Process *process =
        &sender->trace->processes.items[sender->trace->threads.items[index].process];
    end_zones(sender, index, 0, sender->is_final ? process->last_time : ABSENT);
}

static void send_messages(Sender *sender, size_t process)
{
    const Table *messages = trace_process_table(sender->trace, process, TABLE_MESSAGES);
    uint64_t *next = &sender->processes.items[process].next_message;
    for (; has_more(sender, messages, next); ++*next) {
        int64_t row[TABLE_MAX_COLUMNS];
        table_get_row(messages, *next, row);
        if (row[MESSAGE_THREAD] == ABSENT)
            continue;
        if ((!row[MESSAGE_TEXT] && !sender->is_final) ||
            !choose_thread(sender, (size_t)row[MESSAGE_THREAD]))
            return;
        relay_wire_message(sender->wire, relay_wire_time(sender, row[MESSAGE_TS]),
                           trace_name(sender->trace, row[MESSAGE_TEXT]),
                           (uint32_t)row[MESSAGE_COLOR], (Severity)row[MESSAGE_SEVERITY]);
    }
}

static void send_plot(Sender *sender, size_t index)
{
    const Plot *plot = &sender->trace->plots.items[index];
    const Table *points = trace_table(sender->trace, plot->points);
    Cursor *cursor = &sender->plots.items[index];
    if (!plot->name && plot->kind != PLOT_CPU_USAGE && !sender->is_final)
        return;
    for (; has_more(sender, points, &cursor->next); cursor->next++) {
        if (!cursor->key) {
            cursor->key = labelled(sender, plot->process, trace_plot_name(sender->trace, index));
            relay_wire_plot_settings(sender->wire, cursor->key, plot);
        }
        relay_wire_plot_point(sender->wire, cursor->key,
                              relay_wire_time(sender, table_get(points, cursor->next, POINT_TS)),
                              bits_to_double(table_get(points, cursor->next, POINT_VALUE)));
    }
}

static void send_frames(Sender *sender, size_t index)
{
    const FrameSet *set = &sender->trace->frame_sets.items[index];
    const Table *frames = trace_table(sender->trace, set->frames);
    Cursor *cursor = &sender->frame_sets.items[index];
    for (; has_more(sender, frames, &cursor->next); cursor->next++) {
        int64_t ts = table_get(frames, cursor->next, FRAME_TS);
        int64_t dur = table_get(frames, cursor->next, FRAME_DUR);
        bool is_open = !set->continuous && dur == ABSENT;
        if (is_open && cursor->next + 1 == frames->end)
            return;
        if (is_open || frame_is_startup(sender->trace, set, cursor->next))
            continue;
        if (!cursor->key && !set->name && set->continuous)
            cursor->is_main_frames |= relay_wire_claim_main_frames(sender->wire);
        if (!cursor->key && !cursor->is_main_frames)
            cursor->key =
                labelled(sender, set->process, trace_frame_set_name(sender->trace, index));
        relay_wire_frame(sender->wire, cursor->key, relay_wire_time(sender, ts),
                         set->continuous ? ABSENT : relay_wire_time(sender, ts + dur));
    }
}

void sender_send(Sender *sender, const Trace *trace)
{
#define KEEP_UP(name) \
    (sender->name.count >= trace->name.count || \
     vec_extend(sender->budget, &sender->name, trace->name.count - sender->name.count))
    sender->trace = trace;
    if (!relay_wire_check(sender->wire, KEEP_UP(processes) && KEEP_UP(threads) && KEEP_UP(sites) &&
                                            KEEP_UP(plots) && KEEP_UP(frame_sets)))
        return;
#undef KEEP_UP
    for (size_t i = 0; i < trace->frame_sets.count; i++)
        send_frames(sender, i);
    for (size_t i = 0; i < trace->plots.count; i++)
        send_plot(sender, i);
    for (size_t i = 0; i < trace->processes.count; i++)
        send_messages(sender, i);
    for (size_t i = 0; i < trace->threads.count; i++)
        send_zones(sender, i);
}

static void send_ending(Sender *sender, size_t index)
{
    const Process *process = &sender->trace->processes.items[index];
    size_t thread = 0;
    while (thread < sender->trace->threads.count &&
           sender->trace->threads.items[thread].process != index)
        thread++;
    if (thread < sender->trace->threads.count)
        choose_thread(sender, thread);
    else
        relay_wire_choose_thread(
            sender->wire, relay_wire_add_thread(sender->wire, labelled(sender, index, "main")));
    buffer_truncate(&sender->text, 0);
    buffer_printf(&sender->text, "%s ended: ", label_of(sender, index));
    process_describe_end(process, &sender->text);
    bool is_clean = (process->end_reason == END_EXITED || process->end_reason == END_STOPPED) &&
                    process->exit.number == 0;
    relay_wire_message(sender->wire, relay_wire_time(sender, process->last_time),
                       buffer_text(&sender->text), NO_COLOR,
                       is_clean ? SEVERITY_INFO : SEVERITY_ERROR);
}

void sender_finish(Sender *sender, const Trace *trace)
{
    sender->is_final = true;
    sender_send(sender, trace);
    for (size_t i = 0; i < trace->processes.count && relay_wire_is_there(sender->wire); i++)
        if (trace->processes.items[i].end_reason != END_NONE)
            send_ending(sender, i);
}
