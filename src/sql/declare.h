/* Helpers for declaring an SqlTable: common decoders, parts and column macros. Private to the
 * files that declare tables. */
#ifndef SQL_DECLARE_H
#define SQL_DECLARE_H

#include "sql/tables.h"

#include <stddef.h>

#define X(Type, name) \
    static inline size_t count_##name(const Trace *trace) \
    { \
        return trace->name.count; \
    }
TRACE_ARRAYS(X)
#undef X

extern const SqlDecoder as_integer, as_real, as_string;
extern const SqlDecoder as_callstack;           /* 0 is NULL */
extern const SqlDecoder as_tid, as_thread_name; /* of a thread's index */
extern const SqlDecoder as_site_id, as_site_name, as_site_function, as_site_file, as_site_line;
extern const SqlDecoder as_end_reason, as_exit_code, as_exit_signal; /* of a process's index */
extern const SqlDecoder as_frame_set, as_lock_id, as_lock_name;

/* A part that is one row about `item`, and one that is the rows of a stored table. */
SqlPart item_part(int64_t process, const void *item);
SqlPart events_part(const SqlSource *source, uint32_t process, const void *item, TableId events);
/* The stored table of the SQL table's `kind`, for each thread or each process. */
SqlPart thread_events(const SqlSource *source, size_t thread);
SqlPart process_events(const SqlSource *source, size_t process);

static inline int64_t stored_value(const SqlRow *row, int column)
{
    return table_get(row->part.events, row->number, column);
}

/* Origins, to follow a column's name, help and decoder. */
#define PART_INDEX FROM_PART_INDEX
#define STORED(column) FROM_STORE, .at = (column)
#define COMPUTED(function) FROM_ROW, .compute = (function)
#define FIELD(Type, member) \
    FROM_FIELD, .at = offsetof(Type, member), .size = sizeof(((Type *)0)->member)

/* clang-format off */
#define PROCESS_COLUMN {"process_id", "The member of a group, from 0", &as_integer, FROM_PROCESS}
#define OUTCOME_COLUMNS \
    {"end_reason", "How the process's capture ended, as in list_instances", &as_end_reason, \
     FROM_PROCESS}, \
    {"exit_code", "The process's, if it is known", &as_exit_code, FROM_PROCESS}, \
    {"signal", "The signal that ended the process, if it is known", &as_exit_signal, FROM_PROCESS}
#define THREAD_COLUMNS(...) \
    {"tid", "Thread", &as_tid, __VA_ARGS__}, \
    {"thread_name", "That thread's name", &as_thread_name, __VA_ARGS__}
#define SITE_COLUMNS(...) \
    {"name", "The source location's name, else its function", &as_site_name, __VA_ARGS__}, \
    {"function", "Function", &as_site_function, __VA_ARGS__}, \
    {"file", "Source file", &as_site_file, __VA_ARGS__}, \
    {"line", "Source line", &as_site_line, __VA_ARGS__}
#define SITE_ID_COLUMN(...) {"site_id", "Joins sites.id", &as_site_id, __VA_ARGS__}
#define CALLSTACK_COLUMN(...) \
    {"callstack_id", "Joins callstack_frames; NULL without a call stack", &as_callstack, __VA_ARGS__}
/* clang-format on */

/* Every table, in the order that users see. TABLE(name) stands for name_table. */
#define SQL_TABLES(TABLE) \
    TABLE(processes) \
    TABLE(threads) \
    TABLE(zones) \
    TABLE(zone_stats) \
    TABLE(sites) \
    TABLE(frames) \
    TABLE(frame_stats) \
    TABLE(messages) \
    TABLE(plots) \
    TABLE(allocations) \
    TABLE(locks) \
    TABLE(lock_events) \
    TABLE(lock_stats) \
    TABLE(gpu_contexts) \
    TABLE(gpu_zones) \
    TABLE(gpu_zone_stats) \
    TABLE(samples) \
    TABLE(callstack_frames) \
    TABLE(symbols) \
    TABLE(thread_states) \
    TABLE(context_switches) \
    TABLE(switch_samples) \
    TABLE(cpu_slices) \
    TABLE(system_threads) \
    TABLE(hardware_samples) \
    TABLE(sections) \
    TABLE(links) \
    TABLE(crashes) \
    TABLE(app_info) \
    TABLE(oddities)

#define TABLE(name) extern const SqlTable name##_table;
SQL_TABLES(TABLE)
#undef TABLE

#endif
