/* The limits around one query: its deadline, its caller's patience, its memory and its scratch
 * files.
 *
 * SQLite's own limits are shared by the whole process, and it checks for interruptions only between
 * rows. So its allocator and its scratch files are wrapped, and ask the guard that the calling
 * thread has entered. Without one, as for the catalog, they do nothing extra. A guard belongs to
 * one thread, and must not move once started. */
#ifndef SQL_GUARD_H
#define SQL_GUARD_H

#include "base/budget.h"
#include "base/progress.h"

#include <sqlite3.h>

enum { SQL_MAX_VALUE_BYTES = 1000000 };
#define SQL_MAX_SCRATCH_BYTES (INT64_C(4) << 30) /* of all queries together */

typedef struct {
    Budget *budget;    /* limited to the memory cap */
    Progress progress; /* for work outside SQLite: cancelled when the guard stops */
    bool stopped;
    Error reason;       /* once stopped */
    const char *advice; /* a literal, about something allowed that is likely a mistake; or NULL */

    Progress *caller;
    double timeout_s;
    int64_t deadline;
    size_t heap_bytes, charged_bytes;
    uint64_t effort;
} SqlGuard;

bool guard_start(SqlGuard *guard, Budget *parent, size_t memory_limit, double timeout_s,
                 Progress *caller, Error *error);
void guard_end(SqlGuard *guard);

/* Every use of a guarded connection lies between these two. Nothing may be allocated from a Budget
 * meanwhile, because SQLite may be holding a lock that all its users share, and an allocation can
 * take seconds: it may evict an instance, and write that to disk first. */
void guard_enter(SqlGuard *guard);
void guard_leave(void);

/* Opens an empty database that touches no file but unnamed scratch files, and checks the entered
 * guard as it runs. Returns an SQLite result code. */
int guard_connect(sqlite3 **db);

/* Call it between preparing a statement and running it. SQLite may run through a whole statement
 * with no check, looking at a value in each step, so the longer it is, the shorter values must be.
 */
void guard_statement(sqlite3_stmt *statement);

/* For slow work in the entered guard: tells of about `bytes` looked at. False once it has stopped.
 */
bool guard_spend(uint64_t bytes);

/* What the scratch files of all queries take now. */
int64_t guard_scratch_bytes(void);

/* Sets the entered guard's `advice`. */
void guard_advise(const char *advice);

/* Stops the guard for a failure of work outside SQLite, unless it has a reason already. */
void guard_fail(SqlGuard *guard, const Error *error);

#endif
