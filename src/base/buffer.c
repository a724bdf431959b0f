#include "base/buffer.h"

#include "base/vec.h"

#include <stdio.h>
#include <string.h>

static bool make_room(Buffer *buffer, size_t size)
{
    if (!buffer->failed && buffer->capacity - buffer->size <= size)
        buffer->failed =
            !vec_grow(buffer->budget, &buffer->data, &buffer->capacity, buffer->size, size + 64, 1);
    return !buffer->failed;
}

void buffer_add(Buffer *buffer, const void *data, size_t size)
{
    if (!make_room(buffer, size))
        return;
    if (size)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_add_text(Buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list args)
{
    char small[256];
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(small, sizeof small, format, args);
    if (length < 0) {
        buffer->failed = true;
    } else if ((size_t)length < sizeof small) {
        buffer_add(buffer, small, (size_t)length);
    } else if (make_room(buffer, (size_t)length)) {
        vsnprintf(buffer->data + buffer->size, (size_t)length + 1, format, again);
        buffer->size += (size_t)length;
    }
    va_end(again);
}

void buffer_printf(Buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

const char *buffer_text(const Buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_truncate(Buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->data[size] = '\0';
    }
}

void buffer_free(Buffer *buffer)
{
    mem_free(buffer->data);
    *buffer = (Buffer){.budget = buffer->budget};
}
