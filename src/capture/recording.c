#include "capture/recording.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/record_format.h"
#include "capture/ring_format.h"
#include "capture/ring_reader.h"
#include "store/cut.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* A small file must not claim much memory or time. LZ4 packs at most 255 bytes into one, and real
 * events take about as much room in memory as on the wire, so real streams stay far below this. */
#define FREE_MEMORY (64 * MIB)
enum { MEMORY_PER_BYTE = 1024 };
/* Dropping old events visits every table, so it waits for this many bytes of new ones. */
#define DROP_INTERVAL (4 * MIB)

#define WINDOW_SIZE MIB
enum {
    FIRST_RECORD = sizeof(RecordingHeader),
    SECOND_RECORD = FIRST_RECORD + sizeof(RecordHeader) + sizeof(Hello)
};

bool recording_probe(const uint8_t *head, size_t size)
{
    return size >= strlen(RECORDING_MAGIC) &&
           memcmp(head, RECORDING_MAGIC, strlen(RECORDING_MAGIC)) == 0;
}

/* Reads a record of a known type and size. */
static bool read_fixed(int fd, uint64_t offset, RecordType type, void *data, size_t size)
{
    RecordHeader header;
    return read_at(fd, &header, sizeof header, offset) == sizeof header && header.type == type &&
           header.size == size &&
           read_at(fd, data, size, offset + sizeof header) == (ssize_t)size &&
           header.checksum == record_checksum(type, data, size, offset);
}

static bool read_hello(int fd, Hello *hello, uint64_t *size, bool *is_ring, Error *error)
{
    struct stat status;
    RecordingHeader header;
    ssize_t got = fstat(fd, &status) == 0 ? read_at(fd, &header, sizeof header, 0) : -1;
    if (got < 0)
        return fail_errno(error, errno, "cannot read the recording");
    *size = (uint64_t)status.st_size;
    *is_ring = got == sizeof header && header.version == RING_VERSION;
    if (got == sizeof header && header.version != RECORDING_VERSION && !*is_ring)
        return fail(error, ERROR_UNSUPPORTED_VERSION,
                    "the recording has format %u, and this tracyd reads up to %u. Upgrade it",
                    header.version, RING_VERSION);
    if (!read_fixed(fd, FIRST_RECORD, RECORD_HELLO, hello, sizeof *hello) ||
        !welcome_check(&hello->greeting.welcome))
        return fail(error, ERROR_DAMAGED,
                    "the recording's greeting, at offset %u, is cut or damaged", FIRST_RECORD);
    return true;
}

bool recording_is_ring(const char *path)
{
    Error unused;
    int fd = file_open_regular(path, &(struct stat){0}, &unused);
    if (fd < 0)
        return false;
    RecordingHeader header;
    bool is_whole = read_at(fd, &header, sizeof header, 0) == sizeof header;
    close(fd);
    return is_whole && recording_probe((const uint8_t *)&header, sizeof header) &&
           header.version == RING_VERSION;
}

static EndReason known_reason(uint32_t number)
{
    return number <= END_PROTOCOL_ERROR ? (EndReason)number : END_NONE;
}

bool recording_summarize(int fd, RecordingSummary *summary, Error *error)
{
    Hello hello;
    uint64_t size;
    bool is_ring;
    if (!read_hello(fd, &hello, &size, &is_ring, error))
        return false;
    const Welcome *welcome = &hello.greeting.welcome;
    *summary = (RecordingSummary){.pid = welcome->pid, .started_wall = hello.greeting.wall_ns};
    text_copy(summary->program, sizeof summary->program, welcome->program);
    host_in(welcome->host_info, summary->host, sizeof summary->host);
    uint32_t reason;
    uint64_t last_record = is_ring ? SECOND_RECORD : size - sizeof(RecordHeader) - sizeof reason;
    if (read_fixed(fd, last_record, RECORD_END, &reason, sizeof reason))
        summary->end_reason = known_reason(reason);
    return true;
}

typedef struct {
    int fd;
    uint64_t offset, size; /* of the next record, and of the file */
    uint8_t *window;
    uint64_t window_offset;
    size_t window_size;

    Budget *budget;
    Decoder *decoder;
    int64_t keep_last_ns;
    bool ignores_triggers;
    TimeRange kept;
    uint64_t decoded_at_drop;
    EndReason end_reason;
    ExitStatus exit;
    Error breach; /* its message is empty unless the stream broke the protocol */
} Replay;

/* The next `size` bytes of the file, until the next call; NULL if it ends before them. */
static const uint8_t *view(Replay *replay, size_t size)
{
    if (replay->offset + size > replay->window_offset + replay->window_size) {
        ssize_t got = read_at(replay->fd, replay->window, WINDOW_SIZE, replay->offset);
        replay->window_offset = replay->offset;
        replay->window_size = got > 0 ? (size_t)got : 0;
        if (replay->window_size < size)
            return NULL;
    }
    return replay->window + (replay->offset - replay->window_offset);
}

/* The next record's data, or NULL if it is not whole. */
static const uint8_t *next_record(Replay *replay, RecordHeader *header)
{
    const uint8_t *bytes = view(replay, sizeof *header);
    if (!bytes)
        return NULL;
    memcpy(header, bytes, sizeof *header);
    bytes = header->size <= LARGEST_RECORD ? view(replay, sizeof *header + header->size) : NULL;
    if (!bytes || header->checksum != record_checksum(header->type, bytes + sizeof *header,
                                                      header->size, replay->offset))
        return NULL;
    replay->offset += sizeof *header + header->size;
    return bytes + sizeof *header;
}

static TimeRange kept_now(const Replay *replay)
{
    return keep_last(replay->ignores_triggers ? ALL_TIME : replay->kept,
                     decoder_status(replay->decoder)->now, replay->keep_last_ns);
}

static void replay_frame(Replay *replay, const uint8_t *frame, size_t size)
{
    if (replay->breach.message[0] ||
        !decoder_feed_frame(replay->decoder, frame, size, &replay->breach))
        return;
    uint64_t decoded = decoder_status(replay->decoder)->decoded;
    if (kept_now(replay).from != INT64_MIN && decoded - replay->decoded_at_drop >= DROP_INTERVAL) {
        decoder_drop_before(replay->decoder, kept_now(replay).from);
        replay->decoded_at_drop = decoded;
    }
}

static void replay_queries(Replay *replay, const Query *sent, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        Query wanted;
        decoder_take_queries(replay->decoder, &wanted, 1);
        decoder_note_sent(replay->decoder, &sent[i], 1);
    }
}

static bool is_time_or(int64_t ts, int64_t none)
{
    return ts == none || (ts > -TIME_LIMIT && ts <= TIME_LIMIT);
}

/* Returns whether the record makes sense. */
static bool replay_record(Replay *replay, const RecordHeader *header, const uint8_t *data)
{
    if (header->type == RECORD_FRAME)
        replay_frame(replay, data, header->size);
    else if (header->type == RECORD_QUERIES)
        replay_queries(replay, (const Query *)data, header->size / sizeof(Query));
    else if (header->type == RECORD_KEPT && header->size == sizeof(TimeRange) &&
             is_time_or(wire_i64(data), INT64_MIN) && is_time_or(wire_i64(data + 8), INT64_MAX))
        replay->kept = (TimeRange){wire_i64(data), wire_i64(data + 8)};
    else if (header->type == RECORD_STOP && header->size == sizeof(uint64_t))
        decoder_stop_storing(replay->decoder, wire_u64(data));
    else if (header->type == RECORD_START && header->size == sizeof(StartTime))
        decoder_set_start(replay->decoder, wire_i64(data), wire_i64(data + 8));
    else if (header->type == RECORD_EXIT && header->size == sizeof(RecordedExit) &&
             data[0] <= EXIT_BY_SIGNAL)
        replay->exit = (ExitStatus){data[0], data[1]};
    else if (header->type == RECORD_END && header->size == sizeof(uint32_t))
        replay->end_reason = known_reason(wire_u32(data));
    else
        return false;
    return true;
}

static bool replay_records(Replay *replay, Progress *progress, Error *error)
{
    RecordHeader header;
    for (const uint8_t *data; !replay->end_reason && (data = next_record(replay, &header));) {
        if (!replay_record(replay, &header, data)) {
            replay->offset -= sizeof header + header.size;
            break;
        }
        if (decoder_status(replay->decoder)->out_of_memory)
            return fail_memory(error, replay->budget);
        if (budget_used(replay->budget) > FREE_MEMORY + replay->offset * MEMORY_PER_BYTE)
            return fail(error, ERROR_TOO_LARGE,
                        "its first %" PRIu64 " bytes need over %d times as much memory, which is "
                        "the limit against compression bombs",
                        replay->offset, MEMORY_PER_BYTE);
        if (!progress_report(progress, replay->offset, replay->size, error))
            return false;
    }
    return true;
}

static void explain_gaps(const Replay *replay, Trace *trace)
{
    bool broke = replay->end_reason == END_PROTOCOL_ERROR;
    trace->partial = replay->end_reason == END_NONE || broke || replay->breach.message[0];
    if (replay->breach.message[0])
        text_copy(trace->warning, sizeof trace->warning, replay->breach.message);
    else if (broke)
        text_copy(trace->warning, sizeof trace->warning,
                  "the stream broke the protocol after its last recorded frame");
    else if (trace->partial)
        snprintf(trace->warning, sizeof trace->warning,
                 "the recording is still being written, or was interrupted or damaged. It was read "
                 "up to its last whole record, at offset %" PRIu64 " of %" PRIu64,
                 replay->offset, replay->size);
    else if (replay->keep_last_ns)
        snprintf(trace->warning, sizeof trace->warning,
                 "the whole recording does not fit in memory, so only its last %s were kept, as in "
                 "the live capture",
                 format_duration(replay->keep_last_ns).text);
    else if (replay->ignores_triggers)
        text_copy(
            trace->warning, sizeof trace->warning,
            "the capture's start never came, so these are all the events that it passed over");
}

static Trace *replay_file(Replay replay, const Greeting *greeting, Budget *parent,
                          Progress *progress, Error *error)
{
    replay.budget = budget_new(parent, 0);
    replay.window = replay.budget ? mem_alloc(replay.budget, WINDOW_SIZE) : NULL;
    if (!replay.window)
        budget_explain(parent, error);
    else
        replay.decoder = decoder_new(greeting, replay.budget, error);
    Trace *trace = NULL;
    if (replay.decoder && replay_records(&replay, progress, error))
        trace = decoder_finish(replay.decoder, kept_now(&replay), replay.end_reason, error);
    if (trace) {
        trace->processes.items[0].exit = replay.exit;
        explain_gaps(&replay, trace);
    }
    decoder_free(replay.decoder);
    mem_free(replay.window);
    budget_release(replay.budget);
    return trace;
}

/* A finished recording's last record but one holds the range that its triggers chose. */
static bool never_started(int fd, uint64_t size)
{
    TimeRange kept;
    uint64_t last_two = 2 * sizeof(RecordHeader) + sizeof kept + sizeof(uint32_t);
    return read_fixed(fd, size - last_two, RECORD_KEPT, &kept, sizeof kept) &&
           kept.from == NO_TIME_AT_ALL.from;
}

Trace *recording_load(int fd, Budget *parent, Progress *progress, Error *error)
{
    Hello hello;
    Replay replay = {fd, SECOND_RECORD, .kept = ALL_TIME};
    bool is_ring;
    if (!read_hello(fd, &hello, &replay.size, &is_ring, error))
        return NULL;
    if (is_ring)
        return ring_load(fd, FREE_MEMORY + replay.size * MEMORY_PER_BYTE, parent, progress, error);
    replay.ignores_triggers = never_started(fd, replay.size);
    Trace *trace = replay_file(replay, &hello.greeting, parent, progress, error);
    if (trace || error->code != ERROR_OUT_OF_MEMORY || hello.keep_last_ns <= 0)
        return trace;
    replay.keep_last_ns = hello.keep_last_ns;
    return replay_file(replay, &hello.greeting, parent, progress, error);
}
