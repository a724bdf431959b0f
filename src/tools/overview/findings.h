/* What the parts of the overview share. There is at most one finding of each kind. An Overview
 * belongs to one call. */
#ifndef TOOLS_OVERVIEW_FINDINGS_H
#define TOOLS_OVERVIEW_FINDINGS_H

#include "analysis/scope.h"
#include "tools/call.h"

/* Constant, public name and whether it is a problem. Problems come first in the reply: those before
 * FIRST_COSTED_FINDING, then those with a cost, the greatest first. Otherwise this order holds. */
#define FINDING_KINDS(X) \
    X(FINDING_CRASH, "crash", true) \
    X(FINDING_INCOMPLETE, "incomplete", true) \
    X(FINDING_STUCK_LOCK, "stuck_lock", true) \
    X(FINDING_HITCH, "hitch", true) \
    X(FINDING_STRAGGLER, "straggler", true) \
    X(FINDING_GPU_UNDERUSED, "gpu_underused", true) \
    X(FINDING_ERRORS, "error_messages", true) \
    X(FINDING_LEAK, "leak", true) \
    X(FINDING_GROWTH, "growth", true) \
    X(FINDING_CHURN, "churn", true) \
    X(FINDING_HOT_LINE, "hot_line", true) \
    X(FINDING_CONTENTION, "lock_contention", true) \
    X(FINDING_BLOCKED, "blocked_on_lock", true) \
    X(FINDING_DEPENDENCY, "waits_for_thread", true) \
    X(FINDING_SYSTEM_WAIT, "waits_for_system", true) \
    X(FINDING_CPU_QUEUE, "waits_for_cpu", true) \
    X(FINDING_UNTIMED, "untimed", false) \
    X(FINDING_NO_TIMING, "no_timing", false) \
    X(FINDING_SELF_TIME, "self_time", false) \
    X(FINDING_SAMPLES, "samples", false) \
    X(FINDING_FRAMES, "frames", false) \
    X(FINDING_GPU, "gpu", false) \
    X(FINDING_MEMORY, "memory", false) \
    X(FINDING_LOCKS, "locks", false) \
    X(FINDING_ODDITIES, "oddities", false)

#define X(constant, name, is_problem) constant,
typedef enum { FINDING_KINDS(X) FINDING_KIND_COUNT } FindingKind;
#undef X
#define FIRST_COSTED_FINDING FINDING_HITCH

typedef struct {
    Call *call;
    Scope scope;
    bool is_recording;
    int64_t working_ns;  /* the time that frames span, or without frames the scope does */
    int64_t frame_count; /* 0 if there are too few to judge */
    Buffer summary;      /* of the next finding */
    Json findings[FINDING_KIND_COUNT];
    int64_t costs_ns[FINDING_KIND_COUNT]; /* 0 if it has none */
    const struct WaitFindings *waits;     /* from find_waits */
} Overview;

/* A finding is written in four steps. Sentences come first. Then finding_begin returns the object
 * for its figures, finding_next opens the arguments of the call that digs further, if there is
 * one, and finding_end closes what is open. */
void finding_say(Overview *overview, const char *format, ...) PRINTF_LIKE(2, 3);
Json *finding_begin(Overview *overview, FindingKind kind);
/* After finding_begin: the time of the program's run that is at stake, which orders the findings.
 */
void finding_cost(Overview *overview, FindingKind kind, int64_t cost_ns);
/* Passes on the overview's own filters. `process` may be ABSENT. */
void finding_next(Overview *overview, Json *finding, const char *tool, int64_t process);
void finding_next_unfiltered(Overview *overview, Json *finding, const char *tool);
void finding_end(Json *finding, bool has_next);

/* Each adds the findings of its subject, if there are any. Frames come before memory. */
bool find_crash(Overview *overview);
bool find_gaps(Overview *overview);
bool find_oddities(Overview *overview);
bool find_error_messages(Overview *overview);
bool find_frames(Overview *overview);
bool find_stragglers(Overview *overview);
bool find_no_timing(Overview *overview);
bool find_waits(Overview *overview); /* after frames, and before self time */
bool find_self_time(Overview *overview);
bool find_samples(Overview *overview);
bool find_hot_lines(Overview *overview);
bool find_gpu_time(Overview *overview);
bool find_memory(Overview *overview);
bool find_locks(Overview *overview);

/* Names the zones that ran longest on a CPU. Returns false if context switches do not tell. */
bool say_cpu_time(Overview *overview);

#endif
