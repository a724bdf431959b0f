/* The hot loop of a capture: a run of plain begins and ends on one thread. Of a protocol's forms
 * it knows only the shortest, since the others are for events that lie far apart, and so are few.
 */
#include "tracy/decode/decode.h"

#include "store/zone_run.h"

enum { ADDRESS_SIZE = sizeof(uint64_t), VALIDATION_SIZE = 1 + sizeof(uint32_t) };

static uint8_t number_of(const Decoder *decoder, EventType type)
{
    uint8_t number = 0;
    while (decoder->opcodes[number].type != type)
        number++;
    return number;
}

void prepare_plain_zones(Decoder *decoder)
{
    bool is_short = decoder->protocol >= SINCE_SHORT_FORMS;
    decoder->plain.begin = number_of(decoder, is_short ? EVENT_ZONE_BEGIN_16 : EVENT_ZONE_BEGIN);
    decoder->plain.end = number_of(decoder, is_short ? EVENT_ZONE_END_16 : EVENT_ZONE_END);
    decoder->plain.validation = number_of(decoder, EVENT_ZONE_VALIDATION);
    double ns_a_tick = decoder->timer_mul > 1 ? decoder->timer_mul : 1;
    decoder->plain.tick_limit = (int64_t)((double)TIME_LIMIT / 2 / ns_a_tick);
}

/* Declines a time that goes back, or that might be out of range. */
ALWAYS_INLINE bool add_ticks(const Decoder *decoder, int64_t ticks, const uint8_t *at, size_t width,
                             int64_t *sum)
{
    *sum = ticks + (width == sizeof(uint16_t) ? wire_u16(at) : wire_i64(at));
    return (width == sizeof(uint16_t) || !RARELY(*sum < ticks)) &&
           !RARELY(*sum > decoder->plain.tick_limit);
}

ALWAYS_INLINE int64_t to_ns(const Decoder *decoder, int64_t ticks)
{
    return (int64_t)((double)ticks * decoder->timer_mul);
}

/* `width`, the bytes of a time, is a constant. */
ALWAYS_INLINE const uint8_t *decode_run(Decoder *decoder, const uint8_t *at, const uint8_t *stop,
                                        size_t width)
{
    const size_t end_size = 1 + width, begin_size = end_size + ADDRESS_SIZE;
    int64_t ticks = decoder->clocks[WIRE_THREAD] - decoder->first_ticks, next, last;
    ZoneRun run;
    if (stop - at < (ptrdiff_t)(begin_size + end_size) || ticks < 0 ||
        !zone_run_start(&run, decoder->zones))
        return at;
    uint64_t first_row = zone_run_next_row(&run);
    for (stop -= begin_size + end_size; at <= stop;) {
        if (*at == decoder->plain.end) {
            if (!add_ticks(decoder, ticks, at + 1, width, &next) ||
                !zone_run_end(&run, to_ns(decoder, next)))
                break;
            ticks = next;
            at += end_size;
        } else if (!RARELY(*at != decoder->plain.begin)) {
            uint64_t address = wire_u64(at + end_size);
            const CachedSite *cached = &decoder->site_cache[site_cache_place(address)];
            if (RARELY(cached->address != address) || RARELY(!address) ||
                !add_ticks(decoder, ticks, at + 1, width, &next))
                break;
            int64_t ts = to_ns(decoder, next);
            if (at[begin_size] == decoder->plain.end) {
                if (!add_ticks(decoder, next, at + begin_size + 1, width, &last) ||
                    !zone_run_leaf(&run, ts, to_ns(decoder, last) - ts, cached->site, 0))
                    break;
                ticks = last;
                at += begin_size + end_size;
            } else {
                if (!zone_run_begin(&run, ts, cached->site, 0))
                    break;
                ticks = next;
                at += begin_size;
            }
        } else if (*at == decoder->plain.validation) {
            at += VALIDATION_SIZE;
        } else {
            break;
        }
    }
    decoder->clocks[WIRE_THREAD] = ticks + decoder->first_ticks;
    if (to_ns(decoder, ticks) > decoder->status.now)
        decoder->status.now = to_ns(decoder, ticks);
    decoder->status.zones += zone_run_next_row(&run) - first_row;
    zone_run_finish(&run);
    return at;
}

const uint8_t *decode_plain_zones(Decoder *decoder, const uint8_t *at, const uint8_t *stop)
{
    if (!decoder->zones)
        return at;
    return decoder->protocol >= SINCE_SHORT_FORMS ? decode_run(decoder, at, stop, sizeof(uint16_t))
                                                  : decode_run(decoder, at, stop, sizeof(int64_t));
}
