#include "tracy/decode/zones.h"

#include "store/zone_run.h"

#include <inttypes.h>
#include <stdio.h>

enum { ADDRESS_SIZE = sizeof(uint64_t), ID_EVENT_SIZE = 1 + sizeof(WireId) };

static uint8_t number_of(const Opcode *opcodes, EventType type)
{
    uint8_t number = 0;
    while (opcodes[number].type != type)
        number++;
    return number;
}

void zones_prepare(Zones *zones, const Opcode opcodes[OPCODE_COUNT])
{
    bool is_short = zones->core->protocol >= SINCE_SHORT_TIMES;
    zones->ids.core = zones->core;
    zones->begin_number = number_of(opcodes, is_short ? EVENT_ZONE_BEGIN_16 : EVENT_ZONE_BEGIN);
    zones->end_number = number_of(opcodes, is_short ? EVENT_ZONE_END_16 : EVENT_ZONE_END);
    zones->id_number = number_of(opcodes, EVENT_ZONE_VALIDATION);
    zones->timer_mul = zones->core->timer_mul;
    zones->tick_limit = (int64_t)((double)TIME_LIMIT / 2 / fmax(zones->timer_mul, 1));
}

static ZoneWriter *find_writer(Zones *zones)
{
    uint32_t thread = running_thread(zones->threads, zones->threads->tid);
    ZoneWriter *writer = builder_zone_writer(zones->core->builder, thread);
    require(zones->core, writer != NULL);
    zone_ids_enter_thread(&zones->ids, thread);
    zones->threads->zone_writer = writer;
    return writer;
}

static inline ZoneWriter *current_writer(Zones *zones)
{
    return zones->threads->zone_writer ? zones->threads->zone_writer : find_writer(zones);
}

static inline size_t site_cache_place(uint64_t address)
{
    return (address >> 5 ^ address >> 15) % SITE_CACHE_SIZE;
}

static uint32_t cached_site(Zones *zones, uint64_t address)
{
    CachedSite *cached = &zones->site_cache[site_cache_place(address)];
    if (cached->address != address || !address)
        *cached = (CachedSite){address, static_site(zones->names, address)};
    return cached->site;
}

static uint32_t take_id(Zones *zones)
{
    uint32_t id = zones->next_id;
    zones->next_id = 0;
    return id;
}

/* A site's address comes last, after a time of any width. */
static void begin_zone(Zones *zones, ZoneWriter *writer, const Opcode *opcode,
                       const uint8_t *fields, int64_t ts)
{
    Core *core = zones->core;
    uint32_t site = opcode->flags & HAS_DYNAMIC_SITE
                        ? take_dynamic_site(zones->names)
                        : cached_site(zones, wire_u64(fields + opcode->size - ADDRESS_SIZE));
    if (writer->ended_count)
        zone_ids_before_begin(&zones->ids, writer, ts);
    require(core, zone_writer_begin(writer, ts, site, 0));
    uint32_t id = vec_last(&writer->open)->note = take_id(zones);
    core->status.zones++;
    if (opcode->flags & HAS_STACK)
        require(core, zone_writer_set(writer, EXTRA_CALLSTACK, take_stack(zones->stacks, opcode)));
    if (id && id <= zones->ids.newest_early_id)
        zone_ids_after_begin(&zones->ids, writer, id);
}

static void end_zone(Zones *zones, ZoneWriter *writer, int64_t ts)
{
    uint32_t id = take_id(zones);
    if (!zones->has_ids ||
        (!writer->ended_count && writer->open.count && vec_last(&writer->open)->note == id))
        require(zones->core, zone_writer_end(writer, ts));
    else
        zone_ids_end(&zones->ids, writer, id, ts);
}

/* Declines a time that goes back, or that might be out of range. */
ALWAYS_INLINE bool add_ticks(const Zones *zones, int64_t ticks, const uint8_t *at, size_t width,
                             int64_t *sum)
{
    *sum = ticks + (width == sizeof(uint16_t) ? wire_u16(at) : wire_i64(at));
    return (width == sizeof(uint16_t) || !RARELY(*sum < ticks)) &&
           !RARELY(*sum > zones->tick_limit);
}

ALWAYS_INLINE int64_t to_ns(const Zones *zones, int64_t ticks)
{
    return (int64_t)((double)ticks * zones->timer_mul);
}

/* The hot loop of a capture: a run of ordinary begins and ends on one thread. Of a protocol's forms
 * of time it knows only the shortest, since the others are for events that lie far apart, and so
 * are few. `width`, the bytes of such a time, and `has_ids` are constants. */
ALWAYS_INLINE const uint8_t *decode_run(Zones *zones, const uint8_t *at, const uint8_t *stop,
                                        size_t width, bool has_ids)
{
    const size_t end_size = 1 + width, begin_size = end_size + ADDRESS_SIZE;
    const size_t leaf_size = begin_size + end_size + (has_ids ? ID_EVENT_SIZE : 0);
    int64_t ticks = zones->core->clocks[WIRE_THREAD] - zones->core->first_ticks, next, last;
    ZoneRun run;
    if (stop - at < (ptrdiff_t)leaf_size || ticks < 0 ||
        !zone_run_start(&run, zones->threads->zone_writer, to_ns(zones, ticks)))
        return at;
    uint64_t first_row = zone_run_next_row(&run);
    uint32_t id = 0;
    for (stop -= leaf_size; at <= stop; id = 0) {
        if (has_ids && *at == zones->id_number) {
            id = wire_u32(at + 1);
            at += ID_EVENT_SIZE;
        }
        if (*at == zones->end_number) {
            if ((has_ids && (RARELY(run.depth == 0) || RARELY(run.next_open[-1].note != id))) ||
                !add_ticks(zones, ticks, at + 1, width, &next) ||
                !zone_run_end(&run, to_ns(zones, next)))
                break;
            ticks = next;
            at += end_size;
            continue;
        }
        if (RARELY(*at != zones->begin_number))
            break;
        uint64_t address = wire_u64(at + end_size);
        const CachedSite *cached = &zones->site_cache[site_cache_place(address)];
        if (RARELY(cached->address != address) || RARELY(!address) ||
            (has_ids && RARELY(id - 1 < zones->ids.newest_early_id)) ||
            !add_ticks(zones, ticks, at + 1, width, &next))
            break;
        int64_t ts = to_ns(zones, next);
        if (at[begin_size] == zones->end_number && !id) {
            if (!add_ticks(zones, next, at + begin_size + 1, width, &last) ||
                !zone_run_leaf(&run, ts, to_ns(zones, last) - ts, cached->site, 0))
                break;
            ticks = last;
            at += begin_size + end_size;
        } else {
            if (!zone_run_begin(&run, ts, cached->site, 0))
                break;
            if (has_ids)
                run.next_open[-1].note = id;
            ticks = next;
            at += begin_size;
        }
    }
    Core *core = zones->core;
    zones->next_id = id;
    core->clocks[WIRE_THREAD] = ticks + core->first_ticks;
    if (to_ns(zones, ticks) > core->status.now)
        core->status.now = to_ns(zones, ticks);
    core->status.zones += zone_run_next_row(&run) - first_row;
    zone_run_finish(&run, to_ns(zones, ticks));
    return at;
}

/* Kept apart from its caller, so that the loop has the registers to itself. */
static __attribute__((noinline)) const uint8_t *decode_any_run(Zones *zones, const uint8_t *at,
                                                               const uint8_t *stop)
{
    if (zones->core->protocol >= SINCE_SHORT_TIMES)
        return zones->has_ids ? decode_run(zones, at, stop, sizeof(uint16_t), true)
                              : decode_run(zones, at, stop, sizeof(uint16_t), false);
    return zones->has_ids ? decode_run(zones, at, stop, sizeof(int64_t), true)
                          : decode_run(zones, at, stop, sizeof(int64_t), false);
}

const uint8_t *decode_zones(Zones *zones, const Opcode *opcode, const uint8_t *at,
                            const uint8_t *stop)
{
    int64_t ts = time_at(zones->core, read_ticks(zones->core, opcode, at + 1));
    ZoneWriter *writer = current_writer(zones);
    if (opcode->family == EVENT_ZONE_BEGIN)
        begin_zone(zones, writer, opcode, at + 1, ts);
    else
        end_zone(zones, writer, ts);
    at += 1 + opcode->size;
    bool may_run = at < stop && (*at == zones->begin_number || *at == zones->end_number ||
                                 *at == zones->id_number);
    return may_run && !zone_ids_must_detach(writer) ? decode_any_run(zones, at, stop) : at;
}

bool zones_are_open(const Zones *zones)
{
    const Builder *builder = zones->core->builder;
    for (size_t i = 0; i < builder->zone_writers.count; i++) {
        const ZoneWriter *writer = builder->zone_writers.items[i];
        if (writer && writer->open.count > writer->ended_count)
            return true;
    }
    return zones->ids.detached.count > 0;
}

void on_zone_id(Zones *zones, const Event *event)
{
    const Builder *builder = zones->core->builder;
    for (size_t i = 0; !zones->has_ids && i < builder->zone_writers.count; i++) {
        ZoneWriter *writer = builder->zone_writers.items[i];
        for (size_t depth = 0; writer && depth < writer->open.count; depth++)
            writer->open.items[depth].note = 0;
    }
    zones->has_ids = true;
    zones->next_id = id_of(event);
}

void switch_zone_id(Zones *zones, const Event *event)
{
    if (zones->next_id)
        *slot_in(zones->core, &zones->suspended_ids, zones->threads->tid) = zones->next_id;
    if (zones->suspended_ids.count) {
        zones->next_id = (uint32_t)value_in(&zones->suspended_ids, id_of(event));
        map_remove(&zones->suspended_ids, id_of(event));
    }
}

/* Tracy shows a zone's value as a line of its text. */
static bool add_value(const Core *core, ZonePlace zone, uint64_t value)
{
    char number[48];
    int size = snprintf(number, sizeof number, "%" PRIu64, value);
    if (core->protocol >= SINCE_HEX_VALUES)
        size += snprintf(number + size, sizeof number - size, " [0x%" PRIx64 "]", value);
    return zone_writer_add_text_at(zone.writer, zone.depth, number, (size_t)size);
}

void on_zone_annotation(Zones *zones, const Event *event)
{
    Core *core = zones->core;
    ZoneWriter *writer = current_writer(zones);
    ZonePlace zone = zones->has_ids ? zone_ids_find(&zones->ids, writer, take_id(zones))
                                    : (ZonePlace){writer, writer->open.count - 1};
    const char *text = buffer_text(&core->text);
    if (event->opcode->type == EVENT_ZONE_TEXT)
        require(core, zone_writer_add_text_at(zone.writer, zone.depth, text, core->text.size));
    else if (event->opcode->type == EVENT_ZONE_NAME)
        require(core, zone_writer_set_name_at(zone.writer, zone.depth, text, core->text.size));
    else if (event->opcode->type == EVENT_ZONE_COLOR)
        require(core, zone_writer_set_at(zone.writer, zone.depth, EXTRA_COLOR,
                                         color_from_wire(*(const WireColor *)event->fields)));
    else
        require(core, add_value(core, zone, key_of(event)));
}
