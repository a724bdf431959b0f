#include "tracy/decode/core.h"

#include <stdio.h>

void decode_broken(Core *core, const char *format, ...)
{
    char cause[256];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    error_set(core->error, ERROR_DAMAGED, "the stream breaks protocol %u: %s. " FORK_HINT,
              core->protocol, cause);
    longjmp(core->exit, DECODE_BROKEN);
}

void decode_refused(Core *core)
{
    longjmp(core->exit, DECODE_REFUSED);
}

void note_end_of_turn(Core *core, WireClock clock)
{
    int64_t ticks = core->clocks[clock];
    double ns = (double)(ticks - core->first_ticks) * core->timer_mul;
    if (ticks && ticks != core->noted_clocks[clock] && fabs(ns) < (double)TIME_LIMIT)
        note_reached(core, (int64_t)ns);
    core->status.turns += clock == WIRE_THREAD && ticks != core->noted_clocks[clock];
    core->noted_clocks[clock] = ticks;
}

StringId store_name(Core *core, const char *text, size_t size)
{
    StringId name = builder_name(core->builder, text, size);
    require(core, name != 0);
    return name;
}

StringId store_label(Core *core, const char *text, size_t size)
{
    StringId label = builder_label(core->builder, text, size, core->status.now);
    require(core, label != 0);
    return label;
}

StringId unknown_name(Core *core)
{
    return store_name(core, UNKNOWN_NAME, strlen(UNKNOWN_NAME));
}

void on_staged_text(Core *core, const Event *event)
{
    Buffer *text = event->opcode->family == EVENT_STAGED_TEXT ? &core->text : &core->second_text;
    buffer_truncate(text, 0);
    buffer_add(text, event->data, event->size);
    require(core, !text->failed);
}

StringId staged_name(Core *core)
{
    return store_name(core, buffer_text(&core->text), core->text.size);
}

StringId staged_text(Core *core, int64_t ts)
{
    StringId text = builder_text(core->builder, buffer_text(&core->text), core->text.size, ts);
    require(core, text != 0);
    return text;
}
