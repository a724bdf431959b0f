/* Call stacks, which are staged ahead of their event, and the samples that consist of one. The
 * rules of core.h apply. */
#ifndef TRACY_DECODE_STACKS_H
#define TRACY_DECODE_STACKS_H

#include "tracy/decode/symbols.h"
#include "tracy/decode/threads.h"

typedef struct {
    Core *core;
    Threads *threads;
    Symbols *symbols;
    Map received;         /* a hash of a stack's bytes on the wire to its index */
    VEC(bool) is_sampled; /* for each stack: whether a sample on a CPU had it */
    uint32_t staged;
    uint32_t serial; /* for the next event of the serial queue that has one */
} Stacks;

/* The call stack of an event, or 0 if its type has none. */
uint32_t take_stack(Stacks *stacks, const Opcode *opcode);

void on_staged_stack(Stacks *stacks, const Event *event);
void on_staged_script_stack(Stacks *stacks, const Event *event);
void on_stack(Stacks *stacks, const Event *event);
void on_sample(Stacks *stacks, const Event *event);
/* For a context switch: a sample with its time that came before it turns out to be a wait stack. */
void claim_early_wait_stack(Core *core, const Event *event);

#endif
