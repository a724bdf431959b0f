/* Where one process of a group differs from its peers: in time, and in the zones that it runs.
 * Zones match by name and function, and frames by number. Read-only on the trace; results live in
 * the scope's budget. The searches add to `found`, which starts zeroed, and sort all that it holds.
 */
#ifndef ANALYSIS_COMPARE_PEERS_H
#define ANALYSIS_COMPARE_PEERS_H

#include "analysis/scope.h"

typedef struct {
    Scope scope;           /* its processes are the peers */
    const uint32_t *kinds; /* from peers_find_kinds */
    /* For each process, the set whose frames are compared, or NULL if it has none. */
    const FrameSet *const *frame_sets;
} Peers;

/* For each site, the first that has the same folded name and function. NULL on failure. */
const uint32_t *peers_find_kinds(const Scope *scope);
/* Fills `sets`, by process, with each one's first frame set that has a whole frame. */
void peers_choose_frame_sets(const Trace *trace, const FrameSet **sets);

typedef VEC(uint32_t) PeerSet; /* of processes */
typedef VEC(PeerSet) PeerSets;

/* Sorts the scope's processes into sets that do the same job, judged by their programs' names and
 * the zones that they run. */
bool peers_find_alike(const Peers *peers, PeerSets *sets);
bool peers_narrow(const Peers *all, const PeerSet *set, Peers *some);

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

/* A process is slow in a frame if it spends this many times the median of its peers. */
#define LAGGARD_RATIO 1.5

/* A process and a kind of zone in which it was slow in some frames. */
typedef struct {
    uint32_t process;
    int64_t site;
    int64_t frames, slow_frames; /* of those compared, which in a very large trace are a sample */
    int64_t own_ns, peers_ns;    /* the means of its slow frames */
} Laggard;

typedef VEC(Laggard) Laggards;

/* They come in no particular order. */
bool peers_find_laggards(const Peers *peers, Laggards *found);

/* One rank's part in collective operations: NCCL's and RCCL's kernels or, without any, the zones of
 * MPI and Gloo. */
typedef struct {
    uint32_t process;
    int64_t collectives, came_last;
    int64_t others_waited_ns; /* where it came last: the mean wait of the others, added up */
    int64_t own_wait_ns;
    int64_t other_work_ns; /* the self time of its other zones on the same kind of track */
} RankWaits;

typedef VEC(RankWaits) WaitedFor;

/* The rank that the others waited for longest comes first. */
bool peers_find_waited_for(const Peers *peers, WaitedFor *found);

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
