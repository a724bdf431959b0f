/* The ring: that it holds what memory holds, at a bounded size and cost, whenever it is killed, and
 * that no content of a file can harm its reader. */
#include "base/clock.h"
#include "base/file.h"
#include "capture/recording.h"
#include "capture/ring_decode.h"
#include "capture/ring_encode.h"
#include "capture/ring_writer.h"
#include "store/cut.h"
#include "support/capture_files.h"
#include "support/random_trace.h"
#include "support/sql_support.h"
#include "support/stream.h"
#include "support/trace_text.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static Recorder recorder;
static RingWriter *writer;
static uint64_t quota;

static bool grow(void *context, uint64_t size, uint64_t more)
{
    (void)context;
    return !quota || size + more <= quota;
}

static Buffer stream_bytes(const char *name, uint32_t protocol)
{
    char file[64];
    snprintf(file, sizeof file, "streams/%s-%u" RECORDING_SUFFIX, name, protocol);
    return file_bytes(data_path(file));
}

static Hello hello_of(const Buffer *stream)
{
    Hello hello;
    memcpy(&hello, stream->data + sizeof(RecordingHeader) + sizeof(RecordHeader), sizeof hello);
    hello.keep_last_ns = 1;
    return hello;
}

static void open_ring(void)
{
    Error error;
    Buffer stream = stream_bytes("game", 82);
    Hello hello = hello_of(&stream);
    recorder_open(&recorder, &(RecordingPlace){scratch_path(""), grow}, &hello);
    writer = ring_writer_new(recorder.fd, &recorder.place, test_budget, &error);
    assert_ok(writer, &error);
}

static void close_ring(void)
{
    ring_writer_free(writer);
    close(recorder.fd);
    unlink(recorder.path);
}

/* Drops as a capture does, and updates the ring. Returns the window, if it `is_wanted`. */
static Trace *update(Decoder *decoder, int64_t keep_ns, bool is_wanted)
{
    int64_t now = decoder_status(decoder)->now;
    TimeRange kept = keep_last(ALL_TIME, now, keep_ns);
    if (kept.from != INT64_MIN)
        decoder_drop_before(decoder, kept.from);
    Builder *builder = decoder_builder(decoder);
    ring_writer_update(writer, (RingState){builder_snapshot(builder, test_budget), kept, now},
                       false);
    Trace *window = is_wanted ? builder_snapshot(builder, test_budget) : NULL;
    ck_assert(!window || trace_cut(window, kept));
    return window;
}

/* A ring does not keep the row numbers of lock events, which nothing shows. */
static Trace *with_locks_from_row_0(Trace *trace)
{
    for (size_t i = 0; i < trace->locks.count; i++) {
        Table **events = &trace->tables.items[trace->locks.items[i].events];
        Table *copy = table_new(trace->budget, TABLE_LOCK_EVENTS);
        for (uint64_t row = (*events)->first; row < (*events)->end; row++) {
            int64_t values[TABLE_MAX_COLUMNS];
            table_get_row(*events, row, values);
            ck_assert(table_append(trace->budget, copy, values));
        }
        ck_assert(table_seal(trace->budget, copy));
        table_free(*events);
        *events = copy;
    }
    return trace;
}

static void assert_ring_holds(Trace *window)
{
    Trace *loaded = must_load(recorder.path);
    ck_assert_uint_eq(loaded->processes.items[0].oddities[ODDITY_UNUSABLE_VALUE],
                      window->processes.items[0].oddities[ODDITY_UNUSABLE_VALUE]);
    window->partial = window->processes.items[0].end_reason == END_NONE;
    assert_same_trace(with_locks_from_row_0(loaded), with_locks_from_row_0(window));
    const char *ids = "SELECT min(id), max(id), total(parent_id) FROM zones";
    ck_assert_str_eq(answer(loaded, ids), answer(window, ids));
    trace_release(loaded);
    trace_release(window);
}

START_TEST(the_format_has_every_column_of_the_store)
{
    ck_assert_int_eq(RING_TABLE_KINDS, TABLE_KIND_COUNT);
    for (size_t i = 0; i < RING_TABLE_KINDS; i++) {
        unsigned columns = 0;
        for (const RingField *field = ring_tables[i].fields; field->type; field++)
            columns |= 1U << field->place;
        ck_assert_uint_eq(columns, (1U << table_layouts[ring_tables[i].kind].count) - 1);
    }
}
END_TEST

static const struct {
    const char *name;
    uint32_t protocol;
} streams[] = {{"game", 82}, {"game", 63},  {"rare", 82},
               {"rare", 69}, {"flood", 76}, {"crash", 82}};

static const int64_t windows[] = {0, 355 * NS_PER_MS, 5 * NS_PER_MS};

/* Real clients, whose names and ends arrive in later frames than their events. */
START_TEST(after_each_frame_the_ring_holds_the_window)
{
    Buffer stream = stream_bytes(streams[_i / 3].name, streams[_i / 3].protocol);
    Hello hello = hello_of(&stream);
    Error error;
    Decoder *decoder = decoder_new(&hello.greeting, test_budget, &error);
    open_ring();
    RecordHeader header;
    for (size_t at = sizeof(RecordingHeader); at < stream.size; at += sizeof header + header.size) {
        memcpy(&header, stream.data + at, sizeof header);
        const char *data = stream.data + at + sizeof header;
        for (size_t i = 0; header.type == RECORD_QUERIES && i < header.size; i += sizeof(Query)) {
            decoder_take_queries(decoder, &(Query){0}, 1);
            decoder_note_sent(decoder, (const Query *)(data + i), 1);
        }
        if (header.type != RECORD_FRAME)
            continue;
        assert_ok(decoder_feed_frame(decoder, data, header.size, &error), &error);
        assert_ring_holds(update(decoder, windows[_i % 3], true));
    }
    close_ring();
    decoder_free(decoder);
}
END_TEST

enum { STEP_NS = 1000000, STEP_ZONES = 1500 };

/* Each step has a new site, a new text, and a zone that ends three steps later. */
static void play_step(int64_t step)
{
    int64_t ts = step * STEP_NS;
    char text[32];
    snprintf(text, sizeof text, "step %d", (int)step);
    stream_thread(1);
    stream_frame(ts);
    stream_message(ts, text);
    for (int i = 0; i < STEP_ZONES; i++) {
        stream_begin(ts += (int64_t)random_below(300), 1 + random_below(8));
        stream_end(ts += (int64_t)random_below(300));
    }
    stream_thread(2);
    if (step % 3 == 0 && step > 3)
        stream_end(ts);
    if (step % 3 == 0)
        stream_begin(ts, 100 + (uint64_t)step);
    stream_feed();
}

static Decoder *start_playing(void)
{
    random_seed(1);
    open_ring();
    return stream_open(protocols[0].number, 0);
}

static void play(Decoder *decoder, int64_t from, int64_t to, int64_t kept_steps)
{
    for (int64_t step = from; step < to; step++) {
        play_step(step);
        update(decoder, kept_steps * STEP_NS, false);
    }
}

static bool is_page_changed(const Buffer *before, const Buffer *after, size_t at)
{
    return at >= before->size || memcmp(before->data + at, after->data + at, RING_PAGE_SIZE) != 0;
}

START_TEST(its_size_follows_the_window_and_its_writes_the_new_data)
{
    int64_t kept = _i ? 100 : 10;
    Decoder *decoder = start_playing();
    play(decoder, 1, 2 * kept, kept);
    size_t early = file_bytes(recorder.path).size;
    play(decoder, 2 * kept, 400, kept);
    Buffer before = file_bytes(recorder.path);
    ck_assert_uint_lt(before.size, early + (size_t)32 * RING_PAGE_SIZE);
    play(decoder, 400, 401, kept);
    Buffer after = file_bytes(recorder.path);
    size_t changed = 0;
    for (size_t at = 0; at < after.size; at += RING_PAGE_SIZE)
        changed += is_page_changed(&before, &after, at);
    ck_assert(changed >= 1 && changed <= 4);

    /* With nothing new, nothing is written. */
    assert_ring_holds(update(decoder, kept * STEP_NS, true));
    ck_assert_mem_eq(file_bytes(recorder.path).data, after.data, after.size);

    /* The file shrinks with its window. */
    play(decoder, 401, 480, 2);
    ck_assert_uint_lt(file_bytes(recorder.path).size, (size_t)64 * RING_PAGE_SIZE);
    close_ring();
    decoder_free(decoder);
}
END_TEST

/* Each page of an update in turn is only half written. The log of names starts afresh on the way.
 */
START_TEST(a_kill_during_an_update_leaves_the_previous_window)
{
    Decoder *decoder = start_playing();
    play(decoder, 1, 2, 2);
    for (int64_t step = 2; step < 70; step++) {
        Trace *window = update(decoder, INT64_C(2) * STEP_NS, true);
        Buffer before = file_bytes(recorder.path);
        play(decoder, step, step + 1, 2);
        Buffer after = file_bytes(recorder.path);
        const char *sql = "SELECT count(*), min(ts), max(ts), total(dur) FROM zones";
        for (size_t at = 0; at < after.size; at += RING_PAGE_SIZE) {
            if (!is_page_changed(&before, &after, at))
                continue;
            after.data[at + RING_PAGE_SIZE / 2] ^= 1;
            write_bytes(scratch_path("killed"), after.data, after.size);
            after.data[at + RING_PAGE_SIZE / 2] ^= 1;
            int fd = open(scratch_path("killed"), O_RDONLY);
            Error error;
            Trace *loaded = recording_load(fd, test_budget, NULL, &error);
            close(fd);
            assert_ok(loaded, &error);
            ck_assert(loaded->partial);
            ck_assert_str_eq(answer(loaded, sql), answer(window, sql));
            trace_release(loaded);
        }
        trace_release(window);
    }
    close_ring();
    decoder_free(decoder);
}
END_TEST

START_TEST(with_too_little_room_the_newest_events_stay_and_the_lack_is_told)
{
    Decoder *decoder = start_playing();
    quota = (_i ? 3 : 40) * (uint64_t)RING_PAGE_SIZE;
    play(decoder, 1, 60, 50);
    ck_assert_uint_le(file_bytes(recorder.path).size, quota);
    ck_assert_ptr_nonnull(strstr(ring_writer_problem(writer), "TRACYD_DISK_QUOTA_MB"));
    quota = 0;
    play(decoder, 60, 61, 50);
    Trace *loaded = must_load(recorder.path);
    ck_assert_ptr_nonnull(strstr(loaded->warning, "only a part"));
    ck_assert_str_eq(answer(loaded, "SELECT max(ts) / 1000000, count(dur) / 1500 = count(DISTINCT "
                                    "ts / 1000000) FROM zones WHERE tid = 1 AND ts >= 55000000"),
                     "[60,1]");
    trace_release(loaded);

    play(decoder, 61, 112, 50);
    ck_assert_str_eq(ring_writer_problem(writer), "");
    assert_ring_holds(update(decoder, 50 * (int64_t)STEP_NS, true));
    close_ring();
    decoder_free(decoder);
}
END_TEST

/* Long texts that are nearly alike, or very many threads, take a thousand times their packed size.
 */
START_TEST(what_packs_extremely_well_is_not_taken_for_a_bomb)
{
    static char text[60000];
    Builder *builder = builder_new(test_budget);
    ck_assert(builder_add_process(builder, (Process){.timer_mul = 1}) == 0 &&
              builder_add_frame_set(builder, (FrameSet){.continuous = true}) == 0);
    Table *messages = builder_process_table(builder, 0, TABLE_MESSAGES);
    for (int64_t i = 0; i < (_i ? 100000 : 3000); i++) {
        memcpy(text, &i, sizeof i);
        int64_t row[TABLE_MAX_COLUMNS] = {[MESSAGE_TS] = i};
        row[MESSAGE_THREAD] = builder_thread(builder, 0, _i ? (uint64_t)i + 1 : 1);
        row[MESSAGE_TEXT] = builder_text(builder, text, _i ? 0 : sizeof text, i);
        ck_assert(table_append(builder->budget, messages, row));
    }
    open_ring();
    ring_writer_update(writer, (RingState){builder_snapshot(builder, test_budget), ALL_TIME, 1},
                       true);
    Trace *loaded = must_load(recorder.path);
    ck_assert_uint_eq(trace_count(loaded, TABLE_MESSAGES), table_count(messages));
    ck_assert_uint_gt(budget_used(loaded->budget), 64 * MIB);
    trace_release(loaded);
    close_ring();
    builder_free(builder);
}
END_TEST

START_TEST(every_kind_of_event_comes_back)
{
    open_ring();
    Trace *trace = random_trace((uint64_t)_i, TRACY_VERSION(0, 14, 0), 1500);
    ring_writer_update(writer, (RingState){trace_retain(trace), ALL_TIME, 0}, false);
    assert_ring_holds(trace);
    close_ring();
}
END_TEST

static bool put_plain(void *buffer, const void *data, size_t size)
{
    buffer_add(buffer, data, size);
    return true;
}

static bool take_plain(void *context, void *data, size_t size, Error *error)
{
    Buffer *rest = context;
    if (size > rest->size) {
        error_set(error, ERROR_DAMAGED, "cut");
        return false;
    }
    memcpy(data, rest->data, size);
    rest->data += size;
    rest->size -= size;
    return true;
}

static Trace *decode_plain(const Buffer logs[RING_LOGS], const RingHead *head, Budget *budget,
                           Error *error)
{
    Buffer things = logs[RING_NAMES], names = things, events = logs[RING_EVENTS];
    RingDecoder *decoder = ring_decoder_new(budget, 64 * MIB, error);
    bool done = decoder && ring_decode_things(decoder, (RingSource){take_plain, &things}, error) &&
                ring_decoder_add_things(decoder, error) &&
                ring_decode_tables(decoder, RING_NAMES, (RingSource){take_plain, &names}, error) &&
                ring_decode_tables(decoder, RING_EVENTS, (RingSource){take_plain, &events}, error);
    Trace *trace = done ? ring_decoder_finish(decoder, head, error) : NULL;
    ring_decoder_free(decoder);
    return trace;
}

/* Checksums and compression would stop a change in a file before it reached the steps. */
START_TEST(changed_steps_give_an_error_or_a_trace_that_works)
{
    Trace *trace = random_trace((uint64_t)_i, TRACY_VERSION(0, 14, 0), 12);
    Buffer logs[RING_LOGS] = {{test_budget}, {test_budget}};
    for (RingLog log = 0; log < RING_LOGS; log++) {
        ck_assert(ring_encode(NULL, trace, log, (RingSink){put_plain, &logs[log]}, test_budget));
        buffer_add(&logs[log], &(RingStep){RING_END}, sizeof(RingStep));
    }
    RingHead head = {INT64_MIN, INT64_MAX, 0, trace->processes.items[0].last_time};
    int rounds = 150, accepted = 0;
    for (int round = 0; round < rounds; round++) {
        Buffer *log = &logs[random_below(RING_LOGS)];
        char *byte = log->data + random_below(log->size), old = *byte;
        *byte = (char)random_next();
        Error error;
        Trace *decoded = decode_plain(logs, &head, test_budget, &error);
        *byte = old;
        if (!decoded)
            continue;
        accepted++;
        trace_release(save_and_load(decoded, SAVE_DEFAULTS, NULL));
        mem_free(trace_text(decoded));
        answer(decoded, "SELECT total(parent_id), total(length(text)), total(self_dur), (SELECT "
                        "total(total_ns) FROM zone_stats) FROM zones");
        trace_release(decoded);
    }
    ck_assert(accepted > 0 && accepted < rounds);
    trace_release(trace);
}
END_TEST

/* Each sample was made of the stream of the same name, with an update after every frame. The game's
 * has a window that has moved on. */
START_TEST(the_samples_of_version_2_open)
{
    Trace *ring =
        must_load(data_path(_i ? "streams/ring-game.tracyrec" : "streams/ring-rare.tracyrec"));
    Trace *stream =
        must_load(data_path(_i ? "streams/game-82.tracyrec" : "streams/rare-82.tracyrec"));
    ck_assert(trace_cut(stream, (TimeRange){_i ? trace_extent(ring).from : INT64_MIN, INT64_MAX}));
    ck_assert(!ring->partial && ring->windowed);
    ck_assert_uint_eq(trace_count(ring, TABLE_ZONES), _i ? 138 : 2);
    /* The capture, not the stream, told the recording these. */
    stream->processes.items[0].anchor = ring->processes.items[0].anchor;
    stream->processes.items[0].exit = ring->processes.items[0].exit;
    assert_same_trace(with_locks_from_row_0(ring), with_locks_from_row_0(stream));
    trace_release(stream);
    trace_release(ring);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_format_has_every_column_of_the_store);
    tcase_add_loop_test(tests, after_each_frame_the_ring_holds_the_window, 0,
                        3 * COUNT_OF(streams));
    tcase_add_loop_test(tests, its_size_follows_the_window_and_its_writes_the_new_data, 0, 2);
    tcase_add_test(tests, a_kill_during_an_update_leaves_the_previous_window);
    tcase_add_loop_test(tests, with_too_little_room_the_newest_events_stay_and_the_lack_is_told, 0,
                        2);
    tcase_add_loop_test(tests, what_packs_extremely_well_is_not_taken_for_a_bomb, 0, 2);
    tcase_add_loop_test(tests, every_kind_of_event_comes_back, 1, 4);
    tcase_add_loop_test(tests, changed_steps_give_an_error_or_a_trace_that_works, 1, 4);
    tcase_add_loop_test(tests, the_samples_of_version_2_open, 0, 2);
}
