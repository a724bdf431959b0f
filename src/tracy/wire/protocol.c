#include "tracy/wire/protocol.h"

#include "store/trace.h"

const Protocol protocols[PROTOCOL_COUNT] = {
    {82, TRACY_VERSION(0, 14, 0), true},  {81, TRACY_VERSION(0, 13, 4), false},
    {80, TRACY_VERSION(0, 13, 3), false}, {79, TRACY_VERSION(0, 13, 3), false},
    {78, TRACY_VERSION(0, 13, 3), false}, {77, TRACY_VERSION(0, 13, 2), false},
    {76, TRACY_VERSION(0, 13, 0), true},  {75, TRACY_VERSION(0, 12, 3), false},
    {74, TRACY_VERSION(0, 12, 0), true},  {73, TRACY_VERSION(0, 11, 3), false},
    {72, TRACY_VERSION(0, 11, 2), false}, {71, TRACY_VERSION(0, 11, 2), false},
    {70, TRACY_VERSION(0, 11, 2), false}, {69, TRACY_VERSION(0, 11, 1), true},
    {68, TRACY_VERSION(0, 11, 1), false}, {67, TRACY_VERSION(0, 11, 0), false},
    {66, TRACY_VERSION(0, 11, 0), true},  {65, TRACY_VERSION(0, 10, 0), false},
    {64, TRACY_VERSION(0, 10, 0), true},  {63, TRACY_VERSION(0, 9, 0), true},
};

const Protocol *protocol_find(uint32_t number)
{
    for (size_t i = 0; i < PROTOCOL_COUNT; i++)
        if (protocols[i].number == number)
            return &protocols[i];
    return NULL;
}

bool welcome_transfer(uint32_t protocol, Welcome *welcome, WelcomeTransfer *move, void *context)
{
    char *bytes = (char *)welcome;
    size_t second = offsetof(Welcome, resolution), third = offsetof(Welcome, frames_passed);
    return move(context, bytes,
                protocol < SINCE_SHORT_WELCOME ? second : offsetof(Welcome, delay)) &&
           move(context, bytes + second, third - second) &&
           (!(welcome->flags & WELCOME_ON_DEMAND) ||
            move(context, bytes + third, sizeof *welcome - third));
}

bool welcome_check(Welcome *welcome)
{
    welcome->program[sizeof welcome->program - 1] = '\0';
    welcome->host_info[sizeof welcome->host_info - 1] = '\0';
    return welcome->timer_mul > 1e-6 && welcome->timer_mul < 1e9;
}

uint8_t query_number(uint32_t protocol, QueryKind kind)
{
    if (protocol >= SINCE_QUERY_REORDER || kind < QUERY_EXTERNAL_NAME || kind > QUERY_LOCATION)
        return (uint8_t)kind;
    return (uint8_t)(kind == QUERY_EXTERNAL_NAME ? QUERY_LOCATION : kind - 1);
}

#define NO_TIME TIME_NONE, 0, 0
#define TICKS(at) TIME_TICKS, 0, at
#define DELTA(clock, at) TIME_DELTA, WIRE_##clock, at
#define SHORT_16(clock, at) TIME_16, WIRE_##clock, at
#define SHORT_32(clock, at) TIME_32, WIRE_##clock, at
#define SHORT_64(clock, at) TIME_64, WIRE_##clock, at

static const struct {
    uint32_t since;
    Opcode opcode;
} newest[] = {
#define X(name, since, size, time, family, flags) \
    {since, {EVENT_##name, EVENT_##family, size, time, flags}},
    EVENT_TYPES(X)
#undef X
};

/* The events that have grown, with the size they had before. */
static const struct {
    EventType type;
    uint32_t grew_in;
    uint8_t size;
} former_sizes[] = {
    {EVENT_FIBER_ENTER, SINCE_FIBER_HINTS, 20},
    {EVENT_CPU_TOPOLOGY, SINCE_CPU_DIES, 12},
    {EVENT_CONTEXT_SWITCH, SINCE_WAKEUP_CPUS, 19},
    {EVENT_THREAD_WAKEUP, SINCE_WAKEUP_CPUS, 12},
    {EVENT_MESSAGE, SINCE_SEVERITIES, 8},
    {EVENT_MESSAGE_STACK, SINCE_SEVERITIES, 8},
    {EVENT_MESSAGE_COLOR, SINCE_SEVERITIES, 11},
    {EVENT_MESSAGE_COLOR_STACK, SINCE_SEVERITIES, 11},
    {EVENT_SECTION_ENTER, SINCE_SECTION_CATEGORY, 12},
};

static Opcode as_it_was(uint32_t protocol, Opcode opcode)
{
    for (size_t i = 0; i < COUNT_OF(former_sizes); i++)
        if (former_sizes[i].type == opcode.type && protocol < former_sizes[i].grew_in)
            opcode.size = former_sizes[i].size;
    if (protocol < SINCE_SHORT_TIMES && opcode.time_form == TIME_64) {
        opcode.time_form = TIME_DELTA;
        opcode.time_at = 0;
    }
    return opcode;
}

void protocol_opcodes(uint32_t protocol, Opcode opcodes[OPCODE_COUNT])
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(newest); i++)
        if (newest[i].since <= protocol)
            opcodes[count++] = as_it_was(protocol, newest[i].opcode);
    while (count < OPCODE_COUNT)
        opcodes[count++] = (Opcode){EVENT_TYPE_COUNT, EVENT_TYPE_COUNT};
}
