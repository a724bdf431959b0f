/* The decoder's life, and its loop over events. */
#include "tracy/decode/decode.h"

#include "base/clock.h"
#include "store/cut.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

enum { RING_SIZE = LZ4_DECODER_RING_BUFFER_SIZE(FRAME_LIMIT), BROKEN = 1, REFUSED };

void decode_broken(Decoder *decoder, const char *format, ...)
{
    char cause[256];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    error_set(decoder->error, ERROR_DAMAGED, "the stream breaks protocol %u: %s", decoder->protocol,
              cause);
    longjmp(decoder->exit, BROKEN);
}

void decode_refused(Decoder *decoder)
{
    longjmp(decoder->exit, REFUSED);
}

static inline int64_t ticks_to_ns(Decoder *decoder, int64_t ticks)
{
    double ns = (double)ticks * decoder->timer_mul;
    if (!(fabs(ns) < (double)TIME_LIMIT))
        decode_broken(decoder, "a time lies over nine years from the program's start");
    return (int64_t)ns;
}

static inline int64_t time_at(Decoder *decoder, int64_t ticks)
{
    int64_t ts = ticks_to_ns(decoder, ticks - decoder->first_ticks);
    if (ts > decoder->status.now)
        decoder->status.now = ts;
    return ts;
}

/* What the field of a time adds to its clock. */
static inline int64_t tick_distance(TimeForm form, const uint8_t *at)
{
    if (form == TIME_16)
        return wire_u16(at);
    if (form == TIME_32)
        return wire_u32(at) + TIME_32_BIAS;
    int64_t value = wire_i64(at);
    return form == TIME_64 && value >= 0 ? value + TIME_64_BIAS : value;
}

static inline int64_t read_ticks(Decoder *decoder, const Opcode *opcode, const uint8_t *fields)
{
    const uint8_t *at = fields + opcode->time_at;
    if (opcode->time_form == TIME_TICKS)
        return wire_i64(at);
    return decoder->clocks[opcode->clock] += tick_distance(opcode->time_form, at);
}

static inline uint32_t cached_site(Decoder *decoder, uint64_t address)
{
    size_t place = site_cache_place(address);
    if (decoder->site_cache[place].address != address || !address) {
        decoder->site_cache[place].site = static_site(decoder, address);
        decoder->site_cache[place].address = address;
    }
    return decoder->site_cache[place].site;
}

static inline void begin_zone(Decoder *decoder, const Opcode *opcode, const uint8_t *fields)
{
    int64_t ts = time_at(decoder, read_ticks(decoder, opcode, fields));
    ZoneWriter *zones = current_zone_writer(decoder);
    uint32_t site = opcode->flags & HAS_DYNAMIC_SITE
                        ? take_dynamic_site(decoder)
                        : cached_site(decoder, wire_u64(fields + opcode->size - sizeof(uint64_t)));
    require(decoder, zone_writer_begin(zones, ts, site, 0));
    decoder->status.zones++;
    if (opcode->flags & HAS_STACK)
        require(decoder,
                zone_writer_set(zones, EXTRA_CALLSTACK, take_stack(decoder, &(Event){opcode})));
}

static size_t read_data_size(Decoder *decoder, const Opcode *opcode, const uint8_t **at,
                             const uint8_t *end)
{
    size_t width = opcode->flags & HAS_DATA;
    uint32_t size = 0;
    if ((size_t)(end - *at) < width)
        decode_broken(decoder, "a frame ends in the middle of an event");
    memcpy(&size, *at, width);
    *at += width;
    bool is_long_text =
        width == HAS_DATA_16 && decoder->protocol >= SINCE_SHORT_FORMS &&
        (opcode->family == EVENT_STAGED_TEXT || opcode->family == EVENT_STAGED_SECOND_TEXT);
    size += is_long_text ? SHORT_TEXT_LIMIT : 0;
    if ((size_t)(end - *at) < size)
        decode_broken(decoder, "%u bytes of data do not fit their frame", size);
    return size;
}

static EventHandler *const handlers[EVENT_TYPE_COUNT] = {
#define X(family, handler) [EVENT_##family] = (handler),
    EVENT_HANDLERS(X)
#undef X
};

/* Returns where the next one begins. */
static const uint8_t *decode_other(Decoder *decoder, const uint8_t *at, const uint8_t *end,
                                   bool storing)
{
    const Opcode *opcode = &decoder->opcodes[*at];
    if (opcode->type == EVENT_TYPE_COUNT)
        decode_broken(decoder, "there is no event of type %u", *at);
    Event event = {opcode, at + 1};
    at += 1 + opcode->size;
    if (opcode->flags & HAS_DATA) {
        event.size = read_data_size(decoder, opcode, &at, end);
        event.data = (const char *)at;
    }
    if (!storing && !(opcode->flags & (ALWAYS | ANSWERS)))
        return at + event.size;
    if (opcode->time_form != TIME_NONE) {
        /* Samples that the system gave no time have 0 ticks. */
        int64_t ticks = read_ticks(decoder, opcode, event.fields);
        event.ts = ticks ? time_at(decoder, ticks) : 0;
    }
    if (handlers[opcode->family])
        handlers[opcode->family](decoder, &event);
    if (opcode->flags & ANSWERS && decoder->in_flight > 0) {
        decoder->in_flight--;
        decoder->status.answered++;
    }
    return at + event.size;
}

/* Decodes the events that begin before `stop`. */
static void decode_events(Decoder *decoder, const uint8_t *stop, const uint8_t *end, bool storing)
{
    for (const uint8_t *at = decoder->next; at < stop; decoder->next = at) {
        const Opcode *opcode = &decoder->opcodes[*at];
        if (end - at <= opcode->size)
            decode_broken(decoder, "a frame ends in the middle of an event");
        if (storing && opcode->family == EVENT_ZONE_BEGIN) {
            begin_zone(decoder, opcode, at + 1);
            at = decode_plain_zones(decoder, at + 1 + opcode->size, stop);
        } else if (storing && opcode->family == EVENT_ZONE_END) {
            int64_t ts = time_at(decoder, read_ticks(decoder, opcode, at + 1));
            require(decoder, zone_writer_end(current_zone_writer(decoder), ts));
            at = decode_plain_zones(decoder, at + 1 + opcode->size, stop);
        } else {
            at = decode_other(decoder, at, end, storing);
        }
    }
}

/* The answers still to come are few, and without them the stored events would have no names. */
static void stop_storing(Decoder *decoder, uint64_t decoded)
{
    if (decoder->status.stored == UINT64_MAX)
        decoder->status.stored = decoded;
    budget_allow_overdraft(decoder->scratch, true);
    budget_allow_overdraft(decoder->builder->budget, true);
    decoder->builder->failed = decoder->text.failed = decoder->second_text.failed = false;
}

void note_end_of_turn(Decoder *decoder, WireClock clock)
{
    int64_t ticks = decoder->clocks[clock];
    double ns = (double)(ticks - decoder->first_ticks) * decoder->timer_mul;
    if (ticks && ticks != decoder->noted_clocks[clock] && fabs(ns) < (double)TIME_LIMIT)
        note_reached(decoder, (int64_t)ns);
    decoder->status.turns += clock == WIRE_THREAD && ticks != decoder->noted_clocks[clock];
    decoder->noted_clocks[clock] = ticks;
}

int64_t decoder_take_hindmost(Decoder *decoder)
{
    int64_t hindmost = decoder->hindmost;
    decoder->hindmost = INT64_MAX;
    return hindmost;
}

static void update_status(Decoder *decoder)
{
    DecoderStatus *status = &decoder->status;
    note_end_of_turn(decoder, WIRE_THREAD);
    note_end_of_turn(decoder, WIRE_SERIAL);
    note_end_of_turn(decoder, WIRE_SYSTEM);
    status->awaited = decoder->in_flight + (decoder->frames_left > 0) +
                      queue_length(&decoder->name_queries) + queue_length(&decoder->code_queries);
    decoded_process(decoder)->last_time =
        status->now > decoder->gpu_latest ? status->now : decoder->gpu_latest;
}

static void decode_all(Decoder *decoder, const uint8_t *start, size_t size)
{
    DecoderStatus *status = &decoder->status;
    if (status->stored == UINT64_MAX) {
        uint64_t room = decoder->store_limit - status->decoded;
        decode_events(decoder, start + (room < size ? room : size), start + size, true);
        if (room > size)
            return;
        stop_storing(decoder, decoder->store_limit);
    }
    decode_events(decoder, start + size, start + size, false);
}

static int try_decoding(Decoder *decoder, const uint8_t *start, size_t size)
{
    switch (setjmp(decoder->exit)) {
    case 0:
        decode_all(decoder, start, size);
        return 0;
    case REFUSED:
        return REFUSED;
    default:
        return BROKEN;
    }
}

bool decoder_feed_events(Decoder *decoder, const void *events, size_t size, Error *error)
{
    const uint8_t *start = events;
    decoder->error = error;
    decoder->next = start;
    int outcome = try_decoding(decoder, start, size);
    if (outcome == REFUSED) {
        decoder->status.out_of_memory = true;
        stop_storing(decoder, decoder->status.decoded + (size_t)(decoder->next - start));
        outcome = try_decoding(decoder, start, size);
    }
    if (outcome == REFUSED)
        budget_explain(decoder->builder->budget, error);
    decoder->status.decoded += size;
    decoder->status.turns += size < FRAME_LIMIT / 2; /* it had nothing more to send */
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
                    decoder->protocol);
    decoder->ring_used += (size_t)made;
    return decoder_feed_events(decoder, events, (size_t)made, error);
}

static StringId store_capture_name(Decoder *decoder, const Welcome *welcome)
{
    char date[32] = "", name[sizeof welcome->program + sizeof date + 4];
    time_t epoch = (time_t)welcome->epoch;
    struct tm parts;
    if (localtime_r(&epoch, &parts))
        strftime(date, sizeof date, "%F %T", &parts);
    return store_name(decoder, name,
                      (size_t)snprintf(name, sizeof name, "%s @ %s", welcome->program, date));
}

static ClockAnchor make_anchor(Decoder *decoder, const Greeting *greeting, int64_t connect_ts)
{
    const Welcome *welcome = &greeting->welcome;
    size_t boot_size = strnlen(greeting->boot_id, sizeof greeting->boot_id);
    ClockAnchor anchor = {true, welcome->init_begin,
                          boot_size ? store_name(decoder, greeting->boot_id, boot_size) : 0};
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
    const Welcome *welcome = &greeting->welcome;
    bool on_demand = welcome->flags & WELCOME_ON_DEMAND;
    int64_t connect_ts = on_demand ? time_at(decoder, welcome->connect_ticks) : 0;
    Process process = {
        .pid = welcome->pid,
        .program = store_name(decoder, welcome->program, strlen(welcome->program)),
        .capture_name = store_capture_name(decoder, welcome),
        .host_info = store_name(decoder, welcome->host_info, strlen(welcome->host_info)),
        .tracy_version = protocol_find(greeting->protocol)->release,
        .protocol = greeting->protocol,
        .on_demand = on_demand,
        .first_time = connect_ts > 0 ? connect_ts : 0,
        .anchor = make_anchor(decoder, greeting, connect_ts),
        .timer_mul = welcome->timer_mul,
        .resolution = ticks_to_ns(decoder, welcome->resolution),
        .delay = ticks_to_ns(decoder, welcome->delay),
        .sampling_period = welcome->sampling_period,
        .capture_time = welcome->epoch,
        .executable_time = welcome->executable_time,
        .frame_offset = on_demand ? welcome->frames_passed : 0,
        .cpu_architecture = welcome->cpu_architecture,
        .cpu_id = welcome->cpu_id,
    };
    memcpy(process.cpu_manufacturer, welcome->cpu_manufacturer, sizeof welcome->cpu_manufacturer);
    require_index(decoder, builder_add_process(decoder->builder, process));
    require_index(decoder, builder_add_pool(decoder->builder, (Pool){.is_default = true}));

    /* Tracy's frames begin with the program's start, the client's, and an on-demand connection. */
    start_main_frames(decoder);
    mark_frame(decoder, 0, EVENT_FRAME_MARK, 0);
    mark_frame(decoder, 0, EVENT_FRAME_MARK, time_at(decoder, welcome->init_end));
    if (on_demand)
        mark_frame(decoder, 0, EVENT_FRAME_MARK, connect_ts);
    update_status(decoder);
}

static bool greet(Decoder *decoder, const Greeting *greeting, Error *error)
{
    decoder->error = error;
    switch (setjmp(decoder->exit)) {
    case 0:
        require(decoder, decoder->builder && decoder->ring);
        describe_process(decoder, greeting);
        return true;
    case REFUSED:
        return fail_memory(error, decoder->builder ? decoder->builder->budget : decoder->scratch);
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
    decoder->scratch = decoder->text.budget = decoder->second_text.budget = decoder->image.budget =
        scratch;
    decoder->builder = builder_new(parent);
    decoder->ring = mem_alloc(scratch, RING_SIZE);
    decoder->protocol = greeting.protocol;
    decoder->first_ticks = greeting.welcome.init_begin;
    decoder->timer_mul = greeting.welcome.timer_mul;
    decoder->sends_code = greeting.welcome.flags & WELCOME_CODE_TRANSFER;
    decoder->mixes_wait_stacks = greeting.welcome.flags & WELCOME_MIXES_WAIT_STACKS;
    decoder->stack_writer = (StackWriter){decoder->builder, scratch};
    decoder->status.stored = decoder->store_limit = UINT64_MAX;
    decoder->staged_site = ABSENT;
    decoder->hindmost = INT64_MAX;
    protocol_opcodes(greeting.protocol, decoder->opcodes);
    prepare_plain_zones(decoder);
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
    forget_system_switches(decoder);
    builder_free(decoder->builder);
    budget_release(decoder->scratch);
}

Builder *decoder_builder(Decoder *decoder)
{
    return decoder->builder;
}

const DecoderStatus *decoder_status(const Decoder *decoder)
{
    return &decoder->status;
}

bool decoder_has_open_zones(const Decoder *decoder)
{
    const Builder *builder = decoder->builder;
    for (size_t i = 0; i < builder->zone_writers.count; i++)
        if (builder->zone_writers.items[i] && builder->zone_writers.items[i]->open.count)
            return true;
    return false;
}

void decoder_stop_storing(Decoder *decoder, uint64_t decoded)
{
    decoder->store_limit = decoded;
    if (decoded <= decoder->status.decoded)
        stop_storing(decoder, decoder->status.decoded);
}

void decoder_set_start(Decoder *decoder, int64_t wall_ns, int64_t error_ns)
{
    ClockAnchor *anchor = &decoded_process(decoder)->anchor;
    if (wall_ns > 0 && error_ns >= 0 && error_ns < TIME_LIMIT) {
        anchor->wall_ns = wall_ns;
        anchor->wall_error_ns = error_ns;
    }
}

void decoder_drop_before(Decoder *decoder, int64_t ts)
{
    builder_drop_before(decoder->builder, ts);
    drop_system_switches(decoder, ts);
}

static bool settle_names(Decoder *decoder)
{
    if (setjmp(decoder->exit) != 0)
        return false;
    release_held_events(decoder, true);
    name_threads_by_system(decoder);
    return true;
}

Trace *decoder_finish(Decoder *decoder, TimeRange kept, EndReason reason, Error *error)
{
    Budget *budget = decoder->builder->budget;
    stop_storing(decoder, decoder->status.decoded);
    Process *process = decoded_process(decoder);
    process->end_reason = reason;
    process->oddities[ODDITY_UNANSWERED_QUERY] = decoder->status.awaited;
    Trace *trace = settle_names(decoder) ? builder_finish(decoder->builder) : NULL;
    budget_allow_overdraft(budget, true);
    bool done = trace && trace_cut(trace, kept);
    budget_allow_overdraft(budget, false);
    if (done)
        return trace;
    trace_release(trace);
    budget_explain(budget, error);
    return NULL;
}
