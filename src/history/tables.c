#include "history/tables.h"

/* clang-format off */
#define INTEGER(name) {#name, CELL_INTEGER},
#define REAL(name) {#name, CELL_REAL},
#define CPU_REAL(name) {"cpu_" #name, CELL_REAL},
#define TEXT(name) {#name, CELL_TEXT},
#define LEVEL_FIELDS(X) X(level) X(level_below) X(level_above) X(level_excess)

static const Column run_log_columns[] = {
    INTEGER(project_key) INTEGER(run_key) INTEGER(revision) INTEGER(state) INTEGER(batch)
    INTEGER(zones_batch) INTEGER(captured_ns) INTEGER(archived_ns) INTEGER(duration_ns)
    INTEGER(partial) INTEGER(size_bytes) TEXT(run_id) TEXT(project) TEXT(labels) TEXT(program) TEXT(host)
    TEXT(machine) TEXT(file) TEXT(checksum) RUN_FIELDS(REAL)
};

static const Column name_columns[] = {
    INTEGER(project_key) INTEGER(series) INTEGER(subject) TEXT(name) TEXT(function) TEXT(text)
};

static const Column level_columns[] = {
    INTEGER(project_key) INTEGER(batch) INTEGER(series)
    REAL(count) LEVEL_FIELDS(REAL) LEVEL_FIELDS(CPU_REAL)
};

static const Column figure_columns[] = {
    INTEGER(project_key) INTEGER(batch) INTEGER(series)
    ITEM_FIELDS(REAL) CALL_TIME_FIELDS(REAL) CALL_TIME_FIELDS(CPU_REAL) TEXT(histogram)
};

static const Column zone_columns[] = {
    INTEGER(batch) TEXT(run_id) TEXT(name) INTEGER(process_id) INTEGER(tid) INTEGER(ts)
    INTEGER(depth) INTEGER(id) INTEGER(parent_id) INTEGER(dur) INTEGER(self_dur) TEXT(thread_name)
    TEXT(function) TEXT(file) INTEGER(line) TEXT(custom_name) TEXT(text)
};

/* SQLite keeps a run's rows together, which makes archiving an append. ClickHouse merges its parts
 * anyway, and so can keep each series together. */
const StoredTable run_log_table = {
    "run_log", run_log_columns, COUNT_OF(run_log_columns), LOG_FIRST_FIGURE,
    "project_key, run_key, revision", "project_key, run_key, revision", "run_key"};
const StoredTable names_table = {
    "names", name_columns, COUNT_OF(name_columns), NAME_FUNCTION,
    "project_key, series", "project_key, series", "project_key"};
const StoredTable levels_table = {
    "levels", level_columns, COUNT_OF(level_columns), ITEM_FIRST_FIGURE,
    "batch, series", "project_key, series, batch", "batch"};
const StoredTable figures_table = {
    "figures", figure_columns, COUNT_OF(figure_columns), ITEM_FIRST_FIGURE,
    "batch, series", "project_key, series, batch", "batch"};
const StoredTable zone_rows_table = {
    "zone_rows", zone_columns, COUNT_OF(zone_columns), ZONE_ROW_FIRST_COPIED + 4,
    NULL, "batch, name, process_id, tid, ts", "batch"};
/* clang-format on */

const StoredTable *const stored_tables[] = {&run_log_table, &names_table,     &levels_table,
                                            &figures_table, &zone_rows_table, NULL};

_Static_assert(COUNT_OF(figure_columns) <= MOST_STORED_COLUMNS &&
                   COUNT_OF(run_log_columns) <= MOST_STORED_COLUMNS,
               "a row must fit the engines' arrays");
