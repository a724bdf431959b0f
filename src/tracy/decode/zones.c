/* What a thread says besides its zones' begins and ends: annotations, fibers, messages, sections
 * and its last words. */
#include "tracy/decode/decode.h"

#include <inttypes.h>
#include <stdio.h>

enum { REASON_FIBER = 99 };

void on_thread_context(Decoder *decoder, const Event *event)
{
    note_end_of_turn(decoder, WIRE_THREAD);
    decoder->status.turns++;
    decoder->clocks[WIRE_THREAD] = 0;
    decoder->tid = wire_u32(event->fields);
    decoder->zones = NULL;
}

void on_zone_annotation(Decoder *decoder, const Event *event)
{
    ZoneWriter *zones = current_zone_writer(decoder);
    const char *text = buffer_text(&decoder->text);
    if (event->opcode->type == EVENT_ZONE_TEXT) {
        require(decoder, zone_writer_add_text(zones, text, decoder->text.size));
    } else if (event->opcode->type == EVENT_ZONE_NAME) {
        require(decoder, zone_writer_set_name(zones, text, decoder->text.size));
    } else if (event->opcode->type == EVENT_ZONE_COLOR) {
        require(decoder, zone_writer_set(zones, EXTRA_COLOR, wire_color(event->fields)));
    } else {
        char number[48];
        uint64_t value = wire_u64(event->fields);
        int size = snprintf(number, sizeof number, "%" PRIu64, value);
        if (decoder->protocol >= SINCE_HEX_VALUES)
            size += snprintf(number + size, sizeof number - size, " [0x%" PRIx64 "]", value);
        require(decoder, zone_writer_add_text(zones, number, (size_t)size));
    }
}

/* A fiber's turns on threads are stored as its context switches. */
static void leave_fiber(Decoder *decoder, ThreadState *host, int64_t ts)
{
    Table *turns = builder_thread_table(decoder->builder, host->fiber - 1, TABLE_SWITCHES);
    end_row(decoder, turns, host->fiber_turn, SWITCH_DUR, ts);
    host->fiber = 0;
    decoder->zones = NULL;
}

void on_fiber_enter(Decoder *decoder, const Event *event)
{
    uint32_t fiber = decoded_fiber(decoder, wire_u64(event->fields + 8));
    uint32_t thread = decoded_thread(decoder, wire_u32(event->fields + 16));
    ThreadState *host = &decoder->threads.items[thread];
    if (decoder->protocol >= SINCE_CPU_DIES)
        decoded_trace(decoder)->threads.items[fiber].group_hint =
            (int32_t)wire_u32(event->fields + 20);
    if (host->fiber)
        leave_fiber(decoder, host, event->ts);
    host->fiber_turn = STORE_ROW(
        decoder, builder_thread_table(decoder->builder, fiber, TABLE_SWITCHES),
        [SWITCH_WAKEUP] = event->ts, [SWITCH_START] = event->ts, [SWITCH_DUR] = ABSENT,
        [SWITCH_REASON] = REASON_FIBER, [SWITCH_STATE] = -1, [SWITCH_FIBER_HOST] = thread);
    host->fiber = fiber + 1;
    decoder->zones = NULL;
}

void on_fiber_leave(Decoder *decoder, const Event *event)
{
    uint32_t thread = decoded_thread(decoder, wire_u32(event->fields + 8));
    if (decoder->threads.items[thread].fiber)
        leave_fiber(decoder, &decoder->threads.items[thread], event->ts);
    else
        count_oddity(decoder, ODDITY_UNMATCHED_EVENT);
}

static StringId staged_text(Decoder *decoder, int64_t ts)
{
    StringId text =
        builder_text(decoder->builder, buffer_text(&decoder->text), decoder->text.size, ts);
    require(decoder, text != 0);
    return text;
}

void on_message(Decoder *decoder, const Event *event)
{
    bool has_color = event->opcode->flags & HAS_COLOR;
    bool is_literal = event->opcode->flags & HAS_LITERAL;
    const uint8_t *rest = event->fields + (has_color ? 11 : 8);
    uint64_t address = is_literal ? wire_u64(rest) : 0;
    /* The severity and the source share a byte, which is also the lowest of a literal's address. */
    unsigned tag = SEVERITY_INFO << 4 | SOURCE_USER;
    if (decoder->protocol >= SINCE_SHORT_FORMS) {
        tag = *rest;
        address >>= 8;
    }
    uint32_t thread = running_thread(decoder), stack = take_stack(decoder, event);
    uint64_t row = STORE_ROW(
        decoder,
        decoded_table(decoder, TABLE_MESSAGES), [MESSAGE_TS] = event->ts, [MESSAGE_THREAD] = thread,
        [MESSAGE_TEXT] = is_literal ? 0 : staged_text(decoder, event->ts),
        [MESSAGE_COLOR] = has_color ? 0xff000000 | wire_color(event->fields + 8) : 0xffffffff,
        [MESSAGE_CALLSTACK] = stack,
        [MESSAGE_SOURCE] = (tag & 15) == SOURCE_PROFILER ? SOURCE_PROFILER : SOURCE_USER,
        [MESSAGE_SEVERITY] = severity_name(tag >> 4) ? tag >> 4 : SEVERITY_INFO);
    want_text(decoder, address, FOR_MESSAGE, row);
    note_reached(decoder, event->ts); /* it moves no clock */
}

void on_app_info(Decoder *decoder, const Event *event)
{
    (void)event;
    STORE_ROW(decoder,
              decoded_table(decoder, TABLE_APP_INFO), [APP_INFO_TEXT] = staged_name(decoder));
}

static uint64_t category_row(Decoder *decoder, uint16_t category)
{
    uint64_t *number = slot_in(decoder, &decoder->categories, category);
    if (!*number)
        *number =
            1 +
            STORE_ROW(decoder,
                      decoded_table(decoder, TABLE_SECTION_CATEGORIES), [CATEGORY_ID] = category);
    return *number - 1;
}

void on_section_setup(Decoder *decoder, const Event *event)
{
    uint64_t row = category_row(decoder, wire_u16(event->fields));
    store_value(decoder, decoded_table(decoder, TABLE_SECTION_CATEGORIES), row, CATEGORY_NAME,
                staged_name(decoder));
}

/* A section may end on another thread, whose events can arrive first. */
void on_section_enter(Decoder *decoder, const Event *event)
{
    uint32_t id = wire_u32(event->fields + 8);
    uint16_t category = wire_u16(event->fields + 12);
    category_row(decoder, category);
    const uint64_t *end = map_find(&decoder->early_section_ends, id);
    uint64_t row =
        STORE_ROW(decoder, decoded_table(decoder, TABLE_SECTIONS), [SECTION_TS] = event->ts,
                  [SECTION_DUR] = end ? time_between(decoder, event->ts, (int64_t)*end) : ABSENT,
                  [SECTION_CATEGORY] = category, [SECTION_TEXT] = staged_text(decoder, event->ts));
    if (!map_remove(&decoder->early_section_ends, id))
        *slot_in(decoder, &decoder->open_sections, id) = 1 + row;
}

void on_section_leave(Decoder *decoder, const Event *event)
{
    uint32_t id = wire_u32(event->fields + 8);
    uint64_t number = value_in(&decoder->open_sections, id);
    if (number)
        end_row(decoder, decoded_table(decoder, TABLE_SECTIONS), number - 1, SECTION_DUR,
                event->ts);
    else
        *slot_in(decoder, &decoder->early_section_ends, id) = (uint64_t)event->ts;
    map_remove(&decoder->open_sections, id);
}

void on_crash_report(Decoder *decoder, const Event *event)
{
    uint32_t thread = running_thread(decoder), stack = take_stack(decoder, event);
    /* A client built with fibers writes the thread's id over the low half of this time. */
    int64_t ts = wire_u32(event->fields) == decoder->tid ? decoder->status.now : event->ts;
    decoded_process(decoder)->crash = (Crash){true, thread, ts, 0, stack};
    decoder->status.crashed = true;
    want_text(decoder, wire_u64(event->fields + 8), FOR_CRASH, 0);
}

void on_farewell(Decoder *decoder, const Event *event)
{
    if (event->opcode->type == EVENT_CRASH)
        decoder->status.crashed = true;
    else
        decoder->status.terminated = true;
}
