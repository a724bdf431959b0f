#include "capture/conversation.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "store/cut.h"
#include "store/recycle.h"
#include "store/view.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define LOOK_INTERVAL (20 * NS_PER_MS)
/* How long the end waits for names that were asked for. A program that is exiting may be slow with
 * its first symbol, so that wait starts again with each answer. */
#define WAIT_FOR_ANSWERS_ON_STOP (3 * NS_PER_S)
#define WAIT_FOR_ANSWERS_ON_EXIT (10 * NS_PER_S)
#define WAIT_FOR_OPEN_ZONES (200 * NS_PER_MS)
/* A child that inherited the socket keeps the connection open when the program itself has gone. */
#define SILENCE_AFTER_DEATH NS_PER_S
enum { WAIT_FOR_DEATH_MS = 2000 };
/* Looks for triggers take at most one part in so many of the thread's time. */
enum { LOOKS_PER_COST = 10 };

static void publish(Capture *capture, CaptureState state, uint64_t zones)
{
    CaptureStatus *status = &capture->status;
    if (capture->ring)
        ring_problem(capture->ring, capture->recorder.problem, sizeof capture->recorder.problem);
    pthread_mutex_lock(&capture->status_lock);
    if (status->received_bytes != capture->received)
        capture->heard_at = clock_now();
    status->received_bytes = capture->received;
    status->zones = zones;
    status->state = state;
    text_copy(status->recording_problem, sizeof status->recording_problem,
              capture->recorder.problem);
    text_copy(status->trigger_warning, sizeof status->trigger_warning,
              capture->window.unseen.message);
    status->triggers_were_seen = capture->window.has_seen_all;
    if (state == CAPTURE_ENDED) {
        status->end_reason = capture->reason;
        status->exit = capture->exit;
        status->recording_stamp = capture->recorder.stamp;
        status->ended_at = clock_now();
        text_copy(status->detail, sizeof status->detail, capture->breach.message);
        pthread_cond_broadcast(&capture->ended);
    }
    pthread_mutex_unlock(&capture->status_lock);
}

static void record_range(Capture *capture, TimeRange range)
{
    if (range.from != capture->recorded_range.from || range.to != capture->recorded_range.to)
        recorder_add(&capture->recorder, RECORD_KEPT, &range, sizeof range);
    capture->recorded_range = range;
}

/* A reason that is known already is kept. */
static void end_with(Capture *capture, EndReason reason)
{
    if (capture->reason == END_NONE)
        capture->reason = reason;
}

/* Needs the lock. While an earlier burst is being written, this one stays in the window and later
 * events join it, unless its memory is needed. */
static void save_due_burst(Capture *capture, bool is_tight)
{
    EventSaver *saver = &capture->saver;
    bool is_busy = saver->is_busy;
    if (!capture->window.bursts.is_due || (is_busy && !is_tight))
        return;
    Burst burst = burst_take(&capture->window.bursts, clock_now());
    if (!event_files_reserve(saver->files, &burst))
        return;
    Trace *snapshot =
        is_busy ? NULL : builder_snapshot(decoder_builder(capture->decoder), capture->own);
    if (snapshot)
        event_saver_start(saver, snapshot, &burst);
    else
        event_files_give_up(saver->files, &burst,
                            is_busy ? "memory ran short while an earlier file was being written; "
                                      "raise memory_limit_mb"
                                    : "there was no memory to save an event with");
}

/* A capture that can drop events tries to stay in memory, without moving any to disk. */
static size_t tight_limit(const Capture *capture)
{
    size_t limit = budget_limit(capture->data), ceiling = capture->memory_ceiling;
    return ceiling && (!limit || ceiling < limit) ? ceiling : limit;
}

static void look(Capture *capture, bool is_tight)
{
    int64_t began = clock_now();
    capture_lock(capture);
    window_look(&capture->window, began, is_tight, capture->own);
    save_due_burst(capture, is_tight);
    capture->dropped_zones = decoder_status(capture->decoder)->zones -
                             trace_count(decoder_builder(capture->decoder)->trace, TABLE_ZONES);
    capture_unlock(capture);
    if (is_tight && capture->ring)
        ring_hurry(capture->ring);
    size_t used = budget_used(capture->data), limit = tight_limit(capture);
    size_t step = used < limit ? (limit - used) / 8 : 0;
    if (is_tight || used + step < capture->tight_above)
        capture->tight_above = used + step;
    int64_t pause = (clock_now() - began) * LOOKS_PER_COST;
    capture->look_at = began + (pause > LOOK_INTERVAL ? pause : LOOK_INTERVAL);
}

static void settle_start(Capture *capture)
{
    StartTime start;
    if (!capture->start_is_settled && start_time_estimate_find(&capture->start_estimate, &start)) {
        recorder_add(&capture->recorder, RECORD_START, &start, sizeof start);
        capture_lock(capture);
        decoder_set_start(capture->decoder, start.wall_ns, start.error_ns);
        capture_unlock(capture);
    }
    capture->start_is_settled = true;
}

static void end_for_memory(Capture *capture)
{
    capture->reason = END_MEMORY_LIMIT;
    if (!trace_check(decoder_builder(capture->decoder)->trace, &capture->breach))
        return;
    size_t limit = budget_refusing_share(capture->data);
    if (capture->memory_ceiling && limit >= capture->memory_ceiling &&
        limit != capture->status.memory_limit)
        error_set(
            &capture->breach, ERROR_OUT_OF_MEMORY,
            "live captures reached %.1f MiB, the most that TRACYD_MEMORY_LIMIT_MB leaves to them. "
            "For a longer one raise that, or give keep_last_s",
            (double)limit / MIB);
    else if (limit)
        error_set(&capture->breach, ERROR_OUT_OF_MEMORY,
                  "memory_limit_mb, %.1f, was reached. For a longer capture raise it, or give "
                  "%skeep_last_s",
                  (double)limit / MIB, capture->window.rules.keep_last_ns ? "a shorter " : "");
    else
        budget_explain(capture->data, &capture->breach);
    if (limit)
        budget_explain_disk(capture->data, &capture->breach);
}

/* False for a capture that keeps everything, since a look would free nothing. */
static bool is_memory_tight(const Capture *capture)
{
    size_t used = budget_used(capture->data), limit = tight_limit(capture);
    return limit && used > limit / 2 && used > capture->tight_above &&
           (capture->window.waiting || capture->window.rules.keep_last_ns);
}

static bool has_many_new_things(Capture *capture)
{
    const Builder *builder = decoder_builder(capture->decoder);
    return capture->window.rules.keep_last_ns && window_is_active(&capture->window) &&
           builder->trace->windowed && recycle_wants_drop(builder);
}

static bool take_frame(Capture *capture, const uint8_t *frame, size_t size)
{
    const DecoderStatus *status = decoder_status(capture->decoder);
    uint64_t decoded = status->decoded;
    int64_t arrived = clock_wall();
    capture_lock(capture);
    bool is_valid = decoder_feed_frame(capture->decoder, frame, size, &capture->breach);
    capture_unlock(capture);
    if (status->stored != UINT64_MAX && !capture->recorded_stop) {
        recorder_add(&capture->recorder, RECORD_STOP, &status->stored, sizeof status->stored);
        capture->recorded_stop = true;
    }
    recorder_add(&capture->recorder, RECORD_FRAME, frame, size);
    if (!capture->start_is_settled &&
        start_time_estimate_add(&capture->start_estimate, arrived, status->now,
                                status->decoded - decoded))
        settle_start(capture);

    if (status->out_of_memory && !capture->reason)
        end_for_memory(capture);
    else if (!capture->reason && is_memory_tight(capture))
        look(capture, true);
    else if (!capture->reason && has_many_new_things(capture))
        look(capture, false);
    return is_valid;
}

/* Returns false if the stream breaks the protocol. */
static bool take_frames(Capture *capture)
{
    size_t used = 0;
    while (capture->inbox_size - used >= sizeof(uint32_t)) {
        uint32_t size = wire_u32(capture->inbox + used);
        if (size > PACKED_FRAME_LIMIT)
            return fail(&capture->breach, ERROR_DAMAGED,
                        "the stream breaks protocol %u: a frame claims %u bytes",
                        capture->status.protocol, size);
        if (capture->inbox_size - used - sizeof size < size)
            break;
        if (!take_frame(capture, capture->inbox + used + sizeof size, size))
            return false;
        used += sizeof size + size;
    }
    capture->inbox_size -= used;
    memmove(capture->inbox, capture->inbox + used, capture->inbox_size);
    return true;
}

/* Returns whether the connection goes on. */
static bool receive(Capture *capture)
{
    ssize_t got = recv(capture->fd, capture->inbox + capture->inbox_size,
                       INBOX_SIZE - capture->inbox_size, 0);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    capture->inbox_size += (size_t)got;
    capture->received += (size_t)got;
    if (take_frames(capture))
        return true;
    end_with(capture, END_PROTOCOL_ERROR);
    return false;
}

/* Never blocks: the client may be blocked in sending to us. A dead socket shows in `receive`. */
static void send_queries(Capture *capture)
{
    for (;;) {
        if (capture->outbox_sent == capture->outbox_size) {
            capture_lock(capture);
            size_t count = decoder_take_queries(capture->decoder, capture->outbox, OUTBOX_QUERIES);
            decoder_note_sent(capture->decoder, capture->outbox, count);
            capture_unlock(capture);
            capture->outbox_sent = 0;
            capture->outbox_size = count * sizeof(Query);
            if (count == 0)
                return;
            recorder_add(&capture->recorder, RECORD_QUERIES, capture->outbox, capture->outbox_size);
        }
        ssize_t sent = send(capture->fd, (char *)capture->outbox + capture->outbox_sent,
                            capture->outbox_size - capture->outbox_sent, MSG_NOSIGNAL);
        if (sent <= 0)
            return;
        capture->outbox_sent += (size_t)sent;
    }
}

static void follow_controls(Capture *capture, int64_t now)
{
    Window *window = &capture->window;
    if (!capture->reason && window_is_active(window) && now >= capture->look_at)
        look(capture, false);
    /* A program that has said goodbye, or has died, is left to finish. */
    bool stops = (capture->stop_asked || window->done) && !capture->reason &&
                 !capture->terminated_at && !capture->died_at;
    capture_lock(capture);
    if (capture->start_asked && !capture->reason)
        window_start(window, now);
    if (stops) {
        decoder_stop_storing(capture->decoder, decoder_status(capture->decoder)->decoded);
        capture->reason = END_STOPPED;
    }
    capture_unlock(capture);
    record_range(capture, window->chosen);
}

static bool is_time_to_leave(Capture *capture, int64_t now)
{
    const DecoderStatus *status = decoder_status(capture->decoder);
    if (status->terminated && !capture->terminated_at)
        capture->terminated_at = now;
    if (capture->reason || (capture->stop_asked && status->terminated)) {
        capture->leave_at = MIN(capture->leave_at, now + WAIT_FOR_ANSWERS_ON_STOP);
    } else if (!status->terminated) {
        return false;
    } else if (status->answered != capture->answered || capture->leave_at == INT64_MAX) {
        capture->answered = status->answered;
        capture->leave_at = now + WAIT_FOR_ANSWERS_ON_EXIT;
    }
    if (status->awaited > 0)
        return now >= capture->leave_at;
    return capture->reason || status->crashed || !decoder_has_open_zones(capture->decoder) ||
           now - capture->terminated_at >= WAIT_FOR_OPEN_ZONES;
}

/* Returns whether there is something to receive. */
static bool wait_for_news(Capture *capture)
{
    bool has_timers = capture->died_at || capture->reason || capture->terminated_at ||
                      window_is_active(&capture->window);
    struct pollfd watched[] = {
        {capture->fd, capture->outbox_sent < capture->outbox_size ? POLLIN | POLLOUT : POLLIN},
        {capture->wake, POLLIN},
        {capture->died_at ? -1 : capture->process.fd, POLLIN},
    };
    poll(watched, COUNT_OF(watched), has_timers ? (int)(LOOK_INTERVAL / NS_PER_MS) : -1);
    if (watched[1].revents)
        eventfd_read(capture->wake, &(eventfd_t){0});
    if (watched[2].revents) {
        capture->died_at = clock_now();
        capture->exit = process_watch_status(&capture->process);
    }
    return watched[0].revents & ~POLLOUT;
}

static bool is_orphaned(const Capture *capture, int64_t now)
{
    return capture->died_at && now - MAX(capture->heard_at, capture->died_at) > SILENCE_AFTER_DEATH;
}

static void converse(Capture *capture)
{
    while (!wait_for_news(capture) || receive(capture)) {
        send_queries(capture);
        follow_controls(capture, clock_now());
        if (capture->window.waiting)
            publish(capture, CAPTURE_WAITING, 0);
        else
            publish(capture, CAPTURE_RECORDING,
                    decoder_status(capture->decoder)->zones - capture->dropped_zones);
        if (is_time_to_leave(capture, clock_now()) || is_orphaned(capture, clock_now()))
            break;
    }
    pthread_mutex_lock(&capture->status_lock);
    capture->status.has_hung_up = true;
    pthread_mutex_unlock(&capture->status_lock);
    Query farewell = {query_number(capture->status.protocol, QUERY_TERMINATE)};
    if (capture->outbox_sent % sizeof(Query) == 0)
        send(capture->fd, &farewell, sizeof farewell, MSG_NOSIGNAL);
    close(capture->fd);
}

static void find_exit(Capture *capture)
{
    bool is_leaving = !capture->reason;
    if (!capture->died_at &&
        process_watch_ended(&capture->process, is_leaving ? WAIT_FOR_DEATH_MS : 0))
        capture->exit = process_watch_status(&capture->process);
    if (capture->exit.kind != EXIT_UNKNOWN)
        recorder_add(&capture->recorder, RECORD_EXIT,
                     &(RecordedExit){capture->exit.kind, capture->exit.number},
                     sizeof(RecordedExit));
}

static void settle_reason(Capture *capture)
{
    const DecoderStatus *status = decoder_status(capture->decoder);
    if (capture->window.chosen.to != INT64_MAX && !status->crashed)
        end_with(capture, END_STOPPED);
    end_with(capture, status->crashed || exit_is_crash(capture->exit) ? END_CRASHED
                      : status->terminated                            ? END_EXITED
                                                                      : END_CONNECTION_LOST);
    capture_lock(capture);
    window_explain_miss(&capture->window,
                        capture->breach.message[0] ? &(Error){0} : &capture->breach);
    capture_unlock(capture);
}

/* The last burst is found in the finished trace, which has every name and the program's end. */
static void save_last_burst(Capture *capture, Trace *whole)
{
    BurstFinder *bursts = &capture->window.bursts;
    bool died = capture->reason == END_CRASHED || capture->reason == END_CONNECTION_LOST;
    burst_flush(bursts, whole, window_chosen(&capture->window), died);
    if (!bursts->is_due)
        return;
    Burst burst = burst_take(bursts, clock_now());
    if (event_files_reserve(capture->saver.files, &burst))
        event_files_save(capture->saver.files, whole, &burst);
}

/* Needs the lock. Sets the capture's trace. The ring and the last burst each get a view of it from
 * before it was cut to the window. Those are outside the server's budget, which may be full. */
static void finish_trace(Capture *capture, RingState *for_ring, Trace **for_burst)
{
    TimeRange kept = window_kept(&capture->window);
    *for_ring = (RingState){NULL, kept, decoder_status(capture->decoder)->now};
    Trace *trace = decoder_finish(capture->decoder, ALL_TIME, capture->reason, &capture->breach);
    decoder_free(capture->decoder);
    capture->decoder = NULL;
    if (!trace)
        return;
    if (capture->reason == END_PROTOCOL_ERROR) {
        trace->partial = true;
        text_copy(trace->warning, sizeof trace->warning, capture->breach.message);
    }
    trace->processes.items[0].exit = capture->exit;
    budget_allow_overdraft(trace->budget, true);
    for_ring->snapshot = capture->ring ? view_of_unfinished(NULL, trace) : NULL;
    *for_burst = capture->saver.files ? view_of_unfinished(NULL, trace) : NULL;
    bool is_cut = trace_cut(trace, kept) || fail_memory(&capture->breach, trace->budget);
    budget_allow_overdraft(trace->budget, false);
    if (is_cut)
        capture->trace = trace;
    else
        trace_release(trace);
}

static void finish(Capture *capture)
{
    /* A short program is over before its triggers have been looked for. */
    if (window_is_active(&capture->window))
        look(capture, false);
    settle_start(capture);
    find_exit(capture);
    process_watch_close(&capture->process);
    settle_reason(capture);
    record_range(capture, window_chosen(&capture->window));
    if (capture->ring)
        ring_stop(capture->ring);
    mem_free(capture->inbox);

    capture_lock(capture);
    RingState last;
    Trace *whole = NULL;
    finish_trace(capture, &last, &whole);
    capture_unlock(capture);
    if (capture->ring)
        ring_close(capture->ring, last, capture->recorder.problem,
                   sizeof capture->recorder.problem);
    capture->ring = NULL;
    recorder_close(&capture->recorder, capture->reason);
    event_saver_wait(&capture->saver);
    if (whole)
        save_last_burst(capture, whole);
    trace_release(whole);

    log_line("capture of %s, pid %llu, ended: %s. %s", capture->status.program,
             (unsigned long long)capture->status.pid, end_reason_name(capture->reason),
             capture->breach.message);
    publish(capture, CAPTURE_ENDED, capture->trace ? trace_count(capture->trace, TABLE_ZONES) : 0);
}

static bool take_ring_state(void *context, RingState *state)
{
    Capture *capture = context;
    capture_lock(capture);
    *state = (RingState){builder_snapshot(decoder_builder(capture->decoder), capture->own),
                         window_kept(&capture->window), decoder_status(capture->decoder)->now};
    capture_unlock(capture);
    return state->snapshot != NULL;
}

static void start_ring(Capture *capture)
{
    Recorder *recorder = &capture->recorder;
    Error error;
    if (!recorder->is_ring || recorder->fd < 0)
        return;
    capture->ring = ring_start(recorder, take_ring_state, capture, capture->own, &error);
    if (!capture->ring)
        text_copy(recorder->problem, sizeof recorder->problem, error.message);
}

void conversation_run(void *context)
{
    Capture *capture = context;
    budget_set_urgent(true);
    thread_set_activity("capture", capture->status.program);
    start_ring(capture);
    converse(capture);
    finish(capture);
}
