/* The report that a server writes when it gets a fatal signal: the signal, what each thread was
 * doing, and every thread's backtrace. The process then dies of that signal. */
#ifndef SERVER_SUPERVISE_CRASH_H
#define SERVER_SUPERVISE_CRASH_H

#include <stdbool.h>

/* Call it once, at start-up. A report is appended to `path`, which is created only by a crash.
 * To report a stack overflow, a thread needs the spare stack that thread_prepare gives it; this
 * function prepares the calling thread. */
void crash_handler_install(const char *path);

/* Whether a report is being written. Other threads keep running meanwhile, so the health check
 * asks this in order not to call a dying server healthy. Any thread may call it. */
bool crash_is_under_way(void);

#endif
