/* The report that a server writes when it gets a fatal signal: the signal, what each thread was
 * doing, and every thread's backtrace. The process then dies of that signal. */
#ifndef SERVER_SUPERVISE_CRASH_H
#define SERVER_SUPERVISE_CRASH_H

#include <stdbool.h>

/* Reports are appended to the file, which is created only then. Call it once, at start-up.
 * A stack overflow is caught on threads that have called thread_prepare, as this one now does. */
void crash_handler_install(const char *path);

/* Other threads go on working while the report is written. Any of them may ask. */
bool crash_is_under_way(void);

#endif
