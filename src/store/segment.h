/* Segments: the blocks of memory that hold the chunks and texts of a large trace, and that can move
 * to disk when memory is short.
 *
 * A segment is filled once and is then sealed. To spill a sealed segment, its bytes are written to
 * the trace's spill file, and that part of the file is mapped at the same address. Pointers stay
 * valid, so readers neither stop nor know.
 *
 * The trace's writer allocates. Every other function may be called from any thread. */
#ifndef STORE_SEGMENT_H
#define STORE_SEGMENT_H

#include "store/spill_place.h"

typedef struct Segment Segment;
typedef struct Segments Segments; /* all those of one trace */

/* Each use has segments of its own, since a segment is freed only when all that is in it is. */
typedef enum {
    SEGMENT_CHUNKS,
    SEGMENT_OPEN_CHUNKS, /* chunks that a late value may yet replace */
    SEGMENT_NAMES,
    SEGMENT_TEXTS,
    SEGMENT_LONG_STRINGS, /* those that have a block to themselves */
    SEGMENT_USES
} SegmentUse;

/* `budget` is the trace's. NULL when out of memory. */
Segments *segments_new(Budget *budget);
void segments_free(Segments *segments); /* accepts NULL */

/* Sets `*segment` to a reference that keeps the block alive, or to NULL if the block is an ordinary
 * one of `budget`, as it is while the trace is small and when `segments` is NULL. The block may be
 * written until the next allocation for the same use. Returns NULL when out of memory. */
void *segments_alloc(Budget *budget, Segments *segments, SegmentUse use, size_t size,
                     Segment **segment);
/* For a trace that is finished: lets the segments that are still being filled be spilled too. */
void segments_seal(Segments *segments);

void segment_retain(Segment *segment);
void segment_release(Segment *segment);

/* Spills the oldest segments of the largest traces under `budget`, until `wanted` bytes of memory
 * are free. Returns whether it freed any. If the disk was in the way, `error` says how; otherwise
 * its message is empty. One thread spills at a time, and only an urgent one (see base/budget.h)
 * waits long for its turn, so that a hung disk does not stall every call that needs memory. */
bool segments_spill(const Budget *budget, size_t wanted, const SpillPlace *place, Error *error);

/* Fails if the spill file was cut short or could not be read. What is lost reads as zeros, which
 * need not fit the rest of the trace, so ask both before reading it and after. Accepts NULL. */
bool segments_check(Segments *segments, Error *error);

/* Whether any trace of this process has been found to have lost pages, since it started. Unlike
 * segments_check this costs nothing, so code that relies on rows fitting together can ask often. */
bool segments_have_lost_any(void);

/* Unmaps the spilled pages that queries have read. They stay in the system's cache while it has
 * room, but no longer count as this process's. */
void segments_trim(void);

#endif
