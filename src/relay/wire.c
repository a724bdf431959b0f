#include "relay/wire.h"

#include "base/clock.h"
#include "base/text.h"
#include "tracy/wire/events.h"
#include "tracy/wire/protocol.h"

#include <errno.h>
#include <lz4.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define HANDSHAKE_WAIT (2 * NS_PER_S)
#define KEEP_ALIVE_INTERVAL (4 * NS_PER_S)

enum {
    POLL_MS = 50,
    LONGEST_TEXT = 60000,
    LARGEST_EVENT = 64,
    MOST_SITES = INT16_MAX - 2,
    LAST_COMMON_PLOT_FORMAT = 2
};

struct RelayWire {
    int fd;
    Budget *budget;
    Progress *progress;
    bool is_there, has_main_frames;
    uint32_t protocol;
    uint8_t opcodes[EVENT_TYPE_COUNT], sizes[EVENT_TYPE_COUNT];

    Strings strings;
    StringWriter string_writer;
    VEC(StringId) names;
    VEC(RelaySite) sites;
    VEC(uint32_t) thread_names;
    Map name_keys, site_keys;

    uint32_t thread;
    int64_t thread_clock, sent_at;
    Query query; /* the one being received */
    size_t query_size, used;
    uint8_t events[FRAME_LIMIT];
    char frame[sizeof(uint32_t) + PACKED_FRAME_LIMIT];
};

bool relay_wire_is_there(const RelayWire *wire)
{
    return wire->is_there;
}

bool relay_wire_check(RelayWire *wire, bool succeeded)
{
    wire->is_there &= succeeded;
    return succeeded;
}

static void await(RelayWire *wire, short events, int wait_ms)
{
    Error unused;
    if (relay_wire_check(wire, progress_check(wire->progress, &unused)))
        poll(&(struct pollfd){wire->fd, events}, 1, wait_ms);
}

static bool send_all(void *context, void *data, size_t size)
{
    RelayWire *wire = context;
    for (size_t done = 0; done < size && wire->is_there;) {
        await(wire, POLLOUT, POLL_MS);
        ssize_t sent = send(wire->fd, (char *)data + done, size - done, MSG_NOSIGNAL);
        relay_wire_check(wire, sent >= 0 || errno == EAGAIN || errno == EINTR);
        done += sent > 0 ? (size_t)sent : 0;
    }
    wire->sent_at = clock_now();
    return wire->is_there;
}

/* Takes what has come, and returns whether that completes it. */
static bool receive(RelayWire *wire, void *data, size_t size, size_t *done)
{
    ssize_t got = recv(wire->fd, (char *)data + *done, size - *done, 0);
    relay_wire_check(wire, got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)));
    *done += got > 0 ? (size_t)got : 0;
    return *done == size;
}

static void flush(RelayWire *wire)
{
    if (wire->used == 0)
        return;
    uint32_t size = (uint32_t)LZ4_compress_default(
        (const char *)wire->events, wire->frame + sizeof size, (int)wire->used, PACKED_FRAME_LIMIT);
    memcpy(wire->frame, &size, sizeof size);
    send_all(wire, wire->frame, sizeof size + size);
    wire->used = 0;
}

static void put(RelayWire *wire, const void *data, size_t size)
{
    memcpy(wire->events + wire->used, data, size);
    wire->used += size;
}

/* Takes as many bytes of `fields` as the type has in this protocol. */
static void put_event(RelayWire *wire, EventType type, const void *fields)
{
    put(wire, &wire->opcodes[type], 1);
    put(wire, fields, wire->sizes[type]);
}

static uint16_t text_size(const char *text)
{
    return (uint16_t)utf8_prefix(text, strlen(text), LONGEST_TEXT);
}

/* A key comes from the profiler, so it is checked. */
static void answer_with_name(RelayWire *wire, EventType type, uint64_t key, uint64_t name)
{
    const char *text = name - 1 < wire->names.count
                           ? strings_get(&wire->strings, wire->names.items[name - 1], NULL)
                           : UNKNOWN_NAME;
    uint16_t size = text_size(text);
    put_event(wire, type, &key);
    put(wire, &size, sizeof size);
    put(wire, text, size);
}

static void answer_with_site(RelayWire *wire, uint64_t key)
{
    RelaySite site = key - 1 < wire->sites.count ? wire->sites.items[key - 1] : (RelaySite){0};
    put_event(
        wire, EVENT_SITE,
        &(WireSite){site.name, site.function, site.file, site.line, color_to_wire(site.color)});
}

static void answer(RelayWire *wire, Query query)
{
    if (wire->used + LONGEST_TEXT + LARGEST_EVENT > FRAME_LIMIT)
        flush(wire);
    QueryKind kind = QUERY_TERMINATE;
    while (kind < QUERY_KIND_COUNT && query_number(wire->protocol, kind) != query.number)
        kind++;
    uint64_t key = query.key;
    if (kind == QUERY_TERMINATE || kind == QUERY_DISCONNECT)
        wire->is_there = false;
    else if (kind == QUERY_STRING)
        answer_with_name(wire, EVENT_STRING, key, key);
    else if (kind == QUERY_PLOT_NAME)
        answer_with_name(wire, EVENT_PLOT_NAME, key, key);
    else if (kind == QUERY_FRAME_NAME)
        answer_with_name(wire, EVENT_FRAME_NAME, key, key);
    else if (kind == QUERY_THREAD_NAME)
        answer_with_name(wire, EVENT_THREAD_NAME, key,
                         key - 1 < wire->thread_names.count ? wire->thread_names.items[key - 1]
                                                            : 0);
    else if (kind == QUERY_SITE)
        answer_with_site(wire, key);
    else
        put_event(wire, kind == QUERY_SOURCE_CODE ? EVENT_NO_SOURCE_CODE : EVENT_ACK, &key);
}

static void exchange(RelayWire *wire)
{
    while (wire->is_there && receive(wire, &wire->query, sizeof(Query), &wire->query_size)) {
        wire->query_size = 0;
        answer(wire, wire->query);
    }
    flush(wire);
}

/* Makes room for a few events and that much text. */
static void make_room(RelayWire *wire, size_t text)
{
    if (wire->used + text + LARGEST_EVENT > FRAME_LIMIT)
        exchange(wire);
}

void relay_wire_idle(RelayWire *wire, int64_t ns)
{
    make_room(wire, 0);
    if (clock_now() - wire->sent_at > KEEP_ALIVE_INTERVAL)
        put_event(wire, EVENT_KEEP_ALIVE, "");
    exchange(wire);
    for (int64_t until = clock_now() + ns; wire->is_there && clock_now() < until; exchange(wire))
        await(wire, POLLIN, POLL_MS);
}

void relay_wire_finish(RelayWire *wire)
{
    make_room(wire, 0);
    put_event(wire, EVENT_TERMINATE, "");
    while (wire->is_there)
        relay_wire_idle(wire, NS_PER_S);
}

static bool shake_hands(RelayWire *wire, const char *program)
{
    Handshake handshake;
    int64_t deadline = clock_now() + HANDSHAKE_WAIT;
    for (size_t done = 0; !receive(wire, &handshake, sizeof handshake, &done);) {
        if (!wire->is_there || clock_now() > deadline)
            return false;
        await(wire, POLLIN, POLL_MS);
    }
    if (memcmp(handshake.shibboleth, SHIBBOLETH, sizeof handshake.shibboleth) != 0)
        return false;
    wire->protocol = handshake.protocol;
    uint8_t status = protocol_find(wire->protocol) ? HANDSHAKE_WELCOME : HANDSHAKE_MISMATCH;
    Welcome welcome = {.timer_mul = 1,
                       .resolution = 1,
                       .epoch = (uint64_t)(clock_wall() / NS_PER_S),
                       .pid = (uint64_t)getpid(),
                       .host_info = "Relayed by tracyd\n"};
    text_copy(welcome.program, sizeof welcome.program, program);
    return send_all(wire, &status, sizeof status) && status == HANDSHAKE_WELCOME &&
           welcome_transfer(wire->protocol, &welcome, send_all, wire);
}

RelayWire *relay_wire_greet(int fd, const char *program, Budget *budget, Progress *progress)
{
    RelayWire *wire = mem_zeroed(budget, 1, sizeof *wire);
    if (!wire)
        return NULL;
    wire->fd = fd;
    wire->budget = budget;
    wire->progress = progress;
    wire->is_there = true;
    wire->string_writer.strings = &wire->strings;
    if (!shake_hands(wire, program))
        return NULL;
    Opcode opcodes[OPCODE_COUNT];
    protocol_opcodes(wire->protocol, opcodes);
    for (size_t i = 0; opcodes[i].type != EVENT_TYPE_COUNT; i++) {
        wire->opcodes[opcodes[i].type] = (uint8_t)i;
        wire->sizes[opcodes[i].type] = opcodes[i].size;
    }
    return wire;
}

uint32_t relay_wire_name(RelayWire *wire, const char *text)
{
    if (!text)
        return 0;
    StringId id = strings_add_name(wire->budget, &wire->string_writer, text, strlen(text));
    uint64_t *key = id ? map_slot(wire->budget, &wire->name_keys, (uint64_t)id) : NULL;
    if (key && !*key && vec_push(wire->budget, &wire->names, id))
        *key = wire->names.count;
    relay_wire_check(wire, key && *key);
    return key ? (uint32_t)*key : 0;
}

uint32_t relay_wire_name_count(const RelayWire *wire)
{
    return (uint32_t)wire->names.count;
}

uint32_t relay_wire_add_thread(RelayWire *wire, uint32_t name)
{
    relay_wire_check(wire, vec_push(wire->budget, &wire->thread_names, name));
    return (uint32_t)wire->thread_names.count;
}

uint32_t relay_wire_site(RelayWire *wire, RelaySite site)
{
    uint64_t *key = map_slot(wire->budget, &wire->site_keys, hash_bytes(&site, sizeof site));
    if (key && !*key && wire->sites.count < MOST_SITES &&
        relay_wire_check(wire, vec_push(wire->budget, &wire->sites, site)))
        *key = wire->sites.count;
    relay_wire_check(wire, key != NULL);
    return key ? (uint32_t)*key : 0;
}

void relay_wire_choose_thread(RelayWire *wire, uint32_t thread)
{
    if (thread == wire->thread)
        return;
    make_room(wire, 0);
    put_event(wire, EVENT_THREAD_CONTEXT, &thread);
    wire->thread = thread;
    wire->thread_clock = 0;
}

static int64_t advance(RelayWire *wire, int64_t ts)
{
    int64_t delta = ts - wire->thread_clock;
    wire->thread_clock = ts;
    return delta;
}

/* The 32-bit and 16-bit forms of a type follow it. */
static void put_zone_time(RelayWire *wire, EventType type, int64_t ts)
{
    make_room(wire, 0);
    int64_t delta = advance(wire, ts);
    size_t size = sizeof delta;
    if (wire->protocol >= SINCE_SHORT_TIMES && delta >= 0) {
        int shorter = (delta < TIME_64_BIAS) + (delta < TIME_32_BIAS);
        delta -= (int64_t[]){TIME_64_BIAS, TIME_32_BIAS, 0}[shorter];
        size >>= shorter;
        type += shorter;
    }
    put(wire, &wire->opcodes[type], 1);
    put(wire, &delta, size);
}

void relay_wire_begin_zone(RelayWire *wire, int64_t ts, uint32_t site)
{
    put_zone_time(wire, EVENT_ZONE_BEGIN, ts);
    put(wire, &(uint64_t){site}, sizeof(uint64_t));
}

void relay_wire_end_zone(RelayWire *wire, int64_t ts)
{
    put_zone_time(wire, EVENT_ZONE_END, ts);
}

static void stage_text(RelayWire *wire, const char *text)
{
    uint16_t size = text_size(text);
    make_room(wire, size);
    bool has_forms = wire->protocol >= SINCE_SHORT_TEXTS;
    bool is_short = has_forms && size < SHORT_TEXT_LIMIT;
    put_event(wire, is_short ? EVENT_STAGED_TEXT_8 : EVENT_STAGED_TEXT, "");
    put(wire, &(uint16_t){size - (has_forms && !is_short ? SHORT_TEXT_LIMIT : 0)},
        is_short ? 1 : 2);
    put(wire, text, size);
}

void relay_wire_annotate_zone(RelayWire *wire, const char *text, const char *name, uint32_t color)
{
    if (text) {
        stage_text(wire, text);
        put_event(wire, EVENT_ZONE_TEXT, "");
    }
    if (name) {
        stage_text(wire, name);
        put_event(wire, EVENT_ZONE_NAME, "");
    }
    make_room(wire, 0);
    if (color)
        put_event(wire, EVENT_ZONE_COLOR, (WireColor[]){color_to_wire(color)});
}

void relay_wire_message(RelayWire *wire, int64_t ts, const char *text, uint32_t color,
                        Severity severity)
{
    stage_text(wire, text);
    WireColoredMessage message = {ts, color_to_wire(color), .tag = severity << 4 | SOURCE_USER};
    put_event(wire, EVENT_MESSAGE_COLOR, &message);
}

void relay_wire_plot_settings(RelayWire *wire, uint32_t name, const Plot *plot)
{
    make_room(wire, 0);
    uint8_t format = plot->format <= LAST_COMMON_PLOT_FORMAT ? plot->format : 0;
    put_event(
        wire, EVENT_PLOT_CONFIG,
        &(WirePlotConfig){name, {format, plot->steps, plot->fill, color_to_wire(plot->color)}});
}

void relay_wire_plot_point(RelayWire *wire, uint32_t name, int64_t ts, double value)
{
    make_room(wire, 0);
    put_event(wire, EVENT_PLOT_DOUBLE,
              &(WirePlotPoint){name, advance(wire, ts), .as_double = value});
}

bool relay_wire_claim_main_frames(RelayWire *wire)
{
    bool was_free = !wire->has_main_frames;
    wire->has_main_frames = true;
    return was_free;
}

void relay_wire_frame(RelayWire *wire, uint32_t name, int64_t ts, int64_t end)
{
    make_room(wire, 0);
    put_event(wire, end == ABSENT ? EVENT_FRAME_MARK : EVENT_FRAME_MARK_START,
              &(WireFrameMark){ts, name});
    if (end != ABSENT)
        put_event(wire, EVENT_FRAME_MARK_END, &(WireFrameMark){end, name});
}
