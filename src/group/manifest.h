/* The plan of a group, and the small text file that keeps it, so that load_capture can bring an
 * evicted group back from its members' files. No locking. */
#ifndef GROUP_MANIFEST_H
#define GROUP_MANIFEST_H

#include "base/buffer.h"
#include "base/file.h"
#include "group/identity.h"
#include "service/instance.h"
#include "state/inventory.h"

enum { MAX_MEMBERS = 1000000, ALIGN_ON_SIZE = 288 };

/* What is known of a process's end beyond its own data. A zeroed one adds nothing. */
typedef struct {
    EndReason end_reason;
    ExitStatus exit;
} Outcome;

/* Its data comes from the first of `instance`, `trace` and `path` that it has. All are borrowed. */
typedef struct {
    Instance *instance;
    Trace *trace;
    const char *path;
    bool only_in_memory; /* `path` does not hold all of it */
    Outcome outcome;
    int64_t given_offset; /* may be ABSENT */
    uint64_t stamp;       /* of `path`, as in state/copy.h; 0 takes the file as it is */
    Identity identity;
} PlannedMember;

typedef struct {
    char align_on[ALIGN_ON_SIZE]; /* a marker as it is typed; empty to go by the clocks */
    VEC(PlannedMember) members;
} GroupPlan;

void manifest_add_header(Buffer *out, const char *align_on);
void manifest_add_member(Buffer *out, const PlannedMember *member);

bool manifest_probe(const char *path);
/* Start with a zeroed plan. Its paths are absolute, live in `budget`, and are not yet checked. */
bool manifest_read(const char *path, Budget *budget, GroupPlan *plan, FileIdentity *identity,
                   Error *error);

#endif
