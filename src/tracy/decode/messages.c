#include "tracy/decode/messages.h"

/* A message's fields, whatever its type and protocol. */
typedef struct {
    uint32_t color;
    uint64_t literal; /* the address of its text, or 0 if that was staged */
    uint8_t tag;
} Message;

static Message read_message(uint32_t protocol, const Event *event)
{
    enum { TAG_BITS = 8, ADDRESS_BITS = 64 - TAG_BITS };
    const WireMessage *plain = event->fields;
    const WireColoredMessage *colored = event->fields;
    bool has_color = event->opcode->flags & HAS_COLOR;
    Message message = {has_color ? 0xff000000 | color_from_wire(colored->color) : 0xffffffff,
                       .tag = SEVERITY_INFO << 4 | SOURCE_USER};
    if (event->opcode->flags & HAS_LITERAL)
        message.literal = has_color ? colored->literal : plain->literal;
    if (protocol < SINCE_SEVERITIES)
        return message;
    if (event->opcode->flags & HAS_LITERAL && protocol < SINCE_LOW_TAGS) {
        message.tag = (uint8_t)(message.literal >> ADDRESS_BITS);
        message.literal &= UINT64_MAX >> TAG_BITS;
    } else {
        message.tag = has_color ? colored->tag : plain->tag;
        message.literal >>= TAG_BITS;
    }
    return message;
}

void on_message(Messages *messages, const Event *event)
{
    Core *core = messages->core;
    Message message = read_message(core->protocol, event);
    unsigned severity = message.tag >> 4, source = message.tag & 15;
    uint32_t thread = running_thread(messages->threads, messages->threads->tid),
             stack = take_stack(messages->stacks, event->opcode);
    StringId text = event->opcode->flags & HAS_LITERAL ? 0 : staged_text(core, event->ts);
    uint64_t row = STORE_ROW(
        core,
        decoded_table(core, TABLE_MESSAGES), [MESSAGE_TS] = event->ts, [MESSAGE_THREAD] = thread,
        [MESSAGE_TEXT] = text, [MESSAGE_COLOR] = message.color, [MESSAGE_CALLSTACK] = stack,
        [MESSAGE_SOURCE] = source == SOURCE_PROFILER ? SOURCE_PROFILER : SOURCE_USER,
        [MESSAGE_SEVERITY] = severity_name(severity) ? severity : SEVERITY_INFO);
    want_text(messages->names, message.literal, FOR_MESSAGE, row);
    note_reached(core, event->ts); /* its time is on none of the wire's clocks */
}

void on_app_info(Core *core, const Event *event)
{
    (void)event;
    STORE_ROW(core, decoded_table(core, TABLE_APP_INFO), [APP_INFO_TEXT] = staged_name(core));
}

static uint64_t category_row(Messages *messages, uint16_t category)
{
    Core *core = messages->core;
    uint64_t *number = slot_in(core, &messages->categories, category);
    if (!*number)
        *number =
            1 + STORE_ROW(core,
                          decoded_table(core, TABLE_SECTION_CATEGORIES), [CATEGORY_ID] = category);
    return *number - 1;
}

void on_section_setup(Messages *messages, const Event *event)
{
    Core *core = messages->core;
    const WireSectionSetup *fields = event->fields;
    uint64_t row = category_row(messages, fields->category);
    store_value(core, decoded_table(core, TABLE_SECTION_CATEGORIES), row, CATEGORY_NAME,
                staged_name(core));
}

/* A section may end on another thread, whose events can arrive first. */
void on_section_enter(Messages *messages, const Event *event)
{
    Core *core = messages->core;
    const WireSection *fields = event->fields;
    uint32_t id = fields->id;
    uint16_t category = core->protocol >= SINCE_SECTION_CATEGORY ? fields->category : 0;
    category_row(messages, category);
    const uint64_t *end = map_find(&messages->early_section_ends, id);
    uint64_t row =
        STORE_ROW(core, decoded_table(core, TABLE_SECTIONS), [SECTION_TS] = event->ts,
                  [SECTION_DUR] = end ? time_between(core, event->ts, (int64_t)*end) : ABSENT,
                  [SECTION_CATEGORY] = category, [SECTION_TEXT] = staged_text(core, event->ts));
    if (!map_remove(&messages->early_section_ends, id))
        *slot_in(core, &messages->open_sections, id) = 1 + row;
}

void on_section_leave(Messages *messages, const Event *event)
{
    Core *core = messages->core;
    const WireSection *fields = event->fields;
    uint32_t id = fields->id;
    uint64_t number = value_in(&messages->open_sections, id);
    if (number)
        end_row(core, decoded_table(core, TABLE_SECTIONS), number - 1, SECTION_DUR, event->ts);
    else
        *slot_in(core, &messages->early_section_ends, id) = (uint64_t)event->ts;
    map_remove(&messages->open_sections, id);
}

void on_crash_report(Messages *messages, const Event *event)
{
    Core *core = messages->core;
    const WireCrashReport *fields = event->fields;
    uint32_t thread = running_thread(messages->threads, messages->threads->tid),
             stack = take_stack(messages->stacks, event->opcode);
    /* A client built with fibers writes the thread's id over the low half of this time. */
    int64_t ts = (uint32_t)fields->time == messages->threads->tid ? core->status.now : event->ts;
    decoded_process(core)->crash = (Crash){true, thread, ts, 0, stack};
    core->status.crashed = true;
    want_text(messages->names, fields->text, FOR_CRASH, 0);
}

void on_farewell(Core *core, const Event *event)
{
    if (event->opcode->type == EVENT_CRASH)
        core->status.crashed = true;
    else
        core->status.terminated = true;
}
