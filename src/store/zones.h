/* The ids of CPU zones, their texts and run-time names, and a zone's parent and descendants, which
 * are found from the depth column. These functions only read, and need no lock. */
#ifndef STORE_ZONES_H
#define STORE_ZONES_H

#include "store/trace.h"

#define NO_ROW UINT64_MAX

/* An id is the thread's number above these bits and the low bits of the row below. Only a window
 * that has run for a long time has rows beyond them. */
enum { ZONE_ROW_BITS = 36 };

static inline int64_t zone_id(const Trace *trace, size_t thread, uint64_t row)
{
    return (int64_t)((uint64_t)trace->threads.items[thread].number << ZONE_ROW_BITS |
                     row % (UINT64_C(1) << ZONE_ROW_BITS));
}

/* Returns whether there is a zone with that id. */
bool zone_locate(const Trace *trace, int64_t id, size_t *thread, uint64_t *row);

typedef struct {
    StringId text, name;
    uint32_t callstack, color;
} ZoneExtra;

/* `extra` is the value of a ZONE_EXTRA column of that thread. All is 0 for a zone without any. */
ZoneExtra zone_extra(const Trace *trace, size_t thread, int64_t extra);
/* The same for one column of many, which is faster. */
void zone_extras_read(const Trace *trace, size_t thread, const int64_t *extras, size_t count,
                      int column, int64_t *out);

/* These take a table of zones or of GPU zones. In a window a zone's ancestors may have been
 * dropped, so the first rows can be at any depth, with no parent. */
uint64_t zone_parent(const Table *zones, uint64_t row); /* NO_ROW if it has none */
/* The row after the zone's last descendant. */
uint64_t zone_subtree_end(const Table *zones, uint64_t row);

/* The innermost zone that began before `ts` and had not ended by then, or NO_ROW. It and its
 * ancestors are the zones that reach into a range starting at `ts`. */
uint64_t zone_open_at(const Table *zones, int64_t ts);

#endif
