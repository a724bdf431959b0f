/* Growable arrays in a budget. A zeroed one is empty; growth moves the items. No locking.
 * The macros evaluate `vec` more than once. */
#ifndef BASE_VEC_H
#define BASE_VEC_H

#include "base/budget.h"

#include <stdlib.h>

#define VEC(Type) \
    struct { \
        Type *items; \
        size_t count, capacity; \
    }

/* The size of one item, in a form that does not look like a mistake when items are pointers. */
#define vec_item_size(vec) sizeof(__typeof__((vec)->items[0]))

/* Makes room for `extra` more items. */
#define vec_reserve(budget, vec, extra) \
    (((vec)->items && (vec)->capacity - (vec)->count >= (size_t)(extra)) || \
     vec_grow(budget, &(vec)->items, &(vec)->capacity, (vec)->count, extra, vec_item_size(vec)))

/* Appends one value. */
#define vec_push(budget, vec, ...) \
    (vec_reserve(budget, vec, 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), ++(vec)->count))

/* Appends `extra` zeroed items. */
#define vec_extend(budget, vec, extra) \
    vec_add(budget, &(vec)->items, &(vec)->count, &(vec)->capacity, NULL, extra, vec_item_size(vec))

/* Appends copies of `extra` items. */
#define vec_append(budget, vec, source, extra) \
    vec_add(budget, &(vec)->items, &(vec)->count, &(vec)->capacity, source, extra, \
            vec_item_size(vec))

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* For comparison functions: -1, 0 or 1. */
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

#define vec_sort(vec, compare) \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, vec_item_size(vec), compare) : (void)0)

#define vec_free(vec) \
    (mem_free((void *)(vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* For the macros above. `items` is the address of the vector's pointer. */
bool vec_grow(Budget *budget, void *items, size_t *capacity, size_t count, size_t extra,
              size_t item_size);
bool vec_add(Budget *budget, void *items, size_t *count, size_t *capacity, const void *source,
             size_t extra, size_t item_size);

#endif
