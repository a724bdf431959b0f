#include "live/keeper.h"

#include "base/clock.h"
#include "trace/cut.h"

/* Threads take turns on the wire, so one's events can trail another's later ones. */
#define STRAGGLER_WAIT (100 * NS_PER_MS)
#define WAITING_MEMORY NS_PER_S
/* A stop trigger's zone or frame is kept whole, unless it lasts longer than this. */
#define LONGEST_STOP (10 * NS_PER_S)

Keeper keeper_new(const KeepRules *rules, Decoder *decoder, int64_t now)
{
    return (Keeper){
        .rules = *rules,
        .decoder = decoder,
        .chosen = ALL_TIME,
        .waiting = rules->start_on.kind != TRIGGER_NONE || rules->start_after_ns > 0,
        .arm_at = rules->start_after_ns > 0 ? now + rules->start_after_ns : 0,
        .started_at = now,
        .forgettable = INT64_MIN,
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
    int64_t first = frame_number(trace, set, table_seek(trace_table(trace, set->frames), from));
    if (first > 0 && trigger.frame < (uint64_t)first)
        trigger.frame = (uint64_t)first;
    return trigger_find(trace, &trigger, from);
}

static void look_for_start(Keeper *keeper, const Trace *trace, int64_t now)
{
    Occurrence start = find(trace, keeper->rules.start_on, keeper->chosen.from);
    if (start.ts != ABSENT)
        start_from(keeper, start.ts, now);
}

static void look_for_stop(Keeper *keeper, const Trace *trace, int64_t now)
{
    Occurrence stop = find(trace, keeper->rules.stop_on, keeper->chosen.from);
    if (stop.ts == ABSENT)
        return;
    if (!keeper->stop_seen_at)
        keeper->stop_seen_at = now;
    if (stop.dur != ABSENT)
        keeper->chosen.to = stop.ts + stop.dur + 1;
    if (!keeper->stop_at && (stop.dur != ABSENT || now - keeper->stop_seen_at > LONGEST_STOP))
        keeper->stop_at = now + STRAGGLER_WAIT;
}

/* Returns false if there was no memory to look with. */
static bool look_for_triggers(Keeper *keeper, int64_t now, Budget *budget)
{
    const Trigger *next = keeper->waiting ? &keeper->rules.start_on : &keeper->rules.stop_on;
    if ((keeper->waiting && keeper->arm_at) || next->kind <= TRIGGER_MANUAL)
        return true;
    Trace *trace = builder_snapshot(decoder_builder(keeper->decoder), budget);
    if (!trace)
        return false;
    if (keeper->waiting)
        look_for_start(keeper, trace, now);
    if (!keeper->waiting)
        look_for_stop(keeper, trace, now);
    trace_release(trace);
    return true;
}

static void forget_while_waiting(Keeper *keeper, int64_t now, bool is_tight)
{
    if (now < keeper->forget_at && !is_tight)
        return;
    rule_out_before(keeper, is_tight ? next_moment(keeper) : keeper->forgettable);
    keeper->forgettable = next_moment(keeper);
    keeper->forget_at = now + WAITING_MEMORY;
}

void keeper_look(Keeper *keeper, int64_t now, bool is_tight, Budget *budget)
{
    if (keeper->waiting && keeper->arm_at && now >= keeper->arm_at) {
        keeper->arm_at = 0;
        rule_out_before(keeper, next_moment(keeper));
        if (keeper->rules.start_on.kind == TRIGGER_NONE)
            keeper_start(keeper, now);
    }
    if (!look_for_triggers(keeper, now, budget))
        return;
    if (keeper->waiting)
        forget_while_waiting(keeper, now, is_tight);
    int64_t from = keeper->waiting ? keeper->chosen.from : keeper_kept(keeper).from;
    if (from != INT64_MIN)
        decoder_drop_before(keeper->decoder, from);
    keeper->done = (keeper->stop_at && now >= keeper->stop_at) ||
                   (!keeper->waiting && keeper->rules.duration_ns > 0 &&
                    now - keeper->started_at >= keeper->rules.duration_ns);
}

TimeRange keeper_chosen(const Keeper *keeper)
{
    return keeper->waiting ? (TimeRange){TIME_LIMIT, INT64_MAX} : keeper->chosen;
}

TimeRange keeper_kept(const Keeper *keeper)
{
    return keep_last(keeper_chosen(keeper), next_moment(keeper) - 1, keeper->rules.keep_last_ns);
}
