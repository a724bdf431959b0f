/* Keeps a window's memory bounded, by letting go of the locks, threads, run-time sites and call
 * stacks that its events no longer use.
 *
 * Packed rows refer to things by index, so indexes never move. A thing that is retired keeps its
 * place, with no events, until the builder gives that place to a new one. The builder's rules on
 * locking apply. Without memory these functions do less, which is no failure. */
#ifndef STORE_RECYCLE_H
#define STORE_RECYCLE_H

#include "store/builder.h"

/* Which things are in use, by index. */
typedef struct {
    bool *sites, *threads, *callstacks;
} Uses;

/* Whether so many things were added since builder_drop_before that it should not wait for its next
 * turn. A drop costs time for each place, so turns that come by that cost would make ever more. */
bool recycle_wants_drop(const Builder *builder);
/* Whether so many things were added since the last search that another is worth its time. */
bool recycle_is_due(const Builder *builder);
/* Marks what the trace uses, in arrays that belong to `scratch`. False when out of memory. */
bool recycle_find_uses(Builder *builder, Budget *scratch, Uses *uses);
/* Retires the rest. The caller has first marked the things that it holds, and forgotten the others.
 */
void recycle_unused(Builder *builder, const Uses *uses);

/* Retires a lock that has no events. Returns whether it did. */
bool recycle_lock(Builder *builder, size_t lock);

/* Drops the texts of events before `ts`, having stored anew the labels among them. */
void recycle_texts(Builder *builder, int64_t ts);

#endif
