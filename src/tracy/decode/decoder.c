/* Holds the parts of the decoder, and hands each event to the part that it belongs to. */
#include "tracy/decode/decoder.h"

#include "store/cut.h"
#include "tracy/decode/forget.h"
#include "tracy/decode/gpu.h"
#include "tracy/decode/locks.h"
#include "tracy/decode/messages.h"
#include "tracy/decode/pools.h"
#include "tracy/decode/series.h"
#include "tracy/decode/sources.h"
#include "tracy/decode/zones.h"

#include <lz4.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

enum { RING_SIZE = LZ4_DECODER_RING_BUFFER_SIZE(FRAME_LIMIT) };

struct Decoder {
    /* A part uses only those above it. */
    Core core;
    Queries queries;
    Names names;
    Machine machine;
    Threads threads;
    Symbols symbols;
    Sources sources;
    Stacks stacks;
    Messages messages;
    Series series;
    Locks locks;
    Pools pools;
    Gpu gpu;
    Zones zones;

    Opcode opcodes[OPCODE_COUNT];
    const uint8_t *next; /* the event being decoded */
    uint64_t store_limit;
    LZ4_streamDecode_t history;
    char *ring;
    size_t ring_used;
};

static void connect_parts(Decoder *decoder)
{
    Core *core = &decoder->core;
    Queries *queries = &decoder->queries;
    Names *names = &decoder->names;
    Threads *threads = &decoder->threads;
    Stacks *stacks = &decoder->stacks;
    *queries = (Queries){core};
    *names = (Names){core, queries};
    decoder->machine = (Machine){core, queries};
    *threads = (Threads){core, queries, &decoder->machine};
    decoder->symbols = (Symbols){core, queries};
    decoder->sources = (Sources){core, .name_sent.budget = core->scratch};
    *stacks = (Stacks){core, threads, &decoder->symbols};
    decoder->messages = (Messages){core, names, threads, stacks};
    decoder->series = (Series){core, queries, names, .staged_image.budget = core->scratch};
    decoder->locks = (Locks){core, names, threads};
    decoder->pools = (Pools){core, names, threads, stacks};
    decoder->gpu = (Gpu){core, names, threads, stacks};
    decoder->zones = (Zones){core, names, threads, stacks};
    zones_prepare(&decoder->zones, decoder->opcodes);
}

static size_t read_data_size(Core *core, const Opcode *opcode, const uint8_t **at,
                             const uint8_t *end)
{
    size_t width = opcode->flags & HAS_DATA;
    uint32_t size = 0;
    if ((size_t)(end - *at) < width)
        decode_broken(core, "a frame ends in the middle of an event");
    memcpy(&size, *at, width);
    *at += width;
    bool is_long_text =
        width == HAS_DATA_16 && core->protocol >= SINCE_SHORT_TEXTS &&
        (opcode->family == EVENT_STAGED_TEXT || opcode->family == EVENT_STAGED_SECOND_TEXT);
    size += is_long_text ? SHORT_TEXT_LIMIT : 0;
    if ((size_t)(end - *at) < size)
        decode_broken(core, "%u bytes of data do not fit their frame", size);
    return size;
}

/* A family of events, and the part and function that handle it. */
#define EVENT_HANDLERS(X) \
    X(STAGED_TEXT, core, on_staged_text) \
    X(STAGED_SECOND_TEXT, core, on_staged_text) \
    X(APP_INFO, core, on_app_info) \
    X(CRASH, core, on_farewell) \
    X(TERMINATE, core, on_farewell) \
    X(HW_CYCLE, core, on_hardware_sample) \
    X(CPU_TOPOLOGY, core, on_cpu_topology) \
    X(STAGED_SITE, names, on_staged_site) \
    X(STRING, names, on_string) \
    X(SITE, names, on_site) \
    X(THREAD_WAKEUP, machine, on_thread_wakeup) \
    X(TID_TO_PID, machine, on_tid_to_pid) \
    X(EXTERNAL_NAME, machine, on_external_name) \
    X(EXTERNAL_THREAD_NAME, machine, on_external_name) \
    X(THREAD_NAME, threads, on_thread_name) \
    X(FIBER_NAME, threads, on_fiber_name) \
    X(THREAD_GROUP_HINT, threads, on_group_hint) \
    X(FIBER_ENTER, threads, on_fiber_enter) \
    X(FIBER_LEAVE, threads, on_fiber_leave) \
    X(LOCATION, symbols, on_location) \
    X(STACK_FRAME, symbols, on_stack_frame) \
    X(SYMBOL, symbols, on_symbol) \
    X(SYMBOL_CODE, symbols, on_symbol_code) \
    X(SOURCE_CODE, sources, on_source_code) \
    X(STAGED_STACK, stacks, on_staged_stack) \
    X(STAGED_SCRIPT_STACK, stacks, on_staged_script_stack) \
    X(STACK, stacks, on_stack) \
    X(STACK_SERIAL, stacks, on_stack) \
    X(SAMPLE, stacks, on_sample) \
    X(SWITCH_SAMPLE, stacks, on_sample) \
    X(MESSAGE, messages, on_message) \
    X(SECTION_ENTER, messages, on_section_enter) \
    X(SECTION_LEAVE, messages, on_section_leave) \
    X(SECTION_SETUP, messages, on_section_setup) \
    X(CRASH_REPORT, messages, on_crash_report) \
    X(FRAME_MARK, series, on_frame_mark) \
    X(FRAME_VSYNC, series, on_vsync) \
    X(STAGED_IMAGE, series, on_staged_image) \
    X(FRAME_IMAGE, series, on_frame_image) \
    X(PLOT_INT, series, on_plot_point) \
    X(PLOT_CONFIG, series, on_plot_config) \
    X(PLOT_NAME, series, on_series_name) \
    X(CPU_USAGE, series, on_cpu_usage) \
    X(POWER, series, on_power) \
    X(LOCK_ANNOUNCE, locks, on_lock_announce) \
    X(LOCK_TERMINATE, locks, on_lock_terminate) \
    X(LOCK_NAME, locks, on_lock_name) \
    X(LOCK_WAIT, locks, on_lock_taking) \
    X(LOCK_RELEASE, locks, on_lock_release) \
    X(LOCK_MARK, locks, on_lock_mark) \
    X(STAGED_POOL, pools, on_staged_pool) \
    X(ALLOC, pools, on_alloc) \
    X(FREE, pools, on_free) \
    X(DISCARD, pools, on_discard) \
    X(GPU_NEW_CONTEXT, gpu, on_gpu_context) \
    X(GPU_CONTEXT_NAME, gpu, on_gpu_context_name) \
    X(GPU_CALIBRATION, gpu, on_gpu_calibration) \
    X(GPU_TIME_SYNC, gpu, on_gpu_time_sync) \
    X(GPU_BEGIN, gpu, on_gpu_begin) \
    X(GPU_END, gpu, on_gpu_end) \
    X(GPU_TIME, gpu, on_gpu_time) \
    X(GPU_NOTE_NAME, gpu, on_gpu_note_name) \
    X(GPU_NOTE, gpu, on_gpu_note) \
    X(ZONE_TEXT, zones, on_zone_annotation) \
    X(ZONE_NAME, zones, on_zone_annotation) \
    X(ZONE_COLOR, zones, on_zone_annotation) \
    X(ZONE_VALUE, zones, on_zone_annotation) \
    X(ZONE_VALIDATION, zones, on_zone_id)

/* Zone begins and ends do not come here. Families with no handler are passed over. */
static void handle(Decoder *decoder, const Event *event)
{
    switch (event->opcode->family) {
#define X(family, part, handler) \
    case EVENT_##family: \
        handler(&decoder->part, event); \
        break;
        EVENT_HANDLERS(X) /* NOLINT(bugprone-branch-clone): some functions serve several families */
#undef X
    case EVENT_THREAD_CONTEXT:
        switch_zone_id(&decoder->zones, event);
        on_thread_context(&decoder->threads, event);
        break;
    case EVENT_CONTEXT_SWITCH:
        on_context_switch(&decoder->machine, event);
        claim_early_wait_stack(&decoder->core, event);
        break;
    default:
        break;
    }
}

/* Returns where the next one begins. */
static const uint8_t *decode_other(Decoder *decoder, const uint8_t *at, const uint8_t *end,
                                   bool storing)
{
    Core *core = &decoder->core;
    const Opcode *opcode = &decoder->opcodes[*at];
    if (opcode->type == EVENT_TYPE_COUNT)
        decode_broken(core, "there is no event of type %u", *at);
    Event event = {opcode, at + 1};
    at += 1 + opcode->size;
    if (opcode->flags & HAS_DATA) {
        event.size = read_data_size(core, opcode, &at, end);
        event.data = (const char *)at;
    }
    if (!storing && !(opcode->flags & (ALWAYS | ANSWERS)))
        return at + event.size;
    if (opcode->time_form != TIME_NONE) {
        /* Samples that the system gave no time have 0 ticks. */
        int64_t ticks = read_ticks(core, opcode, event.fields);
        event.ts = ticks ? time_at(core, ticks) : 0;
    }
    handle(decoder, &event);
    if (opcode->flags & ANSWERS)
        queries_note_answer(&decoder->queries);
    return at + event.size;
}

/* Decodes the events that begin before `stop`. */
static void decode_events(Decoder *decoder, const uint8_t *stop, const uint8_t *end, bool storing)
{
    for (const uint8_t *at = decoder->next; at < stop; decoder->next = at) {
        const Opcode *opcode = &decoder->opcodes[*at];
        if (end - at <= opcode->size)
            decode_broken(&decoder->core, "a frame ends in the middle of an event");
        bool is_zone = opcode->family == EVENT_ZONE_BEGIN || opcode->family == EVENT_ZONE_END;
        at = storing && is_zone ? decode_zones(&decoder->zones, opcode, at, stop)
                                : decode_other(decoder, at, end, storing);
    }
}

/* The answers still to come are few, and without them the stored events would have no names. */
static void stop_storing(Core *core, uint64_t decoded)
{
    if (core->status.stored == UINT64_MAX)
        core->status.stored = decoded;
    budget_allow_overdraft(core->scratch, true);
    budget_allow_overdraft(core->builder->budget, true);
    core->builder->failed = core->text.failed = core->second_text.failed = false;
}

int64_t decoder_take_hindmost(Decoder *decoder)
{
    int64_t hindmost = decoder->core.hindmost;
    decoder->core.hindmost = INT64_MAX;
    return hindmost;
}

/* How many queries the trace lacks something without. */
static size_t count_unanswered(const Decoder *decoder)
{
    return decoder->queries.in_flight + (decoder->symbols.frames_left > 0) +
           queries_unsent(&decoder->queries);
}

static void update_awaited(Decoder *decoder)
{
    bool has_optional =
        symbols_have_queries(&decoder->symbols) || sources_have_queries(&decoder->sources);
    decoder->core.status.awaited =
        count_unanswered(decoder) + (has_optional && !decoder->core.status.out_of_memory);
}

size_t decoder_take_queries(Decoder *decoder, Query *queries, size_t capacity)
{
    size_t count = queries_take(&decoder->queries, queries, capacity);
    if (decoder->core.status.out_of_memory)
        return count;
    size_t end = MIN(capacity, count + queries_spare_room(&decoder->queries, count));
    count += sources_take_queries(&decoder->sources, queries + count, end - count);
    if (!sources_have_queries(&decoder->sources))
        count += symbols_take_queries(&decoder->symbols, queries + count, end - count);
    return count;
}

void decoder_note_sent(Decoder *decoder, const Query *queries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!queries_note_sent(&decoder->queries, queries[i]) ||
            !symbols_note_sent(&decoder->symbols, queries[i]) ||
            !sources_note_sent(&decoder->sources, queries[i]))
            decoder->core.status.out_of_memory = true;
    update_awaited(decoder);
}

void decoder_fetch_source(Decoder *decoder)
{
    decoder->sources.is_wanted = true;
}

bool decoder_awaits_texts(const Decoder *decoder)
{
    const Queries *queries = &decoder->queries;
    return queue_length(&queries->for_names) || queue_length(&queries->sites_asked) ||
           decoder->names.waiting.count;
}

static void update_status(Decoder *decoder)
{
    Core *core = &decoder->core;
    note_end_of_turn(core, WIRE_THREAD);
    note_end_of_turn(core, WIRE_SERIAL);
    note_end_of_turn(core, WIRE_SYSTEM);
    update_awaited(decoder);
    decoded_process(core)->last_time = MAX(core->status.now, decoder->gpu.latest);
}

static void decode_all(Decoder *decoder, const uint8_t *start, size_t size)
{
    DecoderStatus *status = &decoder->core.status;
    if (status->stored == UINT64_MAX) {
        uint64_t room = decoder->store_limit - status->decoded;
        decode_events(decoder, start + (room < size ? room : size), start + size, true);
        if (room > size)
            return;
        stop_storing(&decoder->core, decoder->store_limit);
    }
    decode_events(decoder, start + size, start + size, false);
}

static int try_decoding(Decoder *decoder, const uint8_t *start, size_t size)
{
    switch (setjmp(decoder->core.exit)) {
    case 0:
        decode_all(decoder, start, size);
        return 0;
    case DECODE_REFUSED:
        return DECODE_REFUSED;
    default:
        return DECODE_BROKEN;
    }
}

bool decoder_feed_events(Decoder *decoder, const void *events, size_t size, Error *error)
{
    Core *core = &decoder->core;
    const uint8_t *start = events;
    core->error = error;
    decoder->next = start;
    int outcome = try_decoding(decoder, start, size);
    if (outcome == DECODE_REFUSED) {
        core->status.out_of_memory = true;
        stop_storing(core, core->status.decoded + (size_t)(decoder->next - start));
        outcome = try_decoding(decoder, start, size);
    }
    if (outcome == DECODE_REFUSED)
        budget_explain(core->builder->budget, error);
    core->status.decoded += size;
    core->status.turns += size < FRAME_LIMIT / 2; /* it had nothing more to send */
    update_status(decoder);
    return outcome == 0;
}

bool decoder_feed_frame(Decoder *decoder, const void *frame, size_t size, Error *error)
{
    if (RING_SIZE - decoder->ring_used < FRAME_LIMIT)
        decoder->ring_used = 0;
    char *events = decoder->ring + decoder->ring_used;
    int made =
        size <= PACKED_FRAME_LIMIT
            ? LZ4_decompress_safe_continue(&decoder->history, frame, events, (int)size, FRAME_LIMIT)
            : -1;
    if (made < 0)
        return fail(error, ERROR_DAMAGED,
                    "the stream breaks protocol %u: a frame does not decompress",
                    decoder->core.protocol);
    decoder->ring_used += (size_t)made;
    return decoder_feed_events(decoder, events, (size_t)made, error);
}

static StringId store_capture_name(Core *core, const Welcome *welcome)
{
    char date[32] = "", name[sizeof welcome->program + sizeof date + 4];
    time_t epoch = (time_t)welcome->epoch;
    struct tm parts;
    if (localtime_r(&epoch, &parts))
        strftime(date, sizeof date, "%F %T", &parts);
    return store_name(core, name,
                      (size_t)snprintf(name, sizeof name, "%s @ %s", welcome->program, date));
}

static ClockAnchor make_anchor(Core *core, const Greeting *greeting, int64_t connect_ts)
{
    const Welcome *welcome = &greeting->welcome;
    size_t boot_size = strnlen(greeting->boot_id, sizeof greeting->boot_id);
    ClockAnchor anchor = {true, welcome->init_begin,
                          boot_size ? store_name(core, greeting->boot_id, boot_size) : 0};
    if (welcome->flags & WELCOME_ON_DEMAND && greeting->wall_ns > connect_ts) {
        /* It read its timer during the handshake. */
        anchor.wall_ns = greeting->wall_ns - connect_ts;
        anchor.wall_error_ns = (int64_t)((uint64_t)greeting->round_trip_ns % TIME_LIMIT / 2);
    } else {
        anchor_to_start_time(&anchor, welcome->epoch);
    }
    return anchor;
}

static void describe_process(Decoder *decoder, const Greeting *greeting)
{
    Core *core = &decoder->core;
    const Welcome *welcome = &greeting->welcome;
    bool on_demand = welcome->flags & WELCOME_ON_DEMAND;
    int64_t connect_ts = on_demand ? time_at(core, welcome->connect_ticks) : 0;
    Process process = {
        .pid = welcome->pid,
        .program = store_name(core, welcome->program, strlen(welcome->program)),
        .capture_name = store_capture_name(core, welcome),
        .host_info = store_name(core, welcome->host_info, strlen(welcome->host_info)),
        .tracy_version = protocol_find(greeting->protocol)->release,
        .protocol = greeting->protocol,
        .on_demand = on_demand,
        .first_time = connect_ts > 0 ? connect_ts : 0,
        .anchor = make_anchor(core, greeting, connect_ts),
        .timer_mul = welcome->timer_mul,
        .resolution = ticks_to_ns(core, welcome->resolution),
        .delay = ticks_to_ns(core, welcome->delay),
        .sampling_period = welcome->sampling_period,
        .capture_time = welcome->epoch,
        .executable_time = welcome->executable_time,
        .frame_offset = on_demand ? welcome->frames_passed : 0,
        .cpu_architecture = welcome->cpu_architecture,
        .cpu_id = welcome->cpu_id,
    };
    memcpy(process.cpu_manufacturer, welcome->cpu_manufacturer, sizeof welcome->cpu_manufacturer);
    require_index(core, builder_add_process(core->builder, process));
    require_index(core, builder_add_pool(core->builder, (Pool){.is_default = true}));

    /* Tracy's frames begin with the program's start, the client's, and an on-demand connection. */
    const int64_t marks[] = {0, time_at(core, welcome->init_end), connect_ts};
    start_main_frames(&decoder->series, marks, COUNT_OF(marks) - !on_demand);
    update_status(decoder);
}

static bool greet(Decoder *decoder, const Greeting *greeting, Error *error)
{
    decoder->core.error = error;
    switch (setjmp(decoder->core.exit)) {
    case 0:
        require(&decoder->core, decoder->core.builder && decoder->ring);
        describe_process(decoder, greeting);
        return true;
    case DECODE_REFUSED:
        return fail_memory(error, decoder->core.builder ? decoder->core.builder->budget
                                                        : decoder->core.scratch);
    default:
        return false;
    }
}

Decoder *decoder_new(const Greeting *given, Budget *parent, Error *error)
{
    Greeting greeting = *given;
    if (!protocol_find(greeting.protocol) || !welcome_check(&greeting.welcome)) {
        error_set(error, ERROR_DAMAGED,
                  "the program's greeting names no usable protocol and clock");
        return NULL;
    }
    Budget *scratch = budget_new(parent, 0);
    if (scratch)
        budget_allow_overdraft(scratch, true); /* so that a tiny limit ends with an empty trace */
    Decoder *decoder = scratch ? mem_zeroed(scratch, 1, sizeof *decoder) : NULL;
    if (!decoder) {
        budget_release(scratch);
        budget_explain(parent, error);
        return NULL;
    }
    Builder *builder = builder_new(parent);
    decoder->core = (Core){
        .protocol = greeting.protocol,
        .welcome_flags = greeting.welcome.flags,
        .builder = builder,
        .stack_writer = {builder, scratch},
        .scratch = scratch,
        .status.stored = UINT64_MAX,
        .first_ticks = greeting.welcome.init_begin,
        .timer_mul = greeting.welcome.timer_mul,
        .hindmost = INT64_MAX,
        .text.budget = scratch,
        .second_text.budget = scratch,
    };
    decoder->ring = mem_alloc(scratch, RING_SIZE);
    decoder->store_limit = UINT64_MAX;
    protocol_opcodes(greeting.protocol, decoder->opcodes);
    connect_parts(decoder);
    budget_allow_overdraft(scratch, false);
    if (greet(decoder, &greeting, error))
        return decoder;
    decoder_free(decoder);
    return NULL;
}

void decoder_free(Decoder *decoder)
{
    if (!decoder)
        return;
    forget_system_switches(&decoder->machine);
    builder_free(decoder->core.builder);
    budget_release(decoder->core.scratch);
}

Builder *decoder_builder(Decoder *decoder)
{
    return decoder->core.builder;
}

const DecoderStatus *decoder_status(const Decoder *decoder)
{
    return &decoder->core.status;
}

bool decoder_has_open_zones(const Decoder *decoder)
{
    return zones_are_open(&decoder->zones);
}

void decoder_stop_storing(Decoder *decoder, uint64_t decoded)
{
    Core *core = &decoder->core;
    decoder->store_limit = decoded;
    if (decoded <= core->status.decoded)
        stop_storing(core, core->status.decoded);
}

void decoder_set_start(Decoder *decoder, int64_t wall_ns, int64_t error_ns)
{
    ClockAnchor *anchor = &decoded_process(&decoder->core)->anchor;
    if (wall_ns > 0 && error_ns >= 0 && error_ns < TIME_LIMIT) {
        anchor->wall_ns = wall_ns;
        anchor->wall_error_ns = error_ns;
    }
}

void decoder_drop_before(Decoder *decoder, int64_t ts)
{
    builder_drop_before(decoder->core.builder, ts);
    drop_system_switches(&decoder->machine, ts);
    forget_unused_things(&decoder->locks, &decoder->stacks, ts);
}

static bool settle_names(Decoder *decoder)
{
    if (setjmp(decoder->core.exit) != 0)
        return false;
    release_held_events(&decoder->series, true);
    name_threads_by_system(&decoder->machine);
    return true;
}

Trace *decoder_finish(Decoder *decoder, TimeRange kept, EndReason reason, Error *error)
{
    Core *core = &decoder->core;
    Budget *budget = core->builder->budget;
    stop_storing(core, core->status.decoded);
    Process *process = decoded_process(core);
    process->end_reason = reason;
    process->oddities[ODDITY_UNANSWERED_QUERY] = count_unanswered(decoder);
    Trace *trace = settle_names(decoder) ? builder_finish(core->builder) : NULL;
    budget_allow_overdraft(budget, true);
    bool done = trace && trace_cut(trace, kept);
    budget_allow_overdraft(budget, false);
    if (done)
        return trace;
    trace_release(trace);
    budget_explain(budget, error);
    return NULL;
}
