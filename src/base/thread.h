/* Threads that the crash handler can report on: each has a signal stack, so that even a stack
 * overflow is caught, and a note of what it is doing. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include "base/error.h"

#include <pthread.h>

/* Starts a joinable thread. `name` is a literal of at most 15 characters. */
bool thread_start(pthread_t *thread, const char *name, void (*run)(void *), void *context,
                  Error *error);

/* Threads that help the calling one with a job. It must not count on them: fewer may start than it
 * asks for, or none. */
enum { MOST_HELPER_THREADS = 16 };

typedef struct {
    pthread_t threads[MOST_HELPER_THREADS];
    size_t count;
} HelperThreads;

/* Each gets the next of `contexts`, which lie `context_size` apart; with 0 they share one. */
void helper_threads_start(HelperThreads *helpers, const char *name, size_t count,
                          void (*run)(void *), void *contexts, size_t context_size);
void helper_threads_join(HelperThreads *helpers);

/* Gives a thread that was started elsewhere its signal stack, until it ends. Repeats are free. */
void thread_prepare(void);

/* What this thread is doing, such as a tool and its instance; empty when idle. Reading it is
 * async-signal-safe. */
void thread_set_activity(const char *what, const char *subject);
const char *thread_activity(void);

/* How many threads can run at once. */
unsigned thread_core_count(void);

#endif
