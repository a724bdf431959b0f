/* Threads' states over a range of time, summed up to the size of a pixel, as rows of a reply. The
 * cost follows the number of context switches in the range. For the call's thread. */
#ifndef TOOLS_WAITS_STATE_ROWS_H
#define TOOLS_WAITS_STATE_ROWS_H

#include "analysis/waits/wakers.h"
#include "tools/rows.h"

Rows state_rows_begin(Call *call);

/* A state that lasts at least a pixel is a row of its own. Shorter ones are taken a pixel at a
 * time, and neighbouring pixels in which one state prevails become a `mixed` row of that state.
 * Unknown time has no row. */
void state_rows_add(Rows *rows, Waits *waits, size_t lane, size_t thread, TimeRange range,
                    int64_t pixel_ns);

#endif
