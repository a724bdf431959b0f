/* The server's log: one line an event, written at once to the log file and to stderr. Whatever a
 * line quotes stays on that line. Until log_open, lines are dropped. Thread-safe. */
#ifndef BASE_LOG_H
#define BASE_LOG_H

#include "base/error.h"

#include <stddef.h>

/* When the file outgrows `rotate_bytes` it is renamed to PATH.1, replacing the previous one. */
bool log_open(const char *path, size_t rotate_bytes, Error *error);
void log_close(void);
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);

#endif
