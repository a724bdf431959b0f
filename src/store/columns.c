#include "store/columns.h"

#include "base/budget.h"

#define VALUE COLUMN_VALUE
#define TIME COLUMN_TIME
#define SITE COLUMN_SITE
#define THREAD COLUMN_THREAD
#define STRING COLUMN_STRING
#define STACK COLUMN_CALLSTACK
#define ROW COLUMN_ROW

const TableLayout table_layouts[TABLE_KIND_COUNT] = {
    [TABLE_ZONES] = {ZONE_COLUMNS, {TIME, VALUE, VALUE, SITE, VALUE, VALUE, ROW}},
    [TABLE_SAMPLES] = {2, {TIME, STACK}},
    [TABLE_SWITCH_SAMPLES] = {2, {TIME, STACK}},
    [TABLE_SWITCHES] = {8, {TIME, TIME, VALUE, VALUE, VALUE, VALUE, VALUE, THREAD}},
    [TABLE_EXTRAS] = {5, {TIME, STRING, STRING, STACK, VALUE}},
    [TABLE_MESSAGES] = {MESSAGE_COLUMNS, {TIME, THREAD, STRING, VALUE, STACK, VALUE, VALUE}},
    [TABLE_LINKS] = {7, {TIME, THREAD, TIME, THREAD, VALUE, STRING, STRING}},
    [TABLE_SECTIONS] = {4, {TIME, VALUE, VALUE, STRING}},
    [TABLE_SECTION_CATEGORIES] = {2, {VALUE, STRING}},
    [TABLE_APP_INFO] = {1, {STRING}},
    [TABLE_IMAGES] = {5, {TIME, VALUE, VALUE, VALUE, STRING}},
    [TABLE_CPU_SLICES] = {4, {TIME, VALUE, VALUE, VALUE}},
    [TABLE_CPU_TOPOLOGY] = {4, {VALUE, VALUE, VALUE, VALUE}},
    [TABLE_SYSTEM_THREADS] = {7, {VALUE, VALUE, STRING, STRING, VALUE, VALUE, VALUE}},
    [TABLE_HARDWARE_SAMPLES] = {3, {TIME, VALUE, VALUE}},
    [TABLE_SYMBOLS] = {9, {VALUE, STRING, STRING, VALUE, STRING, STRING, VALUE, VALUE, VALUE}},
    [TABLE_SYMBOL_CODE] = {2, {VALUE, STRING}},
    [TABLE_CODE_SYMBOLS] = {2, {VALUE, VALUE}},
    [TABLE_SOURCE_FILES] = {2, {STRING, STRING}},
    [TABLE_FRAMES] = {3, {TIME, VALUE, ROW}},
    [TABLE_PLOT_POINTS] = {2, {TIME, VALUE}},
    [TABLE_ALLOCATIONS] = {8, {TIME, VALUE, VALUE, VALUE, THREAD, STACK, THREAD, STACK}},
    [TABLE_LOCK_EVENTS] = {4, {TIME, THREAD, VALUE, SITE}},
    [TABLE_GPU_ZONES] = {9, {TIME, TIME, TIME, TIME, SITE, VALUE, THREAD, STACK, VALUE}},
    [TABLE_GPU_NOTES] = {3, {VALUE, VALUE, VALUE}},
    [TABLE_GPU_NOTE_NAMES] = {2, {VALUE, STRING}},
};

const char *severity_name(int64_t severity)
{
    static const char *const names[] = {"trace", "debug", "info", "warning", "error", "fatal"};
    return (uint64_t)severity < COUNT_OF(names) ? names[severity] : NULL;
}

const char *lock_event_name(int64_t kind)
{
    static const char *const names[] = {"wait",        "obtain",        "release",
                                        "wait_shared", "obtain_shared", "release_shared"};
    return (uint64_t)kind < COUNT_OF(names) ? names[kind] : NULL;
}
