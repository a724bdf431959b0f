/* Instances that show many processes on one timeline. A group's trace is a view of its members'.
 * They come from a plan (files and other instances) or from collect.h. Thread-safe. */
#ifndef GROUP_GROUP_H
#define GROUP_GROUP_H

#include "analysis/align.h"
#include "capture/event_files.h"
#include "group/manifest.h"
#include "service/registry.h"
#include "service/service.h"

/* Returns a reference to a new instance, whose files load on a thread of its own. If the plan
 * was read from a manifest, that and its `identity` are given; else NULL. */
Instance *group_open(Service *service, const GroupPlan *plan, Claim *claim, const char *manifest,
                     const FileIdentity *identity, Error *error);

/* The finished group that stands for that manifest, or NULL. */
Instance *group_find_by_manifest(Service *service, const char *manifest,
                                 const FileIdentity *identity, const char *alias);

typedef struct {
    size_t members, running, left_memory;
    size_t memory_limit;
    char align_on[ALIGN_ON_SIZE];
    char detail[128];  /* why it ended; or empty */
    char problem[512]; /* the latest thing that went wrong without ending it; or empty */

    /* Of a collection; as in CaptureStatus. The group holds a reference to the files. */
    char trigger_warning[512];
    bool triggers_were_seen;
    EventFiles *event_files;
} GroupStatus;

void group_status(const Instance *instance, GroupStatus *status);

void process_apply_outcome(Process *process, const Outcome *outcome);

/* Whether it is a group whose running members are other instances, which go on without it. */
bool group_borrows_members(const Instance *instance);

typedef struct {
    /* It has an `instance` while it runs, and then a `trace` while its events are in memory. */
    PlannedMember plan;
    Alignment alignment; /* `reference` is a process_id */
    const char *problem; /* or NULL */
    size_t first_process, process_count;
    bool has_left; /* it was saved, and dropped from memory */
} MemberReport;

typedef struct {
    Trace *trace;
    VEC(MemberReport) members;
} GroupReport;

/* The members at one moment. Start with a zeroed report, and release it even on failure. */
bool group_report(const Instance *instance, Budget *budget, GroupReport *report, Error *error);
void group_report_release(GroupReport *report);

#endif
