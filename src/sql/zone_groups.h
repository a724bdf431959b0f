/* The table-valued function zone_groups(keys, bucket_ns), and gpu_zone_groups: the native grouping
 * of analysis/zones/groups.h inside SQL. For a connection of the entered guard, which owns all that
 * it allocates. */
#ifndef SQL_ZONE_GROUPS_H
#define SQL_ZONE_GROUPS_H

#include "sql/module.h"

/* Returns an SQLite result code. */
int sql_add_zone_groups(sqlite3 *db, SqlTables *tables);

#endif
