#include "capture/ring_format.h"

/* clang-format off */
#define MEMBER(type, member, most) \
    {FIELD_##type, offsetof(THING, member), most, sizeof(((THING *)NULL)->member)}
#define ANY(member) MEMBER(ANY, member, 0)
#define FLAG(member) MEMBER(NUMBER, member, 1)
#define STRING(member) MEMBER(STRING, member, 0)

/* A process's first and last time are in each RingHead, and its oddities are steps. */
#define THING Process
static const RingField process_fields[] = {
    ANY(pid), STRING(program), STRING(capture_name), STRING(host_info), ANY(tracy_version),
    ANY(protocol), FLAG(on_demand), MEMBER(NUMBER, end_reason, END_PROTOCOL_ERROR),
    MEMBER(NUMBER, exit.kind, EXIT_BY_SIGNAL), ANY(exit.number), FLAG(anchor.has_ticks),
    ANY(anchor.ticks), STRING(anchor.boot_id), ANY(anchor.wall_ns), ANY(anchor.wall_error_ns),
    MEMBER(DOUBLE, timer_mul, 0), MEMBER(TIME, resolution, 0), MEMBER(TIME, delay, 0),
    MEMBER(TIME, sampling_period, 0), ANY(capture_time), ANY(executable_time), ANY(frame_offset),
    ANY(cpu_architecture), ANY(cpu_id), {FIELD_ANY, offsetof(Process, cpu_manufacturer), 0, 8},
    {FIELD_ANY, offsetof(Process, cpu_manufacturer) + 8, 0, 4}, FLAG(crash.happened),
    ANY(crash.thread), MEMBER(TIME, crash.ts, 0), STRING(crash.message), ANY(crash.callstack), {0}};
#undef THING
#define THING Thread
static const RingField thread_fields[] = {
    ANY(tid), STRING(name), FLAG(is_fiber), ANY(group_hint), ANY(kernel_samples), {0}};
#undef THING
#define THING Site
static const RingField site_fields[] = {
    STRING(name), STRING(function), STRING(file), ANY(line), ANY(color), FLAG(is_dynamic), {0}};
#undef THING
#define THING FrameSet
static const RingField frame_set_fields[] = {STRING(name), FLAG(continuous), {0}};
#undef THING
#define THING Plot
static const RingField plot_fields[] = {
    STRING(name), MEMBER(NUMBER, kind, PLOT_POWER), MEMBER(NUMBER, format, 3), FLAG(steps),
    FLAG(fill), ANY(color), {0}};
#undef THING
#define THING Pool
static const RingField pool_fields[] = {FLAG(is_default), STRING(name), {0}};
#undef THING
#define THING Lock
static const RingField lock_fields[] = {
    ANY(id), STRING(name), MEMBER(SITE_OR_NONE, site, 0), FLAG(is_shared), FLAG(announced),
    MEMBER(MOMENT, announce_ts, 0), MEMBER(MOMENT, terminate_ts, 0), {0}};
#undef THING
#define THING GpuContext
static const RingField gpu_context_fields[] = {
    ANY(id), STRING(name), ANY(tid), ANY(period), ANY(type), FLAG(calibrated), FLAG(placeholder),
    ANY(overflow), {0}};
#undef THING
#define THING GpuTrack
static const RingField gpu_track_fields[] = {ANY(context), ANY(tid), {0}};
#undef THING
#define THING Callstack
static const RingField callstack_fields[] = {ANY(first), MEMBER(NUMBER, count, UINT16_MAX), {0}};
#undef THING
static const RingField callstack_entry_fields[] = {{FIELD_ANY, 0, 0, sizeof(uint32_t)}, {0}};
#define THING Location
static const RingField location_fields[] = {
    ANY(address), STRING(image), ANY(first), MEMBER(NUMBER, count, UINT8_MAX), {0}};
#undef THING
#define THING StackFrame
static const RingField stack_frame_fields[] = {
    STRING(function), STRING(file), ANY(line), ANY(symbol), {0}};
#undef THING

const RingField *const ring_thing_fields[THING_KINDS] = {
    process_fields, thread_fields, site_fields, frame_set_fields, plot_fields, pool_fields,
    lock_fields, gpu_context_fields, gpu_track_fields, callstack_fields, callstack_entry_fields,
    location_fields, stack_frame_fields};

#define OF(type, column) {FIELD_##type, column}
#define UP_TO(most, column) {FIELD_NUMBER, column, most}
#define U8(column) UP_TO(UINT8_MAX, column)
#define U16(column) UP_TO(UINT16_MAX, column)
#define U32(column) UP_TO(UINT32_MAX, column)
#define DEPTH(column) UP_TO(1 << 24, column)

const RingTable ring_tables[RING_TABLE_KINDS] = {
    {TABLE_ZONES, THING_THREAD, {OF(TIME, ZONE_TS), OF(AMOUNT, ZONE_DUR), OF(AMOUNT, ZONE_SELF),
        OF(SITE, ZONE_SITE), DEPTH(ZONE_DEPTH), UP_TO(1, ZONE_REENTRANT), OF(EXTRA, ZONE_EXTRA)}},
    {TABLE_SAMPLES, THING_THREAD, {OF(TIME, SAMPLE_TS), OF(CALLSTACK, SAMPLE_CALLSTACK)}},
    {TABLE_SWITCH_SAMPLES, THING_THREAD, {OF(TIME, SAMPLE_TS), OF(CALLSTACK, SAMPLE_CALLSTACK)}},
    {TABLE_SWITCHES, THING_THREAD, {OF(TIME, SWITCH_WAKEUP), OF(MOMENT, SWITCH_START),
        OF(AMOUNT, SWITCH_DUR), U8(SWITCH_CPU), U8(SWITCH_WAKEUP_CPU),
        OF(SIGNED_BYTE, SWITCH_REASON), OF(SIGNED_BYTE, SWITCH_STATE),
        OF(THREAD_OR_NONE, SWITCH_FIBER_HOST)}},
    {TABLE_EXTRAS, THING_PROCESS, {OF(TIME, EXTRA_TS), OF(STRING, EXTRA_TEXT),
        OF(STRING, EXTRA_NAME), OF(CALLSTACK, EXTRA_CALLSTACK), U32(EXTRA_COLOR)}},
    {TABLE_MESSAGES, THING_PROCESS, {OF(TIME, MESSAGE_TS), OF(THREAD, MESSAGE_THREAD),
        OF(STRING, MESSAGE_TEXT), U32(MESSAGE_COLOR), OF(CALLSTACK, MESSAGE_CALLSTACK),
        UP_TO(SOURCE_PROFILER, MESSAGE_SOURCE), UP_TO(SEVERITY_FATAL, MESSAGE_SEVERITY)}},
    {TABLE_LINKS, THING_PROCESS, {OF(TIME, LINK_TS), OF(THREAD, LINK_THREAD), OF(TIME, LINK_TO_TS),
        OF(THREAD, LINK_TO_THREAD), UP_TO(1, LINK_TO_NEXT), OF(STRING, LINK_NAME),
        OF(STRING, LINK_CATEGORY)}},
    {TABLE_SECTIONS, THING_PROCESS, {OF(TIME, SECTION_TS), OF(AMOUNT, SECTION_DUR),
        U16(SECTION_CATEGORY), OF(STRING, SECTION_TEXT)}},
    {TABLE_SECTION_CATEGORIES, THING_PROCESS, {U16(CATEGORY_ID), OF(STRING, CATEGORY_NAME)}},
    {TABLE_APP_INFO, THING_PROCESS, {OF(STRING, APP_INFO_TEXT)}},
    {TABLE_IMAGES, THING_PROCESS, {OF(TIME, IMAGE_TS), U16(IMAGE_WIDTH), U16(IMAGE_HEIGHT),
        U8(IMAGE_FLIP), OF(BLOB, IMAGE_DATA)}},
    {TABLE_CPU_SLICES, THING_PROCESS, {OF(TIME, SLICE_TS), OF(AMOUNT, SLICE_DUR), U8(SLICE_CPU),
        OF(ANY, SLICE_TID)}},
    {TABLE_CPU_TOPOLOGY, THING_PROCESS, {U32(TOPOLOGY_PACKAGE), U32(TOPOLOGY_DIE),
        U32(TOPOLOGY_CORE), U32(TOPOLOGY_THREAD)}},
    {TABLE_SYSTEM_THREADS, THING_PROCESS, {OF(ANY, SYSTEM_TID), OF(ANY, SYSTEM_PID),
        OF(STRING, SYSTEM_PROGRAM), OF(STRING, SYSTEM_NAME), OF(AMOUNT, SYSTEM_RUNNING_NS),
        OF(AMOUNT, SYSTEM_REGIONS), OF(AMOUNT, SYSTEM_MIGRATIONS)}},
    {TABLE_HARDWARE_SAMPLES, THING_PROCESS, {OF(TIME, HARDWARE_TS), OF(ANY, HARDWARE_ADDRESS),
        UP_TO(5, HARDWARE_KIND)}},
    {TABLE_SYMBOLS, THING_PROCESS, {OF(ANY, SYMBOL_ADDRESS), OF(STRING, SYMBOL_NAME),
        OF(STRING, SYMBOL_FILE), U32(SYMBOL_LINE), OF(STRING, SYMBOL_IMAGE),
        OF(STRING, SYMBOL_CALL_FILE), U32(SYMBOL_CALL_LINE), UP_TO(1, SYMBOL_IS_INLINE),
        U32(SYMBOL_SIZE)}},
    {TABLE_SYMBOL_CODE, THING_PROCESS, {OF(ANY, SYMBOL_CODE_ADDRESS), OF(BLOB, SYMBOL_CODE_CODE)}},
    {TABLE_CODE_SYMBOLS, THING_PROCESS, {OF(ANY, CODE_SYMBOL_ADDRESS),
        OF(ANY, CODE_SYMBOL_SYMBOL)}},
    {TABLE_SOURCE_FILES, THING_PROCESS, {OF(STRING, SOURCE_FILE_NAME),
        OF(BLOB, SOURCE_FILE_CONTENT)}},
    {TABLE_FRAMES, THING_FRAME_SET, {OF(TIME, FRAME_TS), OF(AMOUNT, FRAME_DUR),
        OF(IMAGE, FRAME_IMAGE)}},
    {TABLE_PLOT_POINTS, THING_PLOT, {OF(TIME, POINT_TS), OF(DOUBLE, POINT_VALUE)}},
    {TABLE_ALLOCATIONS, THING_POOL, {OF(TIME, ALLOC_TS), OF(AMOUNT, ALLOC_LIFETIME),
        OF(ANY, ALLOC_ADDRESS), OF(SIZE, ALLOC_SIZE), OF(THREAD, ALLOC_THREAD),
        OF(CALLSTACK, ALLOC_CALLSTACK), OF(THREAD_OR_NONE, ALLOC_FREE_THREAD),
        OF(CALLSTACK, ALLOC_FREE_CALLSTACK)}},
    {TABLE_LOCK_EVENTS, THING_LOCK, {OF(TIME, LOCK_TS), OF(THREAD, LOCK_THREAD),
        UP_TO(LOCK_RELEASE_SHARED, LOCK_KIND), OF(SITE_OR_NONE, LOCK_MARK_SITE)}},
    {TABLE_GPU_ZONES, THING_GPU_TRACK, {OF(TIME, GPU_CPU_START), OF(MOMENT, GPU_CPU_END),
        OF(MOMENT, GPU_START), OF(MOMENT, GPU_END), OF(SITE_OR_NONE, GPU_SITE), DEPTH(GPU_DEPTH),
        OF(THREAD_OR_NONE, GPU_THREAD), OF(CALLSTACK, GPU_CALLSTACK), U32(GPU_QUERY)}},
    {TABLE_GPU_NOTES, THING_GPU_CONTEXT, {U32(GPU_NOTE_QUERY), OF(ANY, GPU_NOTE_ID),
        OF(ANY, GPU_NOTE_VALUE)}},
    {TABLE_GPU_NOTE_NAMES, THING_GPU_CONTEXT, {OF(ANY, GPU_NOTE_NAME_ID),
        OF(STRING, GPU_NOTE_NAME_TEXT)}},
};
/* clang-format on */

ThingArray ring_things(const Trace *trace, ThingKind kind)
{
    switch (kind) {
#define X(thing, Type, name) \
    case thing: \
        return (ThingArray){(const char *)trace->name.items, trace->name.count, sizeof(Type)};
        RING_THING_KINDS(X)
#undef X
    default:
        return (ThingArray){0};
    }
}

static TableId table_id(const Trace *trace, const RingTable *table, size_t owner)
{
    switch (table->owner) {
    case THING_PROCESS:
        return process_table_id(&trace->processes.items[owner], table->kind);
    case THING_THREAD:
        return thread_table_id(&trace->threads.items[owner], table->kind);
    case THING_FRAME_SET:
        return trace->frame_sets.items[owner].frames;
    case THING_PLOT:
        return trace->plots.items[owner].points;
    case THING_POOL:
        return trace->pools.items[owner].allocations;
    case THING_LOCK:
        return trace->locks.items[owner].events;
    case THING_GPU_TRACK:
        return trace->gpu_tracks.items[owner].zones;
    default:
        return table->kind == TABLE_GPU_NOTES ? trace->gpu_contexts.items[owner].notes
                                              : trace->gpu_contexts.items[owner].note_names;
    }
}

Table *ring_table_in(const Trace *trace, const RingTable *table, size_t owner)
{
    return owner < ring_things(trace, table->owner).count
               ? trace->tables.items[table_id(trace, table, owner)]
               : NULL;
}
