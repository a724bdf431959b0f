/* The parts of a reply that describe a group. Each adds members to the reply's open object. */
#ifndef TOOLS_INSTANCES_GROUP_REPLY_H
#define TOOLS_INSTANCES_GROUP_REPLY_H

#include "group/group.h"
#include "tools/call.h"

#define ARG_ALIGN_ON \
    { \
        "align_on", ARG_STRING, \
            .help = "Line the members up at their first zone:NAME, message:TEXT or frame:NUMBER, " \
                    "or at their start, and not by their clocks" \
    }

/* How many members it has and in what state, and what went wrong. */
void reply_group_state(Json *json, const Instance *instance);

/* A table with a row for each process: its outcome, and how its clock was aligned. */
void reply_members(Call *call, const GroupReport *report);

#endif
