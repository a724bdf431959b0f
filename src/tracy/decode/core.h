/* What every part of the decoder stands on: the trace being built, the wire's clocks, staged texts,
 * and the way out after a failure. Each part has a header with its own state, which points to the
 * parts below it; decoder.c owns them all. Private to the decoder, and used by one thread.
 *
 * A function that meets bad input or a refused allocation does not return: it jumps to `exit`. So
 * each part orders its steps to leave its state whole, and holds memory only in `scratch`. Maps
 * hold 1 + an index, so that 0 means that there is none yet. */
#ifndef TRACY_DECODE_CORE_H
#define TRACY_DECODE_CORE_H

#include "store/stack_writer.h"
#include "tracy/decode/status.h"
#include "tracy/wire/events.h"
#include "tracy/wire/protocol.h"

#include <math.h>
#include <setjmp.h>

/* A queue that is emptied from the front. */
#define QUEUE(Type) \
    struct { \
        Type *items; /* NOLINT(bugprone-macro-parentheses): a declaration */ \
        size_t count, capacity, head; \
    }
#define queue_length(queue) ((queue)->count - (queue)->head)
#define queue_front(queue) ((queue)->items[(queue)->head])
/* Moves the items down once most of the room is behind them. */
#define queue_pop(queue) \
    do { \
        if (++(queue)->head * 2 >= (queue)->count) { \
            (queue)->count -= (queue)->head; \
            memmove((queue)->items, (queue)->items + (queue)->head, \
                    (queue)->count * vec_item_size(queue)); \
            (queue)->head = 0; \
        } \
    } while (0)

typedef struct {
    const Opcode *opcode;
    const void *fields; /* one of the layouts in events.h */
    const char *data;   /* what follows the fields, if anything */
    size_t size;
    int64_t ts;
} Event;

/* The values with which `exit` is reached. */
enum { DECODE_BROKEN = 1, DECODE_REFUSED };

typedef struct {
    uint32_t protocol;
    uint8_t welcome_flags;
    Builder *builder;
    StackWriter stack_writer;
    Budget *scratch;
    jmp_buf exit;
    Error *error;
    DecoderStatus status;

    int64_t first_ticks;
    double timer_mul;
    int64_t clocks[WIRE_CLOCK_COUNT], noted_clocks[WIRE_CLOCK_COUNT]; /* in ticks */
    int64_t hindmost; /* see decoder_take_hindmost */

    Buffer text, second_text; /* sent ahead of the event that uses them */
} Core;

_Noreturn void decode_broken(Core *core, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void decode_refused(Core *core);

static inline void require(Core *core, bool succeeded)
{
    if (!succeeded)
        decode_refused(core);
}

static inline uint64_t require_index(Core *core, int64_t index)
{
    require(core, index >= 0);
    return (uint64_t)index;
}

#define STORE_ROW(core, table, ...) \
    require_index(core, builder_add_row((core)->builder, table, __VA_ARGS__))

static inline void store_value(Core *core, Table *table, uint64_t row, int column, int64_t value)
{
    require(core, builder_set(core->builder, table, row, column, value));
}

/* The pointer lasts until that map next grows. */
static inline uint64_t *slot_in(Core *core, Map *map, uint64_t key)
{
    uint64_t *slot = map_slot(core->scratch, map, key);
    require(core, slot != NULL);
    return slot;
}

static inline uint64_t value_in(const Map *map, uint64_t key)
{
    const uint64_t *value = map_find(map, key);
    return value ? *value : 0;
}

/* Makes one of the decoder's arrays long enough to have that index. */
#define COVER(core, vec, index) \
    require(core, (index) < (vec)->count || \
                      vec_extend((core)->scratch, vec, (index) + 1 - (vec)->count))

static inline Trace *decoded_trace(Core *core)
{
    return core->builder->trace;
}

static inline Process *decoded_process(Core *core)
{
    return &core->builder->trace->processes.items[0];
}

static inline Table *decoded_table(Core *core, TableKind kind)
{
    return builder_process_table(core->builder, 0, kind);
}

static inline void count_oddity(Core *core, Oddity oddity)
{
    builder_count_oddity(core->builder, 0, oddity);
}

/* From `start` to `end`, or 0 if that is backwards. */
static inline int64_t time_between(Core *core, int64_t start, int64_t end)
{
    if (end < start)
        count_oddity(core, ODDITY_NEGATIVE_DURATION);
    return end < start ? 0 : end - start;
}

/* Sets the duration of a row that began at its column 0, unless it has been dropped. */
static inline void end_row(Core *core, Table *table, uint64_t row, int column, int64_t ts)
{
    if (table_is_packed_before(table, row, ts))
        require(core, table_patch_end(core->builder->budget, table, row, column, ts));
    else if (row >= table->first)
        store_value(core, table, row, column, time_between(core, table_peek(table, row, 0), ts));
}

static inline int64_t ticks_to_ns(Core *core, int64_t ticks)
{
    double ns = (double)ticks * core->timer_mul;
    if (!(fabs(ns) < (double)TIME_LIMIT))
        decode_broken(core, "a time lies over nine years from the program's start");
    return (int64_t)ns;
}

static inline int64_t time_at(Core *core, int64_t ticks)
{
    int64_t ts = ticks_to_ns(core, ticks - core->first_ticks);
    if (ts > core->status.now)
        core->status.now = ts;
    return ts;
}

/* What the field of a time adds to its clock. */
static inline int64_t tick_distance(TimeForm form, const uint8_t *at)
{
    if (form == TIME_16)
        return wire_u16(at);
    if (form == TIME_32)
        return wire_u32(at) + TIME_32_BIAS;
    int64_t value = wire_i64(at);
    return form == TIME_64 && value >= 0 ? value + TIME_64_BIAS : value;
}

static inline int64_t read_ticks(Core *core, const Opcode *opcode, const uint8_t *fields)
{
    const uint8_t *at = fields + opcode->time_at;
    if (opcode->time_form == TIME_TICKS)
        return wire_i64(at);
    return core->clocks[opcode->clock] += tick_distance(opcode->time_form, at);
}

/* Notes that one of the client's queues has been sent up to that time. */
static inline void note_reached(Core *core, int64_t ts)
{
    if (ts < core->hindmost)
        core->hindmost = ts;
}

/* The same for the queue of a clock: before the clock is reset, and after each frame. */
void note_end_of_turn(Core *core, WireClock clock);

static inline uint32_t id_of(const Event *event)
{
    return ((const WireId *)event->fields)->id;
}

static inline uint64_t key_of(const Event *event)
{
    return ((const WireKey *)event->fields)->key;
}

StringId store_name(Core *core, const char *text, size_t size);
/* For the name of a run-time site, a thread or a lock: see builder_label. */
StringId store_label(Core *core, const char *text, size_t size);
StringId unknown_name(Core *core);
/* The staged text, stored for good, or for as long as events of time `ts` are kept. */
StringId staged_name(Core *core);
StringId staged_text(Core *core, int64_t ts);

void on_staged_text(Core *core, const Event *event);

#endif
