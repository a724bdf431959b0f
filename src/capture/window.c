#include "capture/window.h"

#include "base/clock.h"
#include "store/cut.h"
#include "store/view.h"

#include <sys/param.h>

/* Every thread that has something to send gets a turn within this. */
#define ROUND_OF_TURNS (100 * NS_PER_MS)
#define NAME_CHECK_INTERVAL NS_PER_S
/* A capture that waits for its start keeps events this long, in case a start among them is late. */
#define WAITING_MEMORY NS_PER_S
/* A stop trigger's zone or frame is kept whole, unless it lasts longer than this. */
#define LONGEST_STOP (10 * NS_PER_S)
/* After a stop, a thread whose events are behind gets this long to deliver more of them. */
#define STRAGGLER_WAIT (3 * NS_PER_S)

Window window_new(const KeepRules *rules, Decoder *decoder, int64_t now)
{
    return (Window){
        .rules = *rules,
        .decoder = decoder,
        .chosen = ALL_TIME,
        .waiting = rules->start_on.kind != TRIGGER_NONE || rules->start_after_ns > 0,
        .arm_at = rules->start_after_ns > 0 ? now + rules->start_after_ns : 0,
        .started_at = now,
        .arrived = INT64_MIN,
        .settled = INT64_MIN,
        .forgettable = INT64_MIN,
        .stop_ts = INT64_MAX,
        .expiry_ts = INT64_MAX,
        .reached = INT64_MIN,
        .undecided_ts = INT64_MAX,
        .check_names_at = now + NAME_CHECK_INTERVAL,
        .bursts = burst_finder_new(&rules->save_on, rules->keep_last_ns),
    };
}

bool window_is_active(const Window *window)
{
    const KeepRules *rules = &window->rules;
    return !window->done && (window->waiting || rules->stop_on.kind != TRIGGER_NONE ||
                             rules->save_on.kind != TRIGGER_NONE || rules->duration_ns > 0 ||
                             rules->keep_last_ns > 0);
}

static int64_t next_moment(const Window *window)
{
    return decoder_status(window->decoder)->now + 1;
}

static void rule_out_before(Window *window, int64_t ts)
{
    if (ts > window->chosen.from)
        window->chosen.from = ts;
}

static void start_from(Window *window, int64_t ts, int64_t now)
{
    rule_out_before(window, ts);
    window->waiting = false;
    window->arrived = window->settled = INT64_MIN;
    window->started_at = now;
}

void window_start(Window *window, int64_t now)
{
    if (window->waiting)
        start_from(window, next_moment(window), now);
}

/* If the trigger's frame has passed already, this finds the first frame that is left. */
static Occurrence find(Window *window, const Trace *trace, Trigger trigger)
{
    int64_t from = window->chosen.from;
    window->undecided_ts = INT64_MAX;
    if (trigger.least_ns) {
        Hits hits = trigger_find_all(trace, &trigger, (HitSearch){{from, INT64_MAX}, INT64_MIN});
        window->undecided_ts = hits.count ? INT64_MAX : hits.undecided_ts;
        return hits.first;
    }
    const FrameSet *set = &trace->frame_sets.items[0];
    uint64_t row = table_seek(trace_table(trace, set->frames), from);
    while (trace->processes.items[0].on_demand && frame_is_startup(trace, set, row))
        row++;
    int64_t first = frame_number(trace, set, row);
    if (first > 0 && trigger.frame < (uint64_t)first)
        trigger.frame = (uint64_t)first;
    return trigger_find(trace, &trigger, from);
}

static void look_for_start(Window *window, const Trace *trace, int64_t now)
{
    Occurrence start = find(window, trace, window->rules.start_on);
    if (start.ts == ABSENT)
        return;
    start_from(window, start.ts, now);
    if (window->rules.duration_ns > 0)
        window->expiry_ts = start.ts + window->rules.duration_ns;
}

static void stop_before(Window *window, int64_t ts, int64_t now)
{
    if (ts >= window->chosen.to)
        return;
    window->chosen.to = ts;
    window->stop_by = now + STRAGGLER_WAIT;
}

static void look_for_stop(Window *window, const Trace *trace, int64_t now)
{
    Occurrence stop = find(window, trace, window->rules.stop_on);
    if (stop.ts == ABSENT)
        return;
    if (!window->stop_by)
        window->stop_by = now + LONGEST_STOP;
    window->stop_ts = stop.ts;
    if (stop.dur != ABSENT)
        stop_before(window, stop.ts + stop.dur + 1, now);
}

/* A start may be found in a backlog, so the duration runs by the program's time as well as ours. */
static void look_at_duration(Window *window, int64_t now)
{
    if (next_moment(window) >= window->expiry_ts)
        stop_before(window, window->expiry_ts, now);
    else if (!window->waiting && window->rules.duration_ns > 0 &&
             !decoder_status(window->decoder)->terminated &&
             now - window->started_at >= window->rules.duration_ns)
        stop_before(window, next_moment(window), now);
}

static bool awaits_event(const Window *window)
{
    if (window->waiting)
        return !window->arm_at && window->rules.start_on.kind > TRIGGER_MANUAL;
    return window->rules.stop_on.kind > TRIGGER_MANUAL;
}

static bool saves_events(const Window *window)
{
    return !window->waiting && window->rules.save_on.kind != TRIGGER_NONE;
}

/* Returns false if there was no memory to look with. */
static bool look_for_triggers(Window *window, int64_t now, bool is_tight, Budget *budget)
{
    bool wants_bursts = saves_events(window) && (is_tight || now >= window->bursts.look_at);
    if (!wants_bursts && !awaits_event(window))
        return true;
    /* A snapshot proper would store the text of each open zone again, at every look. */
    Trace *trace = view_of_unfinished(budget, decoder_builder(window->decoder)->trace);
    if (!trace)
        return false;
    if (window->waiting)
        look_for_start(window, trace, now);
    if (!window->waiting)
        look_for_stop(window, trace, now);
    if (wants_bursts && is_tight)
        burst_flush(&window->bursts, trace, window->chosen, false);
    else if (wants_bursts)
        burst_look(&window->bursts, trace, window->chosen, window->settled, now);
    trace_release(trace);
    return true;
}

/* Moves `arrived` on only after the client has sent from its threads' own queues. A client that
 * sent nothing may have had no time to run. One that sent only frames, locks and memory events is
 * still emptying their shared queue, and its threads' events wait behind that. */
static void note_arrivals(Window *window, int64_t now, bool is_tight)
{
    const DecoderStatus *status = decoder_status(window->decoder);
    bool had_turn = status->turns != window->turns;
    if (!had_turn && status->decoded != window->decoded && window->chosen.to != INT64_MAX)
        window->stop_by = now + STRAGGLER_WAIT;
    window->decoded = status->decoded;
    if (!is_tight && (!had_turn || now < window->settle_at))
        return;
    int64_t hindmost = decoder_take_hindmost(window->decoder);
    int64_t arrived = hindmost < window->reached ? hindmost : window->reached;
    if (arrived > window->arrived && window->arrived < window->chosen.to &&
        window->chosen.to != INT64_MAX)
        window->stop_by = now + STRAGGLER_WAIT;
    window->arrived = arrived;
    window->reached = next_moment(window);
    window->turns = status->turns;
    window->settle_at = now + ROUND_OF_TURNS;
}

static void settle(Window *window, int64_t now, bool is_tight)
{
    note_arrivals(window, now, is_tight);
    if (is_tight || !decoder_awaits_texts(window->decoder))
        window->settled = window->arrived;
}

static void forget_while_waiting(Window *window, int64_t now, bool is_tight)
{
    if (now < window->forget_at && !is_tight)
        return;
    rule_out_before(window,
                    is_tight ? window->settled : MIN(window->forgettable, window->undecided_ts));
    window->forgettable = window->settled;
    window->forget_at = now + WAITING_MEMORY;
}

/* The window that ends at `ts`, widened to hold a stop trigger's zone or frame whole. */
static TimeRange window_at(const Window *window, int64_t ts)
{
    TimeRange kept = keep_last(window->chosen, ts > 0 ? ts : 0, window->rules.keep_last_ns);
    if (window->stop_ts < kept.from)
        kept.from = window->stop_ts;
    return kept;
}

/* Events before this time may be dropped. */
static int64_t needed_from(const Window *window, bool is_tight)
{
    if (window->waiting)
        return window->chosen.from;
    int64_t from = window_at(window, window->settled).from;
    if (!is_tight)
        from = MIN(from, window->undecided_ts);
    if (saves_events(window) && from > window->chosen.from)
        from = MAX(MIN(from, burst_needed_from(&window->bursts, is_tight)), window->chosen.from);
    return from < 0 && from > window->chosen.from ? window->chosen.from : from;
}

static void suggest_names(const Window *window, const Trigger *trigger, Error *note)
{
    NearMatches near = {.wanted = trigger->text};
    trigger_consider_names(decoder_builder(window->decoder)->trace, trigger, &near);
    near_suggest(&near, note);
}

enum { START_ON, STOP_ON, SAVE_ON, TRIGGER_COUNT };

static const Trigger *trigger_of(const Window *window, int which)
{
    const KeepRules *rules = &window->rules;
    return which == START_ON  ? &rules->start_on
           : which == STOP_ON ? &rules->stop_on
                              : &rules->save_on;
}

static void check_names(Window *window)
{
    static const char *const names[TRIGGER_COUNT] = {"start_on", "stop_on", "save_on"};
    Error *unseen = &window->unseen;
    unseen->message[0] = '\0';
    for (int i = 0; i < TRIGGER_COUNT; i++) {
        const Trigger *trigger = trigger_of(window, i);
        if (window->seen & 1U << i ||
            trigger_subject_exists(decoder_builder(window->decoder)->trace, trigger)) {
            window->seen |= 1U << i;
            continue;
        }
        error_append(unseen, "%s%s: ", unseen->message[0] ? " " : "", names[i]);
        if (trigger->kind == TRIGGER_ZONE)
            error_append(unseen, "no zone named \"%s\" has been seen.", trigger->text);
        else
            error_append(unseen, "no FrameMark has been seen.");
        suggest_names(window, trigger, unseen);
    }
    window->has_seen_all = !unseen->message[0];
}

void window_look(Window *window, int64_t now, bool is_tight, Budget *budget)
{
    if (window->waiting && window->arm_at && now >= window->arm_at) {
        window->arm_at = 0;
        rule_out_before(window, next_moment(window));
        if (window->rules.start_on.kind == TRIGGER_NONE)
            window_start(window, now);
    }
    if (!window->has_seen_all && now >= window->check_names_at) {
        check_names(window);
        window->check_names_at = now + NAME_CHECK_INTERVAL;
    }
    if (!look_for_triggers(window, now, is_tight, budget))
        return;
    look_at_duration(window, now);
    if (awaits_event(window) || saves_events(window) || window->chosen.to != INT64_MAX)
        settle(window, now, is_tight);
    else
        window->arrived = window->settled = next_moment(window) - 1;
    if (window->waiting)
        forget_while_waiting(window, now, is_tight);
    int64_t from = needed_from(window, is_tight);
    if (from != INT64_MIN)
        decoder_drop_before(window->decoder, from);
    window->done =
        window->settled >= window->chosen.to || (window->stop_by && now >= window->stop_by);
}

TimeRange window_chosen(const Window *window)
{
    return window->waiting ? NO_TIME_AT_ALL : window->chosen;
}

TimeRange window_kept(const Window *window)
{
    return window->waiting ? window_chosen(window) : window_at(window, next_moment(window) - 1);
}

void window_explain_miss(Window *window, Error *note)
{
    check_names(window);
    int missed = window->waiting ? START_ON : STOP_ON;
    if (window->waiting)
        error_set(note, ERROR_NOT_FOUND, "its start never came, so it is empty%s.",
                  window->rules.keep_last_ns ? ""
                                             : "; load_capture on its recording gives every event");
    else if (window->rules.stop_on.kind != TRIGGER_NONE && window->stop_ts == INT64_MAX)
        error_set(note, ERROR_NOT_FOUND, "its stop_on never came.");
    else
        return;
    if (!(window->seen & 1U << missed))
        suggest_names(window, trigger_of(window, missed), note);
}
