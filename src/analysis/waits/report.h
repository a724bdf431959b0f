/* Running, runnable and blocked time, added up by zone or by thread, with the waits behind it.
 *
 * Time goes to the innermost zone, and is cut to the scope's range. Totals are exact. Finding a
 * waker costs far more than adding up, so among very many short waits only some are examined, and
 * each stands for those passed over. Read-only; results live in the scope's budget. */
#ifndef ANALYSIS_WAITS_REPORT_H
#define ANALYSIS_WAITS_REPORT_H

#include "analysis/waits/wakers.h"
#include "analysis/zones/pick.h"

/* A stretch of blocked time within one row. */
typedef struct {
    TimeRange range;
    int64_t weight_ns; /* the blocked time that it stands for */
    uint64_t zone;     /* the innermost zone's row, or NO_ROW */
    /* Its outermost zone, but for those that span most of the capture, as around a thread's loop.
     * Both ends are ABSENT if there is none. */
    TimeRange work;
    SystemThreadId waker;
    uint32_t thread, callstack;
    WaitReason reason;
    uint32_t earlier; /* 1 + the index of the row's wait before it; 0 for none */
} Wait;

typedef struct {
    uint32_t label;  /* NO_LABEL for a whole thread, or for its time outside zones */
    uint32_t thread; /* the first that had time in it */
    bool has_many_threads;
    StateTimes times;
    int64_t waits;      /* how often it was blocked */
    uint32_t last_wait; /* 1 + an index in WaitReport.waits; 0 for none */
    int64_t unexamined_ns;
} WaitRow;

/* A moment at which a thread was waiting for a CPU. */
typedef struct {
    int64_t ts;
    StateSpan span;
} QueuedMoment;

enum { QUEUED_MOMENTS = 512 };

typedef struct {
    Waits *source;
    ZoneLabels labels;
    Labeller labeller;
    VEC(WaitRow) rows; /* most time off a CPU first */
    VEC(Wait) waits;
    bool is_estimate;      /* not every wait was examined */
    bool covers_all_zones; /* no thread with zones lacks context switches */
    StateTimes total;
    /* Evenly spread over all runnable time. */
    QueuedMoment queued[QUEUED_MOMENTS];
    size_t queued_count;
} WaitReport;

typedef struct {
    bool by_thread;
    const ZonePick *pick; /* only the self time of these zones; may be NULL */
} WaitOptions;

/* Tracy's own threads are left out, unless the scope picks threads. */
bool wait_report_build(const Scope *scope, Waits *waits, WaitOptions options, WaitReport *report);

#define FOR_WAITS_OF(wait, report, row) \
    for (const Wait *(wait) = wait_numbered(report, (row)->last_wait); (wait); \
         (wait) = wait_numbered(report, (wait)->earlier))

static inline const Wait *wait_numbered(const WaitReport *report, uint32_t number)
{
    return number ? &report->waits.items[number - 1] : NULL;
}

/* What accounts for most of some blocked time. Zero it, add each wait, and read it at any point. */
typedef struct {
    int64_t total_ns;
    /* The waker is nobody if timers and devices ended more than any one thread did. */
    SystemThreadId waker;
    uint32_t process; /* that saw the waker */
    WaitReason reason;
    uint32_t callstack; /* of one wait in the call that has most */
    int64_t waker_ns, reason_ns, callstack_ns;
    size_t waker_count;
    Map sums;
} WaitSummary;

bool wait_summary_add(const Scope *scope, Waits *waits, WaitSummary *summary, const Wait *wait);
bool wait_row_summary(const Scope *scope, const WaitReport *report, const WaitRow *row,
                      WaitSummary *summary);

/* One stretch of one thread, such as a zone or a frame. */
typedef struct {
    StateTimes times;
    WaitSummary blocked;
    bool is_estimate; /* as in WaitReport */
    Waits source;
} WaitSplit;

/* The scope's filter does not count. */
bool wait_split_measure(const Scope *scope, size_t thread, TimeRange range, WaitSplit *split);

#endif
