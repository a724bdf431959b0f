#include "capture/capture.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/thread.h"
#include "capture/connect.h"
#include "capture/conversation.h"
#include "store/cut.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define STALL_SILENCE (10 * NS_PER_S) /* an idle client sends something every five */
/* What a capture needs before its first event. */
#define SMALLEST_LIMIT MIB

static void destroy(Capture *capture)
{
    if (capture->wake >= 0)
        close(capture->wake);
    decoder_free(capture->decoder);
    trace_release(capture->trace);
    event_files_release(capture->status.event_files);
    budget_release(capture->data);
    pthread_mutex_destroy(&capture->status_lock);
    pthread_mutex_destroy(&capture->turnstile);
    pthread_mutex_destroy(&capture->data_lock);
    pthread_cond_destroy(&capture->ended);
    budget_release(capture->own);
}

/* Whatever can be refused is asked for before the handshake, which spends a client's connection. */
static Capture *prepare(const CaptureOptions *options, Budget *parent, Error *error)
{
    Budget *own;
    Capture *capture = mem_with_own_budget(parent, sizeof *capture, &own, error);
    if (!capture)
        return NULL;
    pthread_mutex_init(&capture->status_lock, NULL);
    pthread_mutex_init(&capture->turnstile, NULL);
    pthread_mutex_init(&capture->data_lock, NULL);
    pthread_cond_init(&capture->ended, NULL);
    capture->own = own;
    capture->status.event_files = capture->saver.files = event_files_retain(options->event_files);
    capture->memory_ceiling = options->memory_ceiling;
    size_t limit = options->memory_limit;
    limit = capture->status.memory_limit = limit && limit < SMALLEST_LIMIT ? SMALLEST_LIMIT : limit;
    capture->data = budget_new(options->data_parent ? options->data_parent : parent, limit);
    capture->inbox = mem_alloc(own, INBOX_SIZE);
    capture->recorded_range = ALL_TIME;
    capture->leave_at = INT64_MAX;
    capture->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (capture->wake < 0)
        error_set_errno(error, errno, "cannot open a descriptor");
    else if (!capture->data || !capture->inbox || !budget_charge(capture->data, SMALLEST_LIMIT))
        budget_explain(capture->inbox ? capture->data : own, error);
    else
        return capture;
    destroy(capture);
    return NULL;
}

static void describe(Capture *capture, const Connection *connection, uint16_t port)
{
    CaptureStatus *status = &capture->status;
    const Welcome *welcome = &connection->greeting.welcome;
    status->state = capture->window.waiting ? CAPTURE_WAITING : CAPTURE_RECORDING;
    text_copy(status->address, sizeof status->address, connection->address);
    status->port = port;
    text_copy(status->program, sizeof status->program, welcome->program);
    host_in(welcome->host_info, status->host, sizeof status->host);
    status->pid = welcome->pid;
    status->protocol = connection->greeting.protocol;
    status->on_demand = welcome->flags & WELCOME_ON_DEMAND;
    status->started_wall = connection->greeting.wall_ns;
    text_copy(status->recording, sizeof status->recording, capture->recorder.path);
    text_copy(status->recording_problem, sizeof status->recording_problem,
              capture->recorder.problem);
    capture->heard_at = clock_now();
}

static bool begin(Capture *capture, const Connection *connection, const CaptureOptions *options,
                  Error *error)
{
    capture->fd = connection->fd;
    capture->decoder = decoder_new(&connection->greeting, capture->data, error);
    if (!capture->decoder)
        return false;
    if (options->fetch_source)
        decoder_fetch_source(capture->decoder);
    KeepRules rules = {options->start_on,    options->stop_on,      options->start_after_ns,
                       options->duration_ns, options->keep_last_ns, options->save_on};
    capture->window = window_new(&rules, capture->decoder, clock_now());
    recorder_open(&capture->recorder, &options->recording,
                  &(Hello){connection->greeting, options->keep_last_ns});
    describe(capture, connection, options->port);
    capture->start_estimate = start_time_estimate_new(&connection->greeting);
    capture->start_is_settled = capture->status.on_demand; /* by the handshake itself */
    uint64_t pid = connection->greeting.boot_id[0] ? capture->status.pid : 0;
    if (capture->process.fd < 0 || pid != (uint64_t)capture->process.pid) {
        process_watch_close(&capture->process);
        capture->process = process_watch_client(pid, options->port, capture->own);
    }
    if (thread_start(&capture->thread, "capture", conversation_run, capture, error))
        return true;
    recorder_close(&capture->recorder, END_STOPPED);
    return false;
}

static Capture *open_capture(const CaptureOptions *options, Budget *parent, Progress *progress,
                             Error *error)
{
    Capture *capture = prepare(options, parent, error);
    if (!capture)
        return NULL;
    Destination destination = {options->address, options->port, options->retry_ns,
                               options->protocol_hint};
    /* After the handshake a program may be gone before it can be looked at. */
    capture->process =
        process_watch_client((uint64_t)options->local_pid, options->port, capture->own);
    Connection connection;
    bool connected = connection_open(&destination, &connection, progress, error);
    budget_refund(capture->data, SMALLEST_LIMIT);
    if (connected && begin(capture, &connection, options, error))
        return capture;
    if (connected)
        close(connection.fd);
    process_watch_close(&capture->process);
    destroy(capture);
    return NULL;
}

Capture *capture_connect(const CaptureOptions *options, Budget *parent, Progress *progress,
                         Error *error)
{
    budget_set_urgent(true);
    Capture *capture = open_capture(options, parent, progress, error);
    budget_set_urgent(false);
    return capture;
}

void capture_status(Capture *capture, CaptureStatus *status)
{
    pthread_mutex_lock(&capture->status_lock);
    *status = capture->status;
    status->stalled =
        status->state != CAPTURE_ENDED && clock_now() - capture->heard_at > STALL_SILENCE;
    pthread_mutex_unlock(&capture->status_lock);
    status->memory_bytes = budget_resident(capture->data);
    status->spilled_bytes = budget_spilled(capture->data);
}

Trace *capture_snapshot(Capture *capture, Budget *parent, Error *error)
{
    TimeRange kept = ALL_TIME;
    Trace *trace = NULL;
    capture_lock(capture);
    if (capture->decoder) {
        trace = builder_snapshot(decoder_builder(capture->decoder), parent);
        kept = window_kept(&capture->window);
    } else if (capture->trace) {
        trace = trace_retain(capture->trace);
    }
    capture_unlock(capture);
    if (trace && trace_cut(trace, kept))
        return trace;
    trace_release(trace);
    budget_explain(parent, error);
    return NULL;
}

void capture_start(Capture *capture)
{
    capture->start_asked = true;
    eventfd_write(capture->wake, 1);
}

void capture_stop(Capture *capture)
{
    capture->stop_asked = true;
    eventfd_write(capture->wake, 1);
}

bool capture_wait(Capture *capture, int64_t deadline)
{
    pthread_mutex_lock(&capture->status_lock);
    while (capture->status.state != CAPTURE_ENDED &&
           clock_wait(&capture->ended, &capture->status_lock, deadline))
        continue;
    bool has_ended = capture->status.state == CAPTURE_ENDED;
    pthread_mutex_unlock(&capture->status_lock);
    return has_ended;
}

void capture_free(Capture *capture)
{
    capture_stop(capture);
    pthread_join(capture->thread, NULL);
    destroy(capture);
}
