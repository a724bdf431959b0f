/* Where one process of a group differs from the others: in time, and in the zones it runs. Zones
 * match by name and function, and frames by number. No locking. */
#ifndef ANALYSIS_COMPARE_PEERS_H
#define ANALYSIS_COMPARE_PEERS_H

#include "analysis/scope.h"

typedef struct {
    Scope scope;           /* its processes are the peers */
    const uint32_t *kinds; /* sites_canonical with SAME_FUNCTION */
    /* For each process, the set whose frames are compared, or NULL if it has none. */
    const FrameSet *const *frame_sets;
} Peers;

/* One process's self time in one kind of zone, above the median of the others. */
typedef struct {
    uint32_t process, site;
    int64_t frame; /* ABSENT for the whole range */
    int64_t self_ns, peer_median_ns, peers;
    int64_t zone_id, ts; /* of the call with the most self time */
} Straggler;

typedef VEC(Straggler) Stragglers;

/* The `most` greatest excesses, in order: within each frame that begins in the range, or else over
 * the whole range. */
bool peers_find_stragglers(const Peers *peers, bool by_frame, size_t most, Stragglers *found);

/* The first zone at which a thread leaves the sequence that most of its counterparts follow. */
typedef struct {
    size_t thread;
    uint64_t position;      /* how many zones they had in common */
    int64_t row;            /* ABSENT if the thread has no more zones */
    int64_t ts, frame;      /* of that zone, else of its last; `frame` may be ABSENT */
    int64_t expected_site;  /* ABSENT if the others have no more zones */
    int64_t expected_depth; /* likewise */
    size_t agreeing;        /* the threads that have what is expected */
} Divergence;

typedef VEC(Divergence) Divergences;

/* Earliest first. Counterparts have the same name and, among equal names, began in the same order.
 * Sequences are followed from their start, whatever the range. */
bool peers_find_divergences(const Peers *peers, Divergences *found);

#endif
