/* What a program says in words: messages, sections, facts about itself, and how it ends. The rules
 * of core.h apply. */
#ifndef TRACY_DECODE_MESSAGES_H
#define TRACY_DECODE_MESSAGES_H

#include "tracy/decode/names.h"
#include "tracy/decode/stacks.h"

typedef struct {
    Core *core;
    Names *names;
    Threads *threads;
    Stacks *stacks;
    Map open_sections, early_section_ends; /* by id: 1 + a row; a time */
    Map categories;
} Messages;

void on_message(Messages *messages, const Event *event);
void on_section_setup(Messages *messages, const Event *event);
void on_section_enter(Messages *messages, const Event *event);
void on_section_leave(Messages *messages, const Event *event);
void on_crash_report(Messages *messages, const Event *event);
void on_app_info(Core *core, const Event *event);
void on_farewell(Core *core, const Event *event);

#endif
