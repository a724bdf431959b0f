#include "base/vec.h"

#include <string.h>

bool vec_grow(Budget *budget, void *items, size_t *capacity, size_t count, size_t extra,
              size_t item_size)
{
    size_t wanted, bytes;
    if (__builtin_add_overflow(count, extra, &wanted))
        wanted = SIZE_MAX;
    size_t roomy = *capacity + *capacity / 2 + 4;
    if (wanted < roomy)
        wanted = roomy;
    if (__builtin_mul_overflow(wanted, item_size, &bytes))
        bytes = SIZE_MAX;

    void *block;
    memcpy(&block, items, sizeof block);
    block = mem_resize(budget, block, bytes);
    if (!block)
        return false;
    memcpy(items, &block, sizeof block);
    *capacity = wanted;
    return true;
}

bool vec_add(Budget *budget, void *items, size_t *count, size_t *capacity, const void *source,
             size_t extra, size_t item_size)
{
    if (extra == 0)
        return true;
    if (*capacity - *count < extra && !vec_grow(budget, items, capacity, *count, extra, item_size))
        return false;
    char *block;
    memcpy(&block, items, sizeof block);
    if (source)
        memcpy(block + *count * item_size, source, extra * item_size);
    else
        memset(block + *count * item_size, 0, extra * item_size);
    *count += extra;
    return true;
}
