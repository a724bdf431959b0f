#include "server/listener.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "server/http/connections.h"
#include "server/routes.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define CLIENT_PATIENCE (60 * NS_PER_S)
#define LINGER_PATIENCE (2 * NS_PER_S)
#define STOP_PATIENCE (2 * NS_PER_S)

enum { NEARBY_PORTS = 16, MAX_CONNECTIONS = 4 * MAX_RUNNING_CALLS, STREAM_BLOCK = 16384 };
enum { FILE_BLOCK = 1 << 18 };

struct Http {
    Server *server;
    struct MHD_Daemon *daemon;
    Connections connections;
    atomic_uint responding;
};

/* An exchange on its way through the library. It lives in the exchange's budget. */
typedef struct {
    Exchange *exchange;
    Connection *connection;
    bool refused, answered;
    Buffer unsent; /* of a stream */
    size_t sent;
    bool stream_ended;
} Transfer;

int http_listen(Address *address, Error *error)
{
    unsigned preferred = address_port(address);
    int fd = address_listen(address);
    for (unsigned step = 1; fd < 0 && errno == EADDRINUSE && step <= NEARBY_PORTS; step++) {
        bool nearby = step < NEARBY_PORTS && preferred + step <= UINT16_MAX;
        address_set_port(address, nearby ? preferred + step : 0);
        fd = address_listen(address);
    }
    if (fd < 0)
        error_set_errno(error, errno, "cannot listen on %s", address_format(address).text);
    else
        getsockname(fd, &address->any, &(socklen_t){sizeof *address});
    return fd;
}

static void on_connection(void *context, struct MHD_Connection *link, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    Http *http = context;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        int socket = MHD_get_connection_info(link, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        *state = connections_add(&http->connections, socket);
        http->server->connections++;
    } else {
        if (*state)
            connections_remove(&http->connections, *state);
        http->server->connections--;
    }
}

static Transfer *begin_transfer(Http *http, struct MHD_Connection *link, const char *method,
                                const char *path)
{
    Connection *connection =
        MHD_get_connection_info(link, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    Exchange *exchange = connection ? exchange_new(http->server) : NULL;
    if (!exchange)
        return NULL;
    Transfer *transfer = mem_alloc(exchange->budget, sizeof *transfer);
    if (!transfer) {
        exchange_free(exchange);
        return NULL;
    }
    *transfer = (Transfer){exchange, connection, .unsent.budget = exchange->budget};

    Request *request = &exchange->request;
    request->method = method;
    request->path = path;
    for (Header i = 0; i < HEADER_COUNT; i++)
        exchange_set_header(exchange, i,
                            MHD_lookup_connection_value(link, MHD_HEADER_KIND, header_names[i]));
    request->has_query = MHD_get_connection_values(link, MHD_GET_ARGUMENT_KIND, NULL, NULL) > 0;
    request->from_owner = connection_from_owner(connection);
    request->socket = connection->socket;
    return transfer;
}

/* It must block: the library calls again at once if there is nothing to send. */
static ssize_t read_stream(void *context, uint64_t position, char *out, size_t capacity)
{
    (void)position;
    Transfer *transfer = context;
    Stream *stream = transfer->exchange->response.stream;
    Buffer *unsent = &transfer->unsent;
    while (transfer->sent == unsent->size) {
        if (transfer->stream_ended)
            return MHD_CONTENT_READER_END_OF_STREAM;
        buffer_truncate(unsent, transfer->sent = 0);
        connection_set_working(transfer->connection, true);
        transfer->stream_ended = !stream->next(stream, unsent);
        connection_set_working(transfer->connection, false);
        if (unsent->failed)
            return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t left = unsent->size - transfer->sent, size = left < capacity ? left : capacity;
    memcpy(out, unsent->data + transfer->sent, size);
    transfer->sent += size;
    return (ssize_t)size;
}

/* A large file may take any time, as long as the client keeps reading. */
static ssize_t read_file(void *context, uint64_t position, char *out, size_t capacity)
{
    Transfer *transfer = context;
    connection_set_working(transfer->connection, false);
    ssize_t size = read_at(transfer->exchange->response.file, out, capacity, position);
    return size > 0 ? size : MHD_CONTENT_READER_END_WITH_ERROR;
}

static struct MHD_Response *make_body(Transfer *transfer, bool *is_empty)
{
    const Response *response = &transfer->exchange->response;
    struct stat status;
    *is_empty = false;
    if (response->file >= 0)
        return fstat(response->file, &status) == 0
                   ? MHD_create_response_from_callback((uint64_t)status.st_size, FILE_BLOCK,
                                                       read_file, transfer, NULL)
                   : NULL;
    if (response->stream)
        return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream,
                                                 transfer, NULL);
    size_t size;
    const char *body = exchange_body(transfer->exchange, &size);
    *is_empty = size == 0;
    return MHD_create_response_from_buffer(size, (void *)body, MHD_RESPMEM_PERSISTENT);
}

static enum MHD_Result respond(struct MHD_Connection *link, Transfer *transfer)
{
    const Response *response = &transfer->exchange->response;
    bool is_empty;
    struct MHD_Response *out = make_body(transfer, &is_empty);
    if (!out)
        return MHD_NO;
    if (!is_empty)
        MHD_add_response_header(out, "Content-Type", response->content_type);
    MHD_add_response_header(out, "Cache-Control", "no-store");
    MHD_add_response_header(out, "X-Content-Type-Options", "nosniff");
    for (size_t i = 0; i < response->header_count; i++)
        MHD_add_response_header(out, response->headers[i].name, response->headers[i].value);
    enum MHD_Result queued = MHD_queue_response(link, response->status, out);
    MHD_destroy_response(out);
    return queued;
}

/* Called for the headers, for each piece of the body, and once more when that is complete. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *link, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state)
{
    (void)version;
    Http *http = context;
    Transfer *transfer = *state;
    if (!transfer) {
        thread_prepare();
        *state = transfer = begin_transfer(http, link, method, path);
        if (!transfer)
            return MHD_NO;
        connection_set_working(transfer->connection, false);
        transfer->refused = !routes_admit(transfer->exchange);
        return transfer->refused ? respond(link, transfer) : MHD_YES;
    }
    if (*size) {
        if (exchange_add_body(transfer->exchange, data, *size))
            connection_set_working(transfer->connection, false);
        *size = 0;
        return MHD_YES;
    }
    http->responding++;
    transfer->answered = true;
    connection_set_working(transfer->connection, true);
    routes_answer(transfer->exchange);
    connection_set_working(transfer->connection, false);
    return respond(link, transfer);
}

/* Closing on a client that is still sending would reset the connection, and lose the refusal. */
static void discard_input(int socket)
{
    shutdown(socket, SHUT_WR);
    char unused[16384];
    struct pollfd input = {.fd = socket, .events = POLLIN};
    int64_t deadline = clock_now() + LINGER_PATIENCE, left;
    while ((left = deadline - clock_now()) > 0 && poll(&input, 1, (int)(left / NS_PER_MS)) > 0 &&
           recv(socket, unused, sizeof unused, 0) > 0) {
    }
}

static void on_completed(void *context, struct MHD_Connection *link, void **state,
                         enum MHD_RequestTerminationCode outcome)
{
    (void)link;
    Http *http = context;
    Transfer *transfer = *state;
    if (!transfer)
        return;
    if (transfer->refused && outcome == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        discard_input(transfer->connection->socket);
    http->responding -= transfer->answered;
    exchange_free(transfer->exchange);
    *state = NULL;
}

/* Raises the limit on descriptors, and gives connections a quarter of it. */
static unsigned connection_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0)
        files.rlim_cur = files.rlim_max;
    return files.rlim_cur / 4 < MAX_CONNECTIONS ? (unsigned)files.rlim_cur / 4 : MAX_CONNECTIONS;
}

Http *http_start(Server *server, int listener, Error *error)
{
    Http *http = calloc(1, sizeof *http);
    if (!http) {
        close(listener);
        budget_explain(NULL, error);
        return NULL;
    }
    http->server = server;
    connections_init(&http->connections, connection_limit());
    /* The library's own limit turns newcomers away. It is above ours, which makes room for them,
     * because a dropped connection takes a moment to go. */
    http->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, http, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
        3 * http->connections.limit, MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, http, MHD_OPTION_END);
    if (http->daemon)
        return http;
    error_set_errno(error, errno, "cannot start the HTTP server");
    free(http);
    return NULL;
}

void http_drop_slow_clients(Http *http, int64_t now)
{
    connections_drop_older(&http->connections, now - CLIENT_PATIENCE);
}

void http_stop(Http *http)
{
    for (int64_t deadline = clock_now() + STOP_PATIENCE;
         http->responding && clock_now() < deadline;)
        clock_sleep(2 * NS_PER_MS);
    MHD_stop_daemon(http->daemon);
    free(http);
}
