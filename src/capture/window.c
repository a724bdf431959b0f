#include "capture/window.h"

#include "base/clock.h"
#include "store/cut.h"
#include "store/view.h"

/* Every thread that has something to send gets a turn within this. */
#define ROUND_OF_TURNS (100 * NS_PER_MS)
#define WAITING_MEMORY NS_PER_S
/* A stop trigger's zone or frame is kept whole, unless it lasts longer than this. */
#define LONGEST_STOP (10 * NS_PER_S)
/* For a thread that is behind to come any nearer to the stop. */
#define STRAGGLER_WAIT (3 * NS_PER_S)

Keeper keeper_new(const KeepRules *rules, Decoder *decoder, int64_t now)
{
    return (Keeper){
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
    };
}

bool keeper_is_active(const Keeper *keeper)
{
    const KeepRules *rules = &keeper->rules;
    return !keeper->done && (keeper->waiting || rules->stop_on.kind != TRIGGER_NONE ||
                             rules->duration_ns > 0 || rules->keep_last_ns > 0);
}

static int64_t next_moment(const Keeper *keeper)
{
    return decoder_status(keeper->decoder)->now + 1;
}

static void rule_out_before(Keeper *keeper, int64_t ts)
{
    if (ts > keeper->chosen.from)
        keeper->chosen.from = ts;
}

static void start_from(Keeper *keeper, int64_t ts, int64_t now)
{
    rule_out_before(keeper, ts);
    keeper->waiting = false;
    keeper->arrived = keeper->settled = INT64_MIN;
    keeper->started_at = now;
}

void keeper_start(Keeper *keeper, int64_t now)
{
    if (keeper->waiting)
        start_from(keeper, next_moment(keeper), now);
}

/* A frame that has passed already stands for the first that is left. */
static Occurrence find(const Trace *trace, Trigger trigger, int64_t from)
{
    const FrameSet *set = &trace->frame_sets.items[0];
    uint64_t row = table_seek(trace_table(trace, set->frames), from);
    while (trace->processes.items[0].on_demand && frame_is_startup(trace, set, row))
        row++;
    int64_t first = frame_number(trace, set, row);
    if (first > 0 && trigger.frame < (uint64_t)first)
        trigger.frame = (uint64_t)first;
    return trigger_find(trace, &trigger, from);
}

static void look_for_start(Keeper *keeper, const Trace *trace, int64_t now)
{
    Occurrence start = find(trace, keeper->rules.start_on, keeper->chosen.from);
    if (start.ts == ABSENT)
        return;
    start_from(keeper, start.ts, now);
    if (keeper->rules.duration_ns > 0)
        keeper->expiry_ts = start.ts + keeper->rules.duration_ns;
}

static void stop_before(Keeper *keeper, int64_t ts, int64_t now)
{
    if (ts >= keeper->chosen.to)
        return;
    keeper->chosen.to = ts;
    keeper->stop_by = now + STRAGGLER_WAIT;
}

static void look_for_stop(Keeper *keeper, const Trace *trace, int64_t now)
{
    Occurrence stop = find(trace, keeper->rules.stop_on, keeper->chosen.from);
    if (stop.ts == ABSENT)
        return;
    if (!keeper->stop_by)
        keeper->stop_by = now + LONGEST_STOP;
    keeper->stop_ts = stop.ts;
    if (stop.dur != ABSENT)
        stop_before(keeper, stop.ts + stop.dur + 1, now);
}

/* A start may be found in what the program did long ago. */
static void look_at_duration(Keeper *keeper, int64_t now)
{
    if (next_moment(keeper) >= keeper->expiry_ts)
        stop_before(keeper, keeper->expiry_ts, now);
    else if (!keeper->waiting && keeper->rules.duration_ns > 0 &&
             !decoder_status(keeper->decoder)->terminated &&
             now - keeper->started_at >= keeper->rules.duration_ns)
        stop_before(keeper, next_moment(keeper), now);
}

static bool awaits_event(const Keeper *keeper)
{
    if (keeper->waiting)
        return !keeper->arm_at && keeper->rules.start_on.kind > TRIGGER_MANUAL;
    return keeper->rules.stop_on.kind > TRIGGER_MANUAL;
}

/* Returns false if there was no memory to look with. */
static bool look_for_triggers(Keeper *keeper, int64_t now, Budget *budget)
{
    /* A snapshot proper would store the text of each open zone again, at every look. */
    Trace *trace = view_of_unfinished(budget, decoder_builder(keeper->decoder)->trace);
    if (!trace)
        return false;
    if (keeper->waiting)
        look_for_start(keeper, trace, now);
    if (!keeper->waiting)
        look_for_stop(keeper, trace, now);
    trace_release(trace);
    return true;
}

/* Silence proves nothing: the client may only have had no time to run. Neither does its shared
 * queue of frames, locks and memory, which it empties in one turn however long that takes. */
static void note_arrivals(Keeper *keeper, int64_t now, bool is_tight)
{
    const DecoderStatus *status = decoder_status(keeper->decoder);
    bool had_turn = status->turns != keeper->turns;
    if (!had_turn && status->decoded != keeper->decoded && keeper->chosen.to != INT64_MAX)
        keeper->stop_by = now + STRAGGLER_WAIT;
    keeper->decoded = status->decoded;
    if (!is_tight && (!had_turn || now < keeper->settle_at))
        return;
    int64_t hindmost = decoder_take_hindmost(keeper->decoder);
    int64_t arrived = hindmost < keeper->reached ? hindmost : keeper->reached;
    if (arrived > keeper->arrived && keeper->arrived < keeper->chosen.to &&
        keeper->chosen.to != INT64_MAX)
        keeper->stop_by = now + STRAGGLER_WAIT;
    keeper->arrived = arrived;
    keeper->reached = next_moment(keeper);
    keeper->turns = status->turns;
    keeper->settle_at = now + ROUND_OF_TURNS;
}

static void settle(Keeper *keeper, int64_t now, bool is_tight)
{
    note_arrivals(keeper, now, is_tight);
    if (is_tight || !decoder_awaits_texts(keeper->decoder))
        keeper->settled = keeper->arrived;
}

static void forget_while_waiting(Keeper *keeper, int64_t now, bool is_tight)
{
    if (now < keeper->forget_at && !is_tight)
        return;
    rule_out_before(keeper, is_tight ? keeper->settled : keeper->forgettable);
    keeper->forgettable = keeper->settled;
    keeper->forget_at = now + WAITING_MEMORY;
}

/* It widens to hold a stop trigger's zone or frame whole. */
static TimeRange window_at(const Keeper *keeper, int64_t ts)
{
    TimeRange window = keep_last(keeper->chosen, ts > 0 ? ts : 0, keeper->rules.keep_last_ns);
    if (keeper->stop_ts < window.from)
        window.from = keeper->stop_ts;
    return window;
}

void keeper_look(Keeper *keeper, int64_t now, bool is_tight, Budget *budget)
{
    if (keeper->waiting && keeper->arm_at && now >= keeper->arm_at) {
        keeper->arm_at = 0;
        rule_out_before(keeper, next_moment(keeper));
        if (keeper->rules.start_on.kind == TRIGGER_NONE)
            keeper_start(keeper, now);
    }
    if (awaits_event(keeper) && !look_for_triggers(keeper, now, budget))
        return;
    look_at_duration(keeper, now);
    if (awaits_event(keeper) || keeper->chosen.to != INT64_MAX)
        settle(keeper, now, is_tight);
    else
        keeper->arrived = keeper->settled = next_moment(keeper) - 1;
    if (keeper->waiting)
        forget_while_waiting(keeper, now, is_tight);
    int64_t from = keeper->waiting ? keeper->chosen.from : window_at(keeper, keeper->settled).from;
    if (from != INT64_MIN)
        decoder_drop_before(keeper->decoder, from);
    keeper->done =
        keeper->settled >= keeper->chosen.to || (keeper->stop_by && now >= keeper->stop_by);
}

TimeRange keeper_chosen(const Keeper *keeper)
{
    return keeper->waiting ? NO_TIME_AT_ALL : keeper->chosen;
}

TimeRange keeper_kept(const Keeper *keeper)
{
    return keeper->waiting ? keeper_chosen(keeper) : window_at(keeper, next_moment(keeper) - 1);
}

void keeper_explain_miss(const Keeper *keeper, Error *note)
{
    const Trigger *trigger = keeper->waiting ? &keeper->rules.start_on : &keeper->rules.stop_on;
    if (keeper->waiting)
        error_set(note, ERROR_NOT_FOUND,
                  "its start never came, so it is empty; load_capture on its recording gives every "
                  "event.");
    else if (trigger->kind != TRIGGER_NONE && keeper->stop_ts == INT64_MAX)
        error_set(note, ERROR_NOT_FOUND, "its stop_on never came.");
    else
        return;
    NearMatches near = {.wanted = trigger->text};
    trigger_consider_names(decoder_builder(keeper->decoder)->trace, trigger, &near);
    near_suggest(&near, note);
}
