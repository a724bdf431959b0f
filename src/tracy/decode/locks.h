/* The program's instrumented locks. The rules of core.h apply. */
#ifndef TRACY_DECODE_LOCKS_H
#define TRACY_DECODE_LOCKS_H

#include "tracy/decode/names.h"
#include "tracy/decode/threads.h"

typedef struct {
    Core *core;
    Names *names;
    Threads *threads;
    Map by_id;
    VEC(uint32_t) holders; /* for each lock, 1 + the thread that last obtained it */
} Locks;

void on_lock_announce(Locks *locks, const Event *event);
void on_lock_terminate(Locks *locks, const Event *event);
void on_lock_name(Locks *locks, const Event *event);
void on_lock_taking(Locks *locks, const Event *event);
void on_lock_release(Locks *locks, const Event *event);
void on_lock_mark(Locks *locks, const Event *event);

#endif
