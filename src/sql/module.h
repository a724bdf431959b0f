/* The one virtual-table module that serves every SqlTable to SQLite. For a connection of the
 * entered guard, which owns all that the module allocates. */
#ifndef SQL_MODULE_H
#define SQL_MODULE_H

#include "analysis/zones/groups.h"
#include "sql/guard.h"
#include "sql/tables.h"

/* A name that a query asked for and that nothing in the capture has. */
typedef struct {
    const SqlDecoder *decoder; /* NULL if there is none */
    char name[256];
} SqlUnknownName;

/* What the tables of one connection share. It must outlive the connection. */
typedef struct {
    const Trace *trace;
    Filter filter;
    SqlGuard *guard;
    uint64_t used_tables;    /* a bit for each of sql_tables that the statement names */
    ZoneLimits group_limits; /* for zone_groups, in a statement that was rewritten to use it */
    SqlUnknownName unknown;
    uint64_t names_checked, scans;
    bool reads_zones; /* the statement names a table with a row for each zone, of the CPU or the GPU
                       */
} SqlTables;

/* Returns an SQLite result code. */
int sql_add_tables(sqlite3 *db, SqlTables *tables);

#endif
