/* Bytes or text put together piece by piece, in a budget. After one failed allocation `failed`
 * stays set and writes do nothing, so a caller checks once, at the end. No locking. */
#ifndef BASE_BUFFER_H
#define BASE_BUFFER_H

#include "base/budget.h"

#include <stdarg.h>

/* Start one as `Buffer text = {.budget = budget}`. */
typedef struct {
    Budget *budget;
    char *data; /* NULL until the first write, then always followed by a NUL */
    size_t size, capacity;
    bool failed;
} Buffer;

void buffer_add(Buffer *buffer, const void *data, size_t size);
void buffer_add_text(Buffer *buffer, const char *text);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);
void buffer_vprintf(Buffer *buffer, const char *format, va_list args) PRINTF_LIKE(2, 0);

const char *buffer_text(const Buffer *buffer); /* never NULL */
void buffer_truncate(Buffer *buffer, size_t size);
void buffer_free(Buffer *buffer);

#endif
