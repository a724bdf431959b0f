/* A track is a thread or a GPU queue: a list of nested zones in which each comes before those
 * inside it. Both kinds are read with the ZONE_ columns of store/columns.h, so an analysis is
 * written once. A Track borrows from its trace and owns nothing. No locking.
 *
 * A GPU zone's ZONE_TS and ZONE_DUR are its times on the GPU, and are ABSENT until the GPU reports
 * them. Its rows are in order of launch, which need not be the order of ZONE_TS. */
#ifndef ANALYSIS_ZONES_TRACK_H
#define ANALYSIS_ZONES_TRACK_H

#include "store/zones.h"

typedef struct {
    const Trace *trace;
    const Table *zones; /* for `first`, `end`, zone_parent and zone_subtree_end */
    size_t index;       /* in Trace.threads or Trace.gpu_tracks */
    uint32_t process;
    bool is_gpu;
} Track;

/* `kind` is TABLE_ZONES for threads and TABLE_GPU_ZONES for GPU queues, here and in all of zones/.
 */
size_t track_count(const Trace *trace, TableKind kind);
Track track_at(const Trace *trace, TableKind kind, size_t index);

/* The ids of GPU zones are negative, so one id names a zone of either kind. */
int64_t track_zone_id(const Track *track, uint64_t row);
/* Returns whether there is a zone with that id. */
bool track_locate(const Trace *trace, int64_t id, Track *track, uint64_t *row);

/* Reads a ZONE_ column other than ZONE_REENTRANT, which only threads store. A GPU zone's ZONE_EXTRA
 * is 0, and if it has no site its ZONE_SITE is Trace.sites.count. */
void track_read(const Track *track, Span span, int column, int64_t *out);
int64_t track_get(const Track *track, uint64_t row, int column);

/* The thread that ran a zone or launched it; ABSENT if the launch is not in the trace. */
int64_t track_thread(const Track *track, uint64_t row);
ZoneExtra track_extra(const Track *track, uint64_t row);
/* Neither is ever NULL. A zone's name is the one given at run time, else its site's. */
const char *track_site_name(const Track *track, uint64_t row);
const char *track_zone_name(const Track *track, uint64_t row);

#endif
