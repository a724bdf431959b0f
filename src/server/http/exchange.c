#include "server/http/exchange.h"

#include "server/http/body.h"
#include "server/http/describe.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define X(constant, name) name,
const char *const header_names[HEADER_COUNT] = {REQUEST_HEADERS(X)};
#undef X

Exchange *exchange_new(Server *server)
{
    Budget *budget = budget_new(server->service->budget, 0);
    if (!budget)
        return NULL;
    /* A server that is full must still hear unload_capture, and a health check evicts nothing. */
    budget_allow_overdraft(budget, true);
    Exchange *exchange = mem_alloc(budget, sizeof *exchange);
    if (!exchange) {
        budget_release(budget);
        return NULL;
    }
    *exchange = (Exchange){
        server,
        budget,
        {.socket = -1, .body.budget = budget},
        {.status = 200, .content_type = "application/json", .file = -1, .json.out.budget = budget},
    };
    return exchange;
}

static void close_file(Response *response)
{
    if (response->file >= 0)
        close(response->file);
    response->file = -1;
}

void exchange_free(Exchange *exchange)
{
    if (exchange->request.sink)
        exchange->request.sink->close(exchange->request.sink);
    close_file(&exchange->response);
    if (exchange->response.stream)
        exchange->response.stream->close(exchange->response.stream);
    if (exchange->response.reply.json)
        reply_free(&exchange->response.reply);
    budget_release(exchange->budget);
}

/* Blanks around a value are no part of it, but libmicrohttpd leaves those at the end. */
void exchange_set_header(Exchange *exchange, Header header, const char *value)
{
    size_t size = value ? strlen(value) : 0;
    while (size > 0 && strchr(" \t", value[size - 1]))
        size--;
    Buffer trimmed = {.budget = exchange->budget};
    if (value && value[size])
        buffer_add(&trimmed, value, size);
    exchange->request.headers[header] = trimmed.data ? trimmed.data : value;
}

bool exchange_add_body(Exchange *exchange, const void *data, size_t size)
{
    Request *request = &exchange->request;
    if (request->sink)
        return request->sink->add(request->sink, data, size);
    request->too_large |= size > MAX_BODY_BYTES - request->body.size;
    if (!request->too_large)
        buffer_add(&request->body, data, size);
    return false;
}

void exchange_add_header(Exchange *exchange, const char *name, const char *value)
{
    Response *response = &exchange->response;
    if (response->header_count < MAX_RESPONSE_HEADERS) {
        response->headers[response->header_count].name = name;
        response->headers[response->header_count++].value = value;
    }
}

void exchange_fail(Exchange *exchange, const Error *error)
{
    Response *response = &exchange->response;
    close_file(response);
    buffer_free(&response->json.out);
    response->json = (Json){.out.budget = exchange->budget};
    response->status = error_http_status(error->code);
    response->content_type = "application/json";
    write_error_body(&response->json, error);
    if (error->code == ERROR_UNAUTHORIZED)
        exchange_add_header(exchange, "WWW-Authenticate", "Bearer");
}

const char *exchange_body(const Exchange *exchange, size_t *size)
{
    const Response *response = &exchange->response;
    *size = response->reply.json ? response->reply.size : response->json.out.size;
    return response->reply.json ? response->reply.json : buffer_text(&response->json.out);
}

static bool server_runs(Progress *progress)
{
    const Exchange *exchange = progress->context;
    return !exchange->server->health.stopping;
}

static bool caller_waits(Progress *progress)
{
    const Exchange *exchange = progress->context;
    struct pollfd connection = {.fd = exchange->request.socket, .events = POLLRDHUP};
    return server_runs(progress) && poll(&connection, 1, 0) <= 0;
}

void exchange_watch(Exchange *exchange, Progress *progress, bool stop_on_hang_up)
{
    *progress = (Progress){.poll = stop_on_hang_up ? caller_waits : server_runs, exchange};
}

/* The address that the caller used, or NULL if its Host is more than a name and a port. A proxy
 * that adds TLS says so in a header. */
static const char *callers_url(const Request *request, char url[URL_SIZE])
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:[]";
    const char *host = request->headers[HEADER_HOST];
    const char *scheme = request->headers[HEADER_FORWARDED_PROTO];
    scheme = scheme && strcasecmp(scheme, "https") == 0 ? "https" : "http";
    return host && *host && !host[strspn(host, plain)] &&
                   snprintf(url, URL_SIZE, "%s://%s", scheme, host) < URL_SIZE
               ? url
               : NULL;
}

bool exchange_invoke(Exchange *exchange, Invocation invocation, Reply *reply, Error *error)
{
    Server *server = exchange->server;
    const char *watch = exchange->request.headers[HEADER_WATCH];
    invocation.only_watches = watch && strcmp(watch, "1") == 0;
    invocation.directory = exchange->request.headers[HEADER_DIRECTORY];
    char url[URL_SIZE];
    invocation.url = callers_url(&exchange->request, url);

    bool ok;
    if (++server->running_calls > MAX_RUNNING_CALLS)
        ok = fail(error, ERROR_AT_CAPACITY, "%d calls are running already. Retry in a moment",
                  MAX_RUNNING_CALLS);
    else if (server->health.stopping)
        ok = fail(error, ERROR_CANCELLED, "the server is stopping. Retry when it has restarted");
    else
        ok = tool_invoke(server->service, &invocation, reply, error);
    server->running_calls--;
    return ok;
}
