#include "sql/guard.h"

#include "base/clock.h"

#include <stdalign.h>
#include <sys/param.h>

#define VFS_NAME "tracyd-scratch"

enum {
    STEPS_BETWEEN_CHECKS = 200,
    EFFORT_BETWEEN_CHECKS = 64 * 1024,
    EFFORT_OF_ALLOCATION = 4 * 1024,
    CHARGE_STEP = 256 * 1024,
    BYTES_OF_STEP = 24, /* the least that an instruction of a prepared statement takes */
    MOST_UNCHECKED_BYTES = 2000 * 1000 * 1000
};

static _Thread_local SqlGuard *entered;

void guard_enter(SqlGuard *guard)
{
    entered = guard;
}

void guard_leave(void)
{
    entered = NULL;
}

/* Checks */

static void stop_for_memory(SqlGuard *guard)
{
    guard->stopped = true;
    error_set(&guard->reason, ERROR_OUT_OF_MEMORY,
              "the query needs more than its %zu MiB of memory. Narrow it with WHERE, or raise "
              "memory_limit_mb",
              budget_limit(guard->budget) / MIB);
}

void guard_fail(SqlGuard *guard, const Error *error)
{
    if (guard->stopped)
        return;
    guard->stopped = true;
    guard->reason = *error;
    if (error->code == ERROR_OUT_OF_MEMORY)
        error_append(&guard->reason, ". The query's own limit is memory_limit_mb");
}

/* Takes no lock, so it is safe whichever of its own SQLite holds. */
static bool check_time(SqlGuard *guard)
{
    if (!guard->stopped && guard->caller && guard->caller->cancelled)
        guard->stopped = !progress_check(guard->caller, &guard->reason);
    if (!guard->stopped && clock_now() >= guard->deadline) {
        guard->stopped = true;
        error_set(&guard->reason, ERROR_TIMEOUT,
                  "the query ran for more than %g s and was stopped. Narrow it by ts, tid or name, "
                  "read totals from zone_stats, or raise timeout_s",
                  guard->timeout_s);
    }
    return !guard->stopped;
}

/* The allocator keeps to the cap by itself. The budget hears of it here, where it is safe for an
 * eviction to run. */
static void settle(SqlGuard *guard)
{
    if (guard->heap_bytes + 2 * (size_t)CHARGE_STEP < guard->charged_bytes) {
        budget_refund(guard->budget, guard->charged_bytes - guard->heap_bytes);
        guard->charged_bytes = guard->heap_bytes;
    } else if (guard->heap_bytes > guard->charged_bytes) {
        size_t more = guard->heap_bytes - guard->charged_bytes + CHARGE_STEP;
        if (budget_used(guard->budget) + more > budget_limit(guard->budget))
            stop_for_memory(guard);
        else if (budget_charge(guard->budget, more))
            guard->charged_bytes += more;
        else
            guard->stopped = !fail_memory(&guard->reason, guard->budget);
    }
}

static bool check_all(SqlGuard *guard)
{
    SqlGuard *previous = entered;
    entered = NULL;
    if (check_time(guard))
        settle(guard);
    if (!guard->stopped)
        guard->stopped = !progress_check(guard->caller, &guard->reason);
    entered = previous;
    return !guard->stopped;
}

static bool check_is_due(SqlGuard *guard, uint64_t effort)
{
    guard->effort += effort;
    if (guard->effort < EFFORT_BETWEEN_CHECKS)
        return false;
    guard->effort = 0;
    return true;
}

void guard_advise(const char *advice)
{
    entered->advice = advice;
}

bool guard_spend(uint64_t bytes)
{
    return check_is_due(entered, bytes) ? check_all(entered) : !entered->stopped;
}

static bool poll_guard(Progress *progress)
{
    SqlGuard *guard = progress->context;
    if (guard->caller && progress->fraction > guard->caller->fraction && progress->fraction < 1)
        guard->caller->fraction = progress->fraction;
    return check_all(guard);
}

static int on_steps(void *guard)
{
    return !check_all(guard);
}

bool guard_start(SqlGuard *guard, Budget *parent, size_t memory_limit, double timeout_s,
                 Progress *caller, Error *error)
{
    *guard = (SqlGuard){.budget = budget_new(parent, memory_limit),
                        .progress = {.poll = poll_guard, .context = guard},
                        .caller = caller,
                        .timeout_s = timeout_s,
                        .deadline = clock_now() + seconds_to_ns(timeout_s)};
    return guard->budget || fail_memory(error, parent);
}

void guard_end(SqlGuard *guard)
{
    budget_release(guard->budget);
}

/* Memory */

static sqlite3_mem_methods system_memory;

static bool may_grow(SqlGuard *guard, size_t bytes)
{
    if (check_is_due(guard, bytes + EFFORT_OF_ALLOCATION))
        check_time(guard);
    size_t others = budget_used(guard->budget) - guard->charged_bytes;
    if (!guard->stopped && others + guard->heap_bytes + bytes > budget_limit(guard->budget))
        stop_for_memory(guard);
    return !guard->stopped;
}

static void recount(size_t before, size_t after)
{
    size_t total = entered->heap_bytes + after;
    entered->heap_bytes = total > before ? total - before : 0;
}

static void *guarded_malloc(int size)
{
    if (!entered)
        return system_memory.xMalloc(size);
    void *block = may_grow(entered, (size_t)size) ? system_memory.xMalloc(size) : NULL;
    if (block)
        recount(0, (size_t)system_memory.xSize(block));
    return block;
}

static void *guarded_realloc(void *old, int size)
{
    if (!entered)
        return system_memory.xRealloc(old, size);
    int before = system_memory.xSize(old);
    if (size > before && !may_grow(entered, (size_t)(size - before)))
        return NULL;
    void *block = system_memory.xRealloc(old, size);
    if (block)
        recount((size_t)before, (size_t)system_memory.xSize(block));
    return block;
}

static void guarded_free(void *block)
{
    if (entered && block)
        recount((size_t)system_memory.xSize(block), 0);
    system_memory.xFree(block);
}

/* Scratch files, where big sorts spill. Keeping those in memory instead would be slower, and would
 * leave no place to check the deadline. */

static sqlite3_vfs *system_vfs, scratch_vfs;
static _Atomic int64_t scratch_bytes;

int64_t guard_scratch_bytes(void)
{
    return scratch_bytes;
}

/* Follows the system's own part of an sqlite3_file. */
typedef struct {
    const sqlite3_io_methods *system;
    sqlite3_io_methods methods;
    int64_t size;
} Scratch;

static size_t scratch_offset(void)
{
    return ((size_t)system_vfs->szOsFile / alignof(Scratch) + 1) * alignof(Scratch);
}

static Scratch *scratch_of(sqlite3_file *file)
{
    return (Scratch *)((char *)file + scratch_offset());
}

static int scratch_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    return guard_spend((uint64_t)size) ? scratch_of(file)->system->xRead(file, data, size, offset)
                                       : SQLITE_INTERRUPT;
}

static int scratch_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    Scratch *scratch = scratch_of(file);
    if (offset + size > scratch->size) {
        int64_t growth = offset + size - scratch->size;
        scratch->size += growth;
        if (atomic_fetch_add(&scratch_bytes, growth) + growth > SQL_MAX_SCRATCH_BYTES)
            return SQLITE_FULL;
    }
    return guard_spend((uint64_t)size) ? scratch->system->xWrite(file, data, size, offset)
                                       : SQLITE_INTERRUPT;
}

static int scratch_close(sqlite3_file *file)
{
    scratch_bytes -= scratch_of(file)->size;
    return scratch_of(file)->system->xClose(file);
}

static int scratch_open(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                        int *out_flags)
{
    (void)vfs;
    file->pMethods = NULL;
    int result =
        name ? SQLITE_CANTOPEN : system_vfs->xOpen(system_vfs, NULL, file, flags, out_flags);
    if (result != SQLITE_OK)
        return result;
    Scratch *scratch = scratch_of(file);
    *scratch = (Scratch){file->pMethods, *file->pMethods};
    scratch->methods.iVersion = 1; /* no mapping, which would go round these */
    scratch->methods.xRead = scratch_read;
    scratch->methods.xWrite = scratch_write;
    scratch->methods.xClose = scratch_close;
    file->pMethods = &scratch->methods;
    return SQLITE_OK;
}

/* The allocator can be replaced only before anything, such as the catalog, has used SQLite. If this
 * fails there is no scratch VFS, and so guard_connect fails. */
__attribute__((constructor)) static void wrap_sqlite(void)
{
    if (sqlite3_config(SQLITE_CONFIG_GETMALLOC, &system_memory) != SQLITE_OK)
        return;
    sqlite3_mem_methods guarded = system_memory;
    guarded.xMalloc = guarded_malloc;
    guarded.xRealloc = guarded_realloc;
    guarded.xFree = guarded_free;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &guarded);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* it would make all queries share one mutex */

    system_vfs = sqlite3_vfs_find(NULL);
    if (!system_vfs)
        return;
    scratch_vfs = *system_vfs;
    scratch_vfs.zName = VFS_NAME;
    scratch_vfs.szOsFile = (int)(scratch_offset() + sizeof(Scratch));
    scratch_vfs.xOpen = scratch_open;
    sqlite3_vfs_register(&scratch_vfs, 0);
}

int guard_connect(sqlite3 **db)
{
    static const struct {
        int limit, value;
    } limits[] = {{SQLITE_LIMIT_LENGTH, SQL_MAX_VALUE_BYTES},
                  {SQLITE_LIMIT_SQL_LENGTH, 100000},
                  {SQLITE_LIMIT_VDBE_OP, 100000},
                  {SQLITE_LIMIT_ATTACHED, 0},
                  {SQLITE_LIMIT_WORKER_THREADS, 0}};
    int result =
        sqlite3_open_v2(":memory:", db, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, VFS_NAME);
    if (result != SQLITE_OK)
        return result;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        sqlite3_limit(*db, limits[i].limit, limits[i].value);
    sqlite3_progress_handler(*db, STEPS_BETWEEN_CHECKS, on_steps, entered);
    /* Else a misspelt "column" would quietly become a string. */
    return sqlite3_db_config(*db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
}

void guard_statement(sqlite3_stmt *statement)
{
    int steps = sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_MEMUSED, 0) / BYTES_OF_STEP + 1;
    sqlite3_limit(sqlite3_db_handle(statement), SQLITE_LIMIT_LENGTH,
                  MIN(SQL_MAX_VALUE_BYTES, MOST_UNCHECKED_BYTES / steps));
}
