/* The instructions of the function that holds a hot line, with their samples and hardware counters.
 * Read-only on the trace; results live in the scope's budget. */
#ifndef ANALYSIS_CODE_DISASSEMBLY_H
#define ANALYSIS_CODE_DISASSEMBLY_H

#include "analysis/code/hot_lines.h"

enum { COUNTER_KINDS = 6 }; /* in the order of HARDWARE_KIND */

typedef struct {
    uint32_t offset;        /* from the start of the function */
    uint32_t location;      /* NO_LOCATION unless the capture has resolved it */
    const char *text;       /* NULL for bytes that could not be decoded */
    AddressSamples samples; /* `in_callees` includes what returns to the next instruction */
    int64_t counters[COUNTER_KINDS];
    bool is_shown;
} SampledInstruction;

typedef struct {
    const char *function;
    uint32_t process;
    uint64_t address;
    VEC(SampledInstruction) instructions; /* empty if the capture lacks the machine code */
    bool has_counter[COUNTER_KINDS];      /* anywhere in the process */
} Disassembly;

/* Counters have no thread, so of the scope's filter only the range applies to them. */
bool disassembly_make(const HotLines *lines, const HotLine *line, Disassembly *code);

/* Sets `is_shown` for at most `room` instructions: the hottest, each with its neighbours. */
bool disassembly_choose(const Scope *scope, Disassembly *code, size_t room);

#endif
