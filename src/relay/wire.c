#include "relay/wire.h"

#include "base/clock.h"
#include "base/text.h"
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

struct Viewer {
    int fd;
    Budget *budget;
    Progress *progress;
    bool is_there;
    uint32_t protocol;
    uint8_t opcodes[EVENT_TYPE_COUNT], sizes[EVENT_TYPE_COUNT];

    Strings strings;
    StringWriter string_writer;
    VEC(StringId) names;
    VEC(ViewerSite) sites;
    VEC(uint32_t) thread_names;
    Map name_keys, site_keys;

    uint32_t thread;
    int64_t thread_clock, sent_at;
    Query query; /* the one being received */
    size_t query_size, used;
    uint8_t events[FRAME_LIMIT];
    char frame[sizeof(uint32_t) + PACKED_FRAME_LIMIT];
};

bool viewer_is_there(const Viewer *viewer)
{
    return viewer->is_there;
}

bool viewer_check(Viewer *viewer, bool succeeded)
{
    viewer->is_there &= succeeded;
    return succeeded;
}

static void await(Viewer *viewer, short events, int wait_ms)
{
    Error unused;
    if (viewer_check(viewer, progress_check(viewer->progress, &unused)))
        poll(&(struct pollfd){viewer->fd, events}, 1, wait_ms);
}

static bool send_all(void *context, void *data, size_t size)
{
    Viewer *viewer = context;
    for (size_t done = 0; done < size && viewer->is_there;) {
        await(viewer, POLLOUT, POLL_MS);
        ssize_t sent = send(viewer->fd, (char *)data + done, size - done, MSG_NOSIGNAL);
        viewer_check(viewer, sent >= 0 || errno == EAGAIN || errno == EINTR);
        done += sent > 0 ? (size_t)sent : 0;
    }
    viewer->sent_at = clock_now();
    return viewer->is_there;
}

/* Takes what has come, and returns whether that completes it. */
static bool receive(Viewer *viewer, void *data, size_t size, size_t *done)
{
    ssize_t got = recv(viewer->fd, (char *)data + *done, size - *done, 0);
    viewer_check(viewer, got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)));
    *done += got > 0 ? (size_t)got : 0;
    return *done == size;
}

static void flush(Viewer *viewer)
{
    if (viewer->used == 0)
        return;
    uint32_t size =
        (uint32_t)LZ4_compress_default((const char *)viewer->events, viewer->frame + sizeof size,
                                       (int)viewer->used, PACKED_FRAME_LIMIT);
    memcpy(viewer->frame, &size, sizeof size);
    send_all(viewer, viewer->frame, sizeof size + size);
    viewer->used = 0;
}

static void put(Viewer *viewer, const void *data, size_t size)
{
    memcpy(viewer->events + viewer->used, data, size);
    viewer->used += size;
}

/* Takes as many bytes of `fields` as the type has in this protocol. */
static void put_event(Viewer *viewer, EventType type, const void *fields)
{
    put(viewer, &viewer->opcodes[type], 1);
    put(viewer, fields, viewer->sizes[type]);
}

/* Three bytes, blue first, in the low part of a field. */
static uint64_t color_bytes(uint32_t color)
{
    return __builtin_bswap32(color) >> 8;
}

static uint16_t text_size(const char *text)
{
    return (uint16_t)utf8_prefix(text, strlen(text), LONGEST_TEXT);
}

/* A key comes from the profiler, so it is checked. */
static void answer_with_name(Viewer *viewer, EventType type, uint64_t key, uint64_t name)
{
    const char *text = name - 1 < viewer->names.count
                           ? strings_get(&viewer->strings, viewer->names.items[name - 1], NULL)
                           : UNKNOWN_NAME;
    uint16_t size = text_size(text);
    put_event(viewer, type, &key);
    put(viewer, &size, sizeof size);
    put(viewer, text, size);
}

static void answer_with_site(Viewer *viewer, uint64_t key)
{
    ViewerSite site =
        key - 1 < viewer->sites.count ? viewer->sites.items[key - 1] : (ViewerSite){0};
    put_event(viewer, EVENT_SITE,
              (uint64_t[]){site.name, site.function, site.file,
                           site.line | color_bytes(site.color) << 32});
}

static void answer(Viewer *viewer, Query query)
{
    if (viewer->used + LONGEST_TEXT + LARGEST_EVENT > FRAME_LIMIT)
        flush(viewer);
    QueryKind kind = QUERY_TERMINATE;
    while (kind < QUERY_KIND_COUNT && query_number(viewer->protocol, kind) != query.number)
        kind++;
    uint64_t key = query.key;
    if (kind == QUERY_TERMINATE || kind == QUERY_DISCONNECT)
        viewer->is_there = false;
    else if (kind == QUERY_STRING)
        answer_with_name(viewer, EVENT_STRING, key, key);
    else if (kind == QUERY_PLOT_NAME)
        answer_with_name(viewer, EVENT_PLOT_NAME, key, key);
    else if (kind == QUERY_FRAME_NAME)
        answer_with_name(viewer, EVENT_FRAME_NAME, key, key);
    else if (kind == QUERY_THREAD_NAME)
        answer_with_name(viewer, EVENT_THREAD_NAME, key,
                         key - 1 < viewer->thread_names.count ? viewer->thread_names.items[key - 1]
                                                              : 0);
    else if (kind == QUERY_SITE)
        answer_with_site(viewer, key);
    else
        put_event(viewer, kind == QUERY_SOURCE_CODE ? EVENT_NO_SOURCE_CODE : EVENT_ACK, &key);
}

static void exchange(Viewer *viewer)
{
    while (viewer->is_there &&
           receive(viewer, &viewer->query, sizeof(Query), &viewer->query_size)) {
        viewer->query_size = 0;
        answer(viewer, viewer->query);
    }
    flush(viewer);
}

/* Makes room for a few events and that much text. */
static void make_room(Viewer *viewer, size_t text)
{
    if (viewer->used + text + LARGEST_EVENT > FRAME_LIMIT)
        exchange(viewer);
}

void viewer_idle(Viewer *viewer, int64_t ns)
{
    make_room(viewer, 0);
    if (clock_now() - viewer->sent_at > KEEP_ALIVE_INTERVAL)
        put_event(viewer, EVENT_KEEP_ALIVE, "");
    exchange(viewer);
    for (int64_t until = clock_now() + ns; viewer->is_there && clock_now() < until;
         exchange(viewer))
        await(viewer, POLLIN, POLL_MS);
}

void viewer_finish(Viewer *viewer)
{
    make_room(viewer, 0);
    put_event(viewer, EVENT_TERMINATE, "");
    while (viewer->is_there)
        viewer_idle(viewer, NS_PER_S);
}

static bool shake_hands(Viewer *viewer, const char *program)
{
    Handshake handshake;
    int64_t deadline = clock_now() + HANDSHAKE_WAIT;
    for (size_t done = 0; !receive(viewer, &handshake, sizeof handshake, &done);) {
        if (!viewer->is_there || clock_now() > deadline)
            return false;
        await(viewer, POLLIN, POLL_MS);
    }
    if (memcmp(handshake.shibboleth, SHIBBOLETH, sizeof handshake.shibboleth) != 0)
        return false;
    viewer->protocol = handshake.protocol;
    uint8_t status = protocol_find(viewer->protocol) ? HANDSHAKE_WELCOME : HANDSHAKE_MISMATCH;
    Welcome welcome = {.timer_mul = 1,
                       .resolution = 1,
                       .epoch = (uint64_t)(clock_wall() / NS_PER_S),
                       .pid = (uint64_t)getpid(),
                       .host_info = "Relayed by tracyd\n"};
    text_copy(welcome.program, sizeof welcome.program, program);
    return send_all(viewer, &status, sizeof status) && status == HANDSHAKE_WELCOME &&
           welcome_transfer(viewer->protocol, &welcome, send_all, viewer);
}

Viewer *viewer_greet(int fd, const char *program, Budget *budget, Progress *progress)
{
    Viewer *viewer = mem_zeroed(budget, 1, sizeof *viewer);
    if (!viewer)
        return NULL;
    viewer->fd = fd;
    viewer->budget = budget;
    viewer->progress = progress;
    viewer->is_there = true;
    viewer->string_writer.strings = &viewer->strings;
    if (!shake_hands(viewer, program))
        return NULL;
    Opcode opcodes[OPCODE_COUNT];
    protocol_opcodes(viewer->protocol, opcodes);
    for (size_t i = 0; opcodes[i].type != EVENT_TYPE_COUNT; i++) {
        viewer->opcodes[opcodes[i].type] = (uint8_t)i;
        viewer->sizes[opcodes[i].type] = opcodes[i].size;
    }
    return viewer;
}

uint32_t viewer_name(Viewer *viewer, const char *text)
{
    if (!text)
        return 0;
    StringId id = strings_add_name(viewer->budget, &viewer->string_writer, text, strlen(text));
    uint64_t *key = id ? map_slot(viewer->budget, &viewer->name_keys, (uint64_t)id) : NULL;
    if (key && !*key && vec_push(viewer->budget, &viewer->names, id))
        *key = viewer->names.count;
    viewer_check(viewer, key && *key);
    return key ? (uint32_t)*key : 0;
}

uint32_t viewer_name_count(const Viewer *viewer)
{
    return (uint32_t)viewer->names.count;
}

uint32_t viewer_add_thread(Viewer *viewer, uint32_t name)
{
    viewer_check(viewer, vec_push(viewer->budget, &viewer->thread_names, name));
    return (uint32_t)viewer->thread_names.count;
}

uint32_t viewer_site(Viewer *viewer, ViewerSite site)
{
    uint64_t *key = map_slot(viewer->budget, &viewer->site_keys, hash_bytes(&site, sizeof site));
    if (key && !*key && viewer->sites.count < MOST_SITES &&
        viewer_check(viewer, vec_push(viewer->budget, &viewer->sites, site)))
        *key = viewer->sites.count;
    viewer_check(viewer, key != NULL);
    return key ? (uint32_t)*key : 0;
}

void viewer_choose_thread(Viewer *viewer, uint32_t thread)
{
    if (thread == viewer->thread)
        return;
    make_room(viewer, 0);
    put_event(viewer, EVENT_THREAD_CONTEXT, &thread);
    viewer->thread = thread;
    viewer->thread_clock = 0;
}

static int64_t advance(Viewer *viewer, int64_t ts)
{
    int64_t delta = ts - viewer->thread_clock;
    viewer->thread_clock = ts;
    return delta;
}

/* The 32-bit and 16-bit forms of a type follow it. */
static void put_zone_time(Viewer *viewer, EventType type, int64_t ts)
{
    make_room(viewer, 0);
    int64_t delta = advance(viewer, ts);
    size_t size = sizeof delta;
    if (viewer->protocol >= SINCE_SHORT_FORMS && delta >= 0) {
        int shorter = (delta < TIME_64_BIAS) + (delta < TIME_32_BIAS);
        delta -= (int64_t[]){TIME_64_BIAS, TIME_32_BIAS, 0}[shorter];
        size >>= shorter;
        type += shorter;
    }
    put(viewer, &viewer->opcodes[type], 1);
    put(viewer, &delta, size);
}

void viewer_begin_zone(Viewer *viewer, int64_t ts, uint32_t site)
{
    put_zone_time(viewer, EVENT_ZONE_BEGIN, ts);
    put(viewer, &(uint64_t){site}, sizeof(uint64_t));
}

void viewer_end_zone(Viewer *viewer, int64_t ts)
{
    put_zone_time(viewer, EVENT_ZONE_END, ts);
}

static void stage_text(Viewer *viewer, const char *text)
{
    uint16_t size = text_size(text);
    make_room(viewer, size);
    bool has_forms = viewer->protocol >= SINCE_SHORT_FORMS;
    bool is_short = has_forms && size < SHORT_TEXT_LIMIT;
    put_event(viewer, is_short ? EVENT_STAGED_TEXT_8 : EVENT_STAGED_TEXT, "");
    put(viewer, &(uint16_t){size - (has_forms && !is_short ? SHORT_TEXT_LIMIT : 0)},
        is_short ? 1 : 2);
    put(viewer, text, size);
}

void viewer_annotate_zone(Viewer *viewer, const char *text, const char *name, uint32_t color)
{
    if (text) {
        stage_text(viewer, text);
        put_event(viewer, EVENT_ZONE_TEXT, "");
    }
    if (name) {
        stage_text(viewer, name);
        put_event(viewer, EVENT_ZONE_NAME, "");
    }
    make_room(viewer, 0);
    if (color)
        put_event(viewer, EVENT_ZONE_COLOR, &(uint64_t){color_bytes(color)});
}

void viewer_message(Viewer *viewer, int64_t ts, const char *text, uint32_t color, Severity severity)
{
    stage_text(viewer, text);
    uint64_t tag = severity << 4 | SOURCE_USER;
    put_event(viewer, EVENT_MESSAGE_COLOR,
              (uint64_t[]){(uint64_t)ts, color_bytes(color) | tag << 24});
}

void viewer_plot_settings(Viewer *viewer, uint32_t name, const Plot *plot)
{
    make_room(viewer, 0);
    uint8_t format = plot->format <= LAST_COMMON_PLOT_FORMAT ? plot->format : 0;
    put_event(viewer, EVENT_PLOT_CONFIG,
              (uint64_t[]){name, format | plot->steps << 8 | plot->fill << 16 |
                                     (uint64_t)plot->color << 24});
}

void viewer_plot_point(Viewer *viewer, uint32_t name, int64_t ts, double value)
{
    make_room(viewer, 0);
    put_event(viewer, EVENT_PLOT_DOUBLE,
              (int64_t[]){name, advance(viewer, ts), double_to_bits(value)});
}

void viewer_frame(Viewer *viewer, uint32_t name, int64_t ts, int64_t end)
{
    make_room(viewer, 0);
    put_event(viewer, end == ABSENT ? EVENT_FRAME_MARK : EVENT_FRAME_MARK_START,
              (int64_t[]){ts, name});
    if (end != ABSENT)
        put_event(viewer, EVENT_FRAME_MARK_END, (int64_t[]){end, name});
}
