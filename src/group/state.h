/* The inside of a group, for the code that fills one. Each group has one worker thread, which adds
 * its members and sees them to their end.
 *
 * `lock` is taken before `status_lock`. The registry takes `status_lock` under its own lock, so
 * no file is touched and nothing is allocated while it is held. */
#ifndef GROUP_STATE_H
#define GROUP_STATE_H

#include "capture/capture.h"
#include "group/group.h"
#include "state/cache.h"

#include <pthread.h>

typedef struct {
    /* Its `path` is owned, and its `trace` is a reference: NULL while it runs, and a stand-in that
     * has no events unless `in_memory`. */
    PlannedMember plan;
    bool in_memory, has_left; /* the latter once it was saved and dropped */
    char *problem;
    CacheJob *cache_job; /* or NULL */
    bool marker_is_final;
    int64_t marker_ts;
    Alignment alignment; /* in the latest view */
    size_t process_count;
    VEC(uint32_t) thread_numbers;
} Member;

typedef struct {
    Instance *instance; /* a reference */
    size_t member;
} RunningMember;

typedef struct Group Group;

struct Group {
    Service *service;
    char id[INSTANCE_ID_SIZE];
    int64_t made_wall;
    Claim *claim;        /* until the launch */
    Budget *budget;      /* holds this struct, and the views */
    Budget *data_budget; /* holds the members' events, with the group's memory limit */
    Budget
        *path_budget; /* holds the paths of kept members, and is never refused for want of room */
    atomic_size_t references;
    Trigger marker;
    bool aligns_starts;
    Progress progress; /* cancelled when the group is to stop */
    atomic_bool started_by_hand, abandoned;
    atomic_bool holds_back_newcomers; /* a process that joins now has to wait for a start trigger */
    bool borrows;                     /* its running members are other instances */
    void (*work)(Group *group, void *context);
    void *context;

    pthread_mutex_t lock;
    VEC(Member) members;
    uint32_t next_thread_number;
    bool manifest_is_stale;
    Trace *view; /* for as long as nothing changes */

    /* Changed under both locks, and read under either. It never grows past its first capacity. */
    VEC(RunningMember) running;

    pthread_mutex_t status_lock;
    pthread_cond_t changed;
    InstanceState state;
    EndReason end_reason;
    int64_t ended_at;
    GroupStatus status;
    size_t borrowed_bytes;
    char manifest[PATH_MAX];
    uint64_t manifest_stamp;
    bool manifest_is_current;
    Error error; /* once FAILED */

    /* The worker's own. */
    char own_manifest[PATH_MAX];
    int64_t next_manifest_write;
};

/* Reserves a place in the registry. It is followed by group_launch or group_discard. The
 * members' events are charged to `data_parent`. */
Group *group_new(Service *service, const char *name, Claim *claim, size_t most_running,
                 Budget *data_parent, size_t memory_limit, Error *error);
void group_discard(Group *group);
/* Starts the worker, and returns a reference to the new instance. On failure it discards the group,
 * and `work` has not run. */
Instance *group_launch(Group *group, void (*work)(Group *, void *), void *context, Error *error);

/* Returns the member's index, or -1. One with an `instance` is running, and one with a `trace` is
 * finished. Any other is for the worker to load. */
int64_t group_add_member(Group *group, const PlannedMember *plan);
/* Gives a member its final `trace`, `path`, `stamp`, `only_in_memory` and `outcome`. `problem`
 * may be NULL. */
void group_finish_member(Group *group, size_t index, const PlannedMember *final, bool in_memory,
                         const char *problem);
/* Frees a finished member's events, which are on disk. It keeps its process_id. */
void group_drop_member(Group *group, size_t index);

/* Sets the state to WAITING or RECORDING, passes on a start by hand, and from time to time writes
 * the manifest. Returns whether any member is storing events. */
bool group_tend(Group *group);
void group_note_problem(Group *group, const char *problem);
/* For a group that nobody stopped: `exited`, or else the reason of the first member that did not.
 */
EndReason group_natural_end(Group *group);
/* The worker's last step. A FAILED group has its `error` set before. */
void group_conclude(Group *group, InstanceState state, EndReason reason, const char *detail);

/* From view.c. The first needs `lock`, and returns a reference or NULL. */
Trace *group_view(Group *group, Error *error);
/* Needs `lock`. Once seen, a marker holds, even if its event later leaves memory. */
void group_find_marker(const Group *group, Member *member, const Trace *trace);
/* Before the launch. */
bool group_set_marker(Group *group, const char *align_on, Error *error);
/* For the worker, once nothing more will come. Fails if no member has the marker. */
bool group_check_marker(Group *group, Error *error);
/* A trace of one process and no events: like the first of `original`, or else called `name`. */
Trace *trace_stand_in(Budget *parent, const Trace *original, const char *name);

#endif
