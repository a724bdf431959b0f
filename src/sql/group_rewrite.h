/* SQLite cannot hand an aggregate to a virtual table, so a GROUP BY on zones would take every zone
 * through its interpreter. This finds the statements whose answer needs only totals by site,
 * parent, thread, process and stretch of time, and rewrites them to add up the rows of zone_groups:
 *
 *     SELECT name, avg(dur) FROM zones GROUP BY name
 *     SELECT name, (total("#dur") / sum("#ended")) FROM (SELECT ... FROM zone_groups('site')) ...
 *
 * It works on words, and knows a few forms: a statement with anything else in it is left alone.
 * docs/sql.md lists them. No locking. */
#ifndef SQL_GROUP_REWRITE_H
#define SQL_GROUP_REWRITE_H

#include "analysis/zones/groups.h"

/* `sql` is one valid statement. Returns whether `out` now holds another with the same rows, though
 * not the same names of columns, provided that its zone_groups keeps to `limits`. Scratch memory is
 * left in the budget of `out`. */
bool sql_rewrite_grouping(const Trace *trace, const Filter *filter, const char *sql, Buffer *out,
                          ZoneLimits *limits);

#endif
