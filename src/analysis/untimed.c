#include "analysis/untimed.h"

/* Adds the table's rows to `*rows`. Returns false if any has a time other than `*only`, which the
 * first row sets. */
static bool has_one_time(const Table *table, int64_t *only, uint64_t *rows)
{
    if (table_count(table) == 0)
        return true;
    int64_t first = table_get(table, table->first, 0);
    if (*rows == 0)
        *only = first;
    *rows += table_count(table);
    return first == *only && table->sorted && table_get(table, table->end - 1, 0) == first;
}

bool process_is_untimed(const Trace *trace, size_t process, TableKind kind)
{
    enum { TOO_MANY_FOR_CHANCE = 16 };
    int64_t only = 0;
    uint64_t rows = 0;
    if (kind > TABLE_SWITCHES) {
        if (!has_one_time(trace_process_table(trace, process, kind), &only, &rows))
            return false;
    } else {
        for (size_t i = 0; i < trace->threads.count; i++)
            if (trace->threads.items[i].process == process && !trace->threads.items[i].is_fiber &&
                !has_one_time(trace_thread_table(trace, i, kind), &only, &rows))
                return false;
    }
    /* A stamp of 0 is stored as 0, or as the time at which the machine's timer was 0. Saving a
     * group shifts it, and then only the number of equal times gives it away. */
    int64_t own_time = only - trace->processes.items[process].clock_offset;
    return rows >= (own_time < 0 ? 1 : own_time == 0 ? 2 : TOO_MANY_FOR_CHANCE);
}

bool trace_is_untimed(const Trace *trace, const bool *processes, TableKind kind)
{
    for (size_t i = 0; i < trace->processes.count; i++)
        if ((!processes || processes[i]) && process_is_untimed(trace, i, kind))
            return true;
    return false;
}
