/* What the parts of the decoder share. Private to it, and used by one thread.
 *
 * A function that meets bad input or a refused allocation does not return: it jumps to `exit`. So
 * each part orders its steps to leave the state whole, and holds memory only in `scratch`. Maps
 * hold 1 + an index, so that 0 means not yet. */
#ifndef TRACY_DECODE_DECODE_H
#define TRACY_DECODE_DECODE_H

#include "store/stack_writer.h"
#include "store/zone_writer.h"
#include "tracy/decode/decoder.h"

#include <lz4.h>
#include <setjmp.h>

/* A queue that is emptied from the front. */
#define QUEUE(Type) \
    struct { \
        Type *items; /* NOLINT(bugprone-macro-parentheses): a declaration */ \
        size_t count, capacity, head; \
    }
#define queue_length(queue) ((queue)->count - (queue)->head)
/* Moves the items down once most of the room is behind them. */
#define queue_pop(queue) \
    do { \
        if (++(queue)->head * 2 >= (queue)->count) { \
            (queue)->count -= (queue)->head; \
            memmove((queue)->items, (queue)->items + (queue)->head, \
                    (queue)->count * vec_item_size(queue)); \
            (queue)->head = 0; \
        } \
    } while (0)

typedef struct {
    const Opcode *opcode;
    const uint8_t *fields;
    const char *data; /* what follows the fields, if anything */
    size_t size;
    int64_t ts;
} Event;

/* Where a text goes that the program has yet to send. */
typedef enum {
    FOR_SITE_NAME,
    FOR_SITE_FUNCTION,
    FOR_SITE_FILE,
    FOR_MESSAGE,
    FOR_POOL,
    FOR_PLOT,
    FOR_CRASH
} Purpose;

typedef struct {
    Purpose purpose;
    uint64_t index; /* of the site, row, pool or plot */
    size_t next;    /* 1 + the next that waits for the same text */
} Waiter;

typedef struct {
    uint32_t fiber; /* 1 + the index of the fiber that it runs */
    uint32_t stack; /* for its next event that has one */
    uint64_t fiber_turn;
} ThreadState;

/* An event of a plot or frame set whose name has not come. */
typedef struct {
    EventType type;
    uint64_t address;
    int64_t ts;
    uint8_t value[8]; /* a double, or a plot's settings */
} HeldEvent;

typedef struct {
    uint32_t frame;
    uint16_t width, height;
    uint8_t flip;
    uint8_t pixels[];
} HeldImage;

typedef struct {
    int64_t ticks, ts; /* one moment on both clocks */
    double rate;       /* corrects the context's period; 0 while the moment is not known */
    int64_t last_ticks;
    uint64_t wraps;
    uint32_t last_sender; /* of a begin */
} GpuClock;

typedef struct {
    Table *switches; /* NULL once it is known to be another process's */
    bool is_ours, has_run;
    StringId program, name;
    enum { THREAD_ASLEEP, THREAD_WOKEN, THREAD_RUNNING } state;
    int64_t started, running_ns, regions, migrations;
    int64_t early_wakeup; /* one that came while it still ran; or ABSENT */
    uint8_t cpu, early_wakeup_cpu;
} SystemThread;

typedef enum { SYMBOL_ASKED, SYMBOL_CODE_ASKED, SYMBOL_DONE } SymbolState;

typedef struct {
    StringId name, image, call_file;
    uint32_t call_line, size;
    bool is_inline;
    SymbolState state;
} SymbolQuestion;

typedef VEC(uint64_t) RowStack;

enum { SITE_CACHE_SIZE = 1024, GPU_CONTEXT_IDS = 256, CPU_IDS = 256 };

typedef struct {
    uint64_t address;
    uint32_t site;
} CachedSite;

static inline size_t site_cache_place(uint64_t address)
{
    return (address >> 5 ^ address >> 15) % SITE_CACHE_SIZE;
}

struct Decoder {
    /* The hot path's. */
    ZoneWriter *zones; /* where zones go now; NULL until it has been looked up */
    int64_t clocks[WIRE_CLOCK_COUNT];
    int64_t first_ticks;
    double timer_mul;
    DecoderStatus status;
    Opcode opcodes[OPCODE_COUNT];
    struct {
        uint8_t begin, end, validation; /* their numbers */
        int64_t tick_limit;
    } plain;
    CachedSite site_cache[SITE_CACHE_SIZE];

    uint32_t protocol;
    bool sends_code, mixes_wait_stacks;
    Builder *builder;
    Budget *scratch;
    jmp_buf exit;
    Error *error;
    const uint8_t *next; /* the event being decoded */
    uint64_t store_limit;
    int64_t noted_clocks[WIRE_CLOCK_COUNT], hindmost;
    LZ4_streamDecode_t history;
    char *ring;
    size_t ring_used;

    /* Sent ahead of the event that uses them. */
    Buffer text, second_text, image;
    int64_t staged_site;
    uint64_t staged_pool;
    uint32_t staged_stack, serial_stack;

    /* decode_names.c */
    QUEUE(Query) name_queries, code_queries;
    QUEUE(uint64_t) sites_asked;
    size_t in_flight;
    Map texts, waiting; /* by address: a StringId; a Waiter */
    VEC(Waiter) waiters;
    Map static_sites, dynamic_sites;
    uint32_t tid;
    VEC(ThreadState) threads;
    Map fibers;

    /* decode_stacks.c */
    StackWriter stack_writer;
    Map stacks, symbols;
    VEC(StackFrame) frames;
    VEC(SymbolQuestion) symbol_questions;
    uint64_t frames_address;
    StringId frames_image;
    size_t frames_left;

    /* decode_zones.c */
    Map open_sections, early_section_ends, categories;

    /* decode_series.c */
    Map plot_names, frame_names; /* by address: a StringId, or 0 while it is awaited */
    Map plots, frame_sets;       /* by name */
    Map vsync_sets, power_plots;
    VEC(bool) open_frames;      /* for each frame set */
    VEC(int64_t) last_readings; /* for each plot, of power */
    uint64_t cpu_usage_plot;
    QUEUE(HeldEvent) held;
    QUEUE(HeldImage *) held_images;

    /* decode_resources.c */
    Map locks, pools;
    VEC(uint32_t) lock_holders; /* 1 + a thread */
    VEC(Map) unfreed;           /* for each pool, rows by address */

    /* decode_gpu.c */
    uint32_t gpu_contexts[GPU_CONTEXT_IDS];
    VEC(GpuClock) gpu_clocks;
    Map gpu_tracks, gpu_queries, gpu_notes;
    VEC(RowStack) gpu_open; /* for each track */
    int64_t gpu_latest;

    /* decode_system.c */
    Map system_threads;
    VEC(SystemThread) system;
    uint64_t open_slices[CPU_IDS];
};

_Noreturn void decode_broken(Decoder *decoder, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void decode_refused(Decoder *decoder);

/* Before a clock is reset, and after each frame. */
void note_end_of_turn(Decoder *decoder, WireClock clock);

static inline void note_reached(Decoder *decoder, int64_t ts)
{
    if (ts < decoder->hindmost)
        decoder->hindmost = ts;
}

static inline void require(Decoder *decoder, bool succeeded)
{
    if (!succeeded)
        decode_refused(decoder);
}

static inline uint64_t require_index(Decoder *decoder, int64_t index)
{
    require(decoder, index >= 0);
    return (uint64_t)index;
}

#define STORE_ROW(decoder, table, ...) \
    require_index(decoder, builder_add_row((decoder)->builder, table, __VA_ARGS__))

static inline void store_value(Decoder *decoder, Table *table, uint64_t row, int column,
                               int64_t value)
{
    require(decoder, builder_set(decoder->builder, table, row, column, value));
}

/* The pointer lasts until that map next grows. */
static inline uint64_t *slot_in(Decoder *decoder, Map *map, uint64_t key)
{
    uint64_t *slot = map_slot(decoder->scratch, map, key);
    require(decoder, slot != NULL);
    return slot;
}

static inline uint64_t value_in(const Map *map, uint64_t key)
{
    const uint64_t *value = map_find(map, key);
    return value ? *value : 0;
}

/* Makes one of the decoder's arrays long enough to have that index. */
#define COVER(decoder, vec, index) \
    require(decoder, (index) < (vec)->count || \
                         vec_extend((decoder)->scratch, vec, (index) + 1 - (vec)->count))

static inline Trace *decoded_trace(Decoder *decoder)
{
    return decoder->builder->trace;
}

static inline Process *decoded_process(Decoder *decoder)
{
    return &decoder->builder->trace->processes.items[0];
}

static inline Table *decoded_table(Decoder *decoder, TableKind kind)
{
    return builder_process_table(decoder->builder, 0, kind);
}

static inline void count_oddity(Decoder *decoder, Oddity oddity)
{
    builder_count_oddity(decoder->builder, 0, oddity);
}

/* From `start` to `end`, or 0 if that is backwards. */
static inline int64_t time_between(Decoder *decoder, int64_t start, int64_t end)
{
    if (end < start)
        count_oddity(decoder, ODDITY_NEGATIVE_DURATION);
    return end < start ? 0 : end - start;
}

/* Sets the duration of a row that began at its column 0, unless it has been dropped. */
static inline void end_row(Decoder *decoder, Table *table, uint64_t row, int column, int64_t ts)
{
    if (table_is_packed_before(table, row, ts))
        require(decoder, table_patch_end(decoder->builder->budget, table, row, column, ts));
    else if (row >= table->first)
        store_value(decoder, table, row, column,
                    time_between(decoder, table_peek(table, row, 0), ts));
}

/* Three bytes, blue first. */
static inline uint32_t wire_color(const uint8_t *at)
{
    return (uint32_t)at[0] << 16 | (uint32_t)at[1] << 8 | at[2];
}

/* decode_names.c. `decoded_thread` and `static_site` add the thing and ask for its name if it is
 * new. `running_thread` is the current thread, or the fiber that it runs. */
void decoder_ask(Decoder *decoder, QueryKind kind, uint64_t key, uint32_t extra);
void want_text(Decoder *decoder, uint64_t address, Purpose purpose, uint64_t index);
StringId store_name(Decoder *decoder, const char *text, size_t size);
StringId unknown_name(Decoder *decoder);
StringId staged_name(Decoder *decoder);
uint32_t decoded_thread(Decoder *decoder, uint64_t tid);
uint32_t decoded_fiber(Decoder *decoder, uint64_t address);
uint32_t running_thread(Decoder *decoder);
uint32_t static_site(Decoder *decoder, uint64_t address);
uint32_t take_dynamic_site(Decoder *decoder);
ZoneWriter *find_zone_writer(Decoder *decoder);
/* decode_plain.c. `decode_plain_zones` goes on from a begin or end that was just decoded, and
 * returns the first event that it leaves to the caller. */
void prepare_plain_zones(Decoder *decoder);
const uint8_t *decode_plain_zones(Decoder *decoder, const uint8_t *at, const uint8_t *stop);
/* decode_stacks.c: the call stack of an event, or 0 if its type has none. */
uint32_t take_stack(Decoder *decoder, const Event *event);
void claim_early_wait_stack(Decoder *decoder, uint64_t tid, int64_t ts);
/* decode_series.c */
void start_main_frames(Decoder *decoder);
void mark_frame(Decoder *decoder, size_t set, EventType type, int64_t ts);
void release_held_events(Decoder *decoder, bool even_unnamed);
/* decode_system.c */
void adopt_system_thread(Decoder *decoder, uint32_t index);
void drop_system_switches(Decoder *decoder, int64_t ts);
void forget_system_switches(Decoder *decoder);
void name_threads_by_system(Decoder *decoder);

static inline ZoneWriter *current_zone_writer(Decoder *decoder)
{
    return decoder->zones ? decoder->zones : find_zone_writer(decoder);
}

/* The handler of each family of events, but for zone begins and ends. Others are passed over. */
#define EVENT_HANDLERS(X) \
    /* decode_names.c */ \
    X(STAGED_TEXT, on_staged_text) \
    X(STAGED_SECOND_TEXT, on_staged_text) \
    X(STAGED_SITE, on_staged_site) \
    X(STRING, on_string) \
    X(SITE, on_site) \
    X(THREAD_NAME, on_thread_name) \
    X(FIBER_NAME, on_fiber_name) \
    X(THREAD_GROUP_HINT, on_group_hint) \
    /* decode_stacks.c */ \
    X(STAGED_STACK, on_staged_stack) \
    X(STAGED_SCRIPT_STACK, on_staged_script_stack) \
    X(STACK, on_stack) \
    X(STACK_SERIAL, on_stack) \
    X(SAMPLE, on_sample) \
    X(SWITCH_SAMPLE, on_sample) \
    X(LOCATION, on_location) \
    X(STACK_FRAME, on_stack_frame) \
    X(SYMBOL, on_symbol) \
    X(SYMBOL_CODE, on_symbol_code) \
    /* decode_zones.c */ \
    X(THREAD_CONTEXT, on_thread_context) \
    X(ZONE_TEXT, on_zone_annotation) \
    X(ZONE_NAME, on_zone_annotation) \
    X(ZONE_COLOR, on_zone_annotation) \
    X(ZONE_VALUE, on_zone_annotation) \
    X(FIBER_ENTER, on_fiber_enter) \
    X(FIBER_LEAVE, on_fiber_leave) \
    X(MESSAGE, on_message) \
    X(APP_INFO, on_app_info) \
    X(SECTION_ENTER, on_section_enter) \
    X(SECTION_LEAVE, on_section_leave) \
    X(SECTION_SETUP, on_section_setup) \
    X(CRASH_REPORT, on_crash_report) \
    X(CRASH, on_farewell) \
    X(TERMINATE, on_farewell) \
    /* decode_series.c */ \
    X(FRAME_MARK, on_frame_mark) \
    X(FRAME_VSYNC, on_vsync) \
    X(STAGED_IMAGE, on_staged_image) \
    X(FRAME_IMAGE, on_frame_image) \
    X(PLOT_INT, on_plot_point) \
    X(PLOT_CONFIG, on_plot_config) \
    X(PLOT_NAME, on_series_name) \
    X(CPU_USAGE, on_cpu_usage) \
    X(POWER, on_power) \
    /* decode_resources.c */ \
    X(LOCK_ANNOUNCE, on_lock_announce) \
    X(LOCK_TERMINATE, on_lock_terminate) \
    X(LOCK_NAME, on_lock_name) \
    X(LOCK_WAIT, on_lock_taking) \
    X(LOCK_RELEASE, on_lock_release) \
    X(LOCK_MARK, on_lock_mark) \
    X(STAGED_POOL, on_staged_pool) \
    X(ALLOC, on_alloc) \
    X(FREE, on_free) \
    X(DISCARD, on_discard) \
    /* decode_gpu.c */ \
    X(GPU_NEW_CONTEXT, on_gpu_context) \
    X(GPU_CONTEXT_NAME, on_gpu_context_name) \
    X(GPU_CALIBRATION, on_gpu_calibration) \
    X(GPU_TIME_SYNC, on_gpu_time_sync) \
    X(GPU_BEGIN, on_gpu_begin) \
    X(GPU_END, on_gpu_end) \
    X(GPU_TIME, on_gpu_time) \
    X(GPU_NOTE_NAME, on_gpu_note_name) \
    X(GPU_NOTE, on_gpu_note) \
    /* decode_system.c */ \
    X(CONTEXT_SWITCH, on_context_switch) \
    X(THREAD_WAKEUP, on_thread_wakeup) \
    X(TID_TO_PID, on_tid_to_pid) \
    X(EXTERNAL_NAME, on_external_name) \
    X(EXTERNAL_THREAD_NAME, on_external_name) \
    X(HW_CYCLE, on_hardware_sample) \
    X(CPU_TOPOLOGY, on_cpu_topology)

typedef void EventHandler(Decoder *decoder, const Event *event);

/* NOLINTNEXTLINE(readability-redundant-declaration): some handlers serve several families */
#define X(family, handler) EventHandler handler;
EVENT_HANDLERS(X)
#undef X

#endif
