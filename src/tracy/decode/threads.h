/* The program's threads and fibers, and which of them the events are now about. The rules of core.h
 * apply. */
#ifndef TRACY_DECODE_THREADS_H
#define TRACY_DECODE_THREADS_H

#include "tracy/decode/system.h"

typedef struct {
    uint32_t fiber;      /* 1 + the index of the fiber that it runs */
    uint64_t fiber_turn; /* that fiber's row of TABLE_SWITCHES */
    uint32_t stack;      /* for its next event that has one */
} ThreadState;

typedef struct {
    Core *core;
    Queries *queries;
    Machine *machine;
    uint32_t tid;            /* of the thread whose events are arriving */
    ZoneWriter *zone_writer; /* where its zones go; set to NULL whenever that may have changed */
    VEC(ThreadState) states; /* for each thread of the trace */
    Map fibers;              /* by the address of their name */
} Threads;

/* The thread's index. One that is new is added, and its name is asked for. */
uint32_t decoded_thread(Threads *threads, uint64_t tid);
/* The same, or the index of the fiber that it now runs. */
uint32_t running_thread(Threads *threads, uint64_t tid);

void on_thread_context(Threads *threads, const Event *event);
void on_thread_name(Threads *threads, const Event *event);
void on_fiber_name(Threads *threads, const Event *event);
void on_group_hint(Threads *threads, const Event *event);
void on_fiber_enter(Threads *threads, const Event *event);
void on_fiber_leave(Threads *threads, const Event *event);

#endif
