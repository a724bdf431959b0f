#include "client/bridge.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "client/launch.h"
#include "client/local_files.h"
#include "server/http/body.h"
#include "server/mcp/call.h"
#include "server/mcp/rpc.h"
#include "server/mcp/wire.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

/* For requests that were piped in just before the end of input. */
#define END_OF_INPUT_GRACE (5 * NS_PER_S)

/* A message on its way to the server and back. It lives in its own budget. */
typedef struct Errand {
    Budget *budget;
    const char *id; /* as JSON, or NULL */
    bool is_notification;
    Client client;
    const char *allowed_dirs;
    const char *message, *headers[MOST_CLIENT_HEADERS + 1];
    size_t size, header_count;
    bool lacks_memory;
    HttpResponse response;
    Buffer body;   /* of an event stream, only the line that is not complete yet */
    bool answered; /* by an event */
    Progress progress;
    LIST_ENTRY(Errand) link;
} Errand;

/* Belongs to the main thread. */
typedef struct {
    const Settings *settings;
    char program[PATH_MAX], directory[PATH_MAX];
    Client remote; /* if the settings have a URL */
    SessionId session;
    const char *version; /* from the handshake, or NULL */
} Bridge;

static LIST_HEAD(, Errand) errands;
static pthread_mutex_t errands_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t errand_ended = PTHREAD_COND_INITIALIZER;
static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;

static void emit(const Errand *errand, const char *message, size_t size)
{
    pthread_mutex_lock(&output_lock);
    if (!errand->progress.cancelled && write_all(STDOUT_FILENO, message, size))
        write_all(STDOUT_FILENO, "\n", 1);
    pthread_mutex_unlock(&output_lock);
}

static void emit_failure(const Errand *errand, const Error *error)
{
    if (errand->progress.cancelled)
        return;
    error_print(stderr, "tracyd", error);
    Json json = {.out.budget = errand->budget};
    rpc_write_error(&(Rpc){errand->id, .out = &json}, RPC_INTERNAL_ERROR, error->message, NULL);
    if (!errand->is_notification && !json.out.failed)
        emit(errand, json.out.data, json.out.size);
}

/* The server writes each event's data as one line. Only its response has an id at the start. */
static void copy_event(Errand *errand)
{
    static const char response[] = "{\"jsonrpc\":\"2.0\",\"id\":";
    const char *data = text_after(buffer_text(&errand->body), "data: ");
    if (data) {
        emit(errand, data, strlen(data));
        errand->answered |= text_after(data, response) != NULL;
    }
    buffer_truncate(&errand->body, 0);
}

static bool receive(void *context, const void *data, size_t size, Error *error)
{
    Errand *errand = context;
    const char *at = data, *end = at + size, *newline;
    while (errand->response.is_event_stream && (newline = memchr(at, '\n', (size_t)(end - at)))) {
        if (!client_keep_body(&errand->body, at, (size_t)(newline - at), error))
            return false;
        copy_event(errand);
        at = newline + 1;
    }
    return client_keep_body(&errand->body, at, (size_t)(end - at), error);
}

static bool copy_answer(const Errand *errand, Error *error)
{
    const Buffer *body = &errand->body;
    if (errand->response.is_event_stream)
        return errand->answered ||
               fail(error, ERROR_IO, "the server ended its answer before the result");
    if (body->size == 0 && http_succeeded(&errand->response))
        return true;
    /* A refusal by the HTTP layer is not JSON-RPC, and nor is the page of a proxy. */
    if (text_after(buffer_text(body) + (buffer_text(body)[0] == '['), "{\"jsonrpc\"")) {
        emit(errand, body->data, body->size);
        return true;
    }
    Error cause;
    client_read_refusal(errand->response.status, body, &cause);
    return fail(error, ERROR_IO, "HTTP %ld: %s", errand->response.status, cause.message);
}

/* The agent can mend a file that was not uploaded, so it gets the error as that of the tool. */
static void emit_tool_failure(const Errand *errand, const cJSON *params, const Error *error)
{
    Json json = {.out.budget = errand->budget};
    mcp_write_tool_failure(&(Rpc){errand->id, .modern = mcp_meta_version(params), .out = &json},
                           error);
    if (!json.out.failed)
        emit(errand, json.out.data, json.out.size);
}

/* Rewrites a call that opens local files so that it names their uploads. Returns whether the
 * message is still to be sent. */
static bool upload_files(Errand *errand)
{
    cJSON *message = cJSON_Parse(errand->message);
    const cJSON *params = body_member(message, "params");
    const char *method = member_text(message, "method"), *name = member_text(params, "name");
    Error error;
    const Tool *tool = errand->id && name && method && strcmp(method, "tools/call") == 0
                           ? tool_find(name, &error)
                           : NULL;
    Uploader uploader = {&errand->client, errand->allowed_dirs, errand->budget, &errand->progress};
    bool done =
        !tool || upload_local_files(&uploader, tool,
                                    cJSON_GetObjectItemCaseSensitive(params, "arguments"), &error);
    if (done && uploader.count) {
        char *text = cJSON_PrintUnformatted(message);
        errand->message = text ? mem_string(errand->budget, text) : NULL;
        errand->size = text ? strlen(text) : 0;
        done = errand->message || fail_memory(&error, errand->budget);
        cJSON_free(text);
    }
    if (!done)
        emit_tool_failure(errand, params, &error);
    cJSON_Delete(message);
    return done;
}

static bool carry(Errand *errand, Error *error)
{
    if (errand->client.is_remote && !upload_files(errand))
        return true;
    HttpRequest request = {"POST",
                           "/mcp",
                           errand->headers,
                           .body = errand->message,
                           .body_size = errand->size,
                           .receive = receive,
                           .context = errand};
    if (!client_send(&errand->client, request, &errand->progress, &errand->response, error))
        return errand->answered;
    return copy_answer(errand, error);
}

static void run_errand(void *context)
{
    Errand *errand = context;
    Error error;
    if (!carry(errand, &error))
        emit_failure(errand, &error);
    pthread_mutex_lock(&errands_lock);
    LIST_REMOVE(errand, link);
    budget_release(errand->budget);
    pthread_cond_signal(&errand_ended);
    pthread_mutex_unlock(&errands_lock);
}

/* Hanging up cancels a modern request, and the notification, which is passed on, a legacy one.
 * A NULL id stands for all. */
static void cancel_errands(const char *id)
{
    Errand *errand;
    pthread_mutex_lock(&errands_lock);
    LIST_FOREACH (errand, &errands, link) {
        if (!id || (errand->id && strcmp(errand->id, id) == 0))
            progress_cancel(&errand->progress);
    }
    pthread_mutex_unlock(&errands_lock);
}

static void wait_for_errands(int64_t patience_ns)
{
    int64_t deadline = clock_now() + patience_ns;
    pthread_mutex_lock(&errands_lock);
    while (!LIST_EMPTY(&errands) && clock_wait(&errand_ended, &errands_lock, deadline)) {
    }
    pthread_mutex_unlock(&errands_lock);
}

/* A value that no header can carry is left out, and the server then says what it misses. */
static void add_header(Errand *errand, const char *name, const char *value)
{
    if (!value || !*value || strpbrk(value, "\r\n") || errand->header_count == MOST_CLIENT_HEADERS)
        return;
    Buffer header = {.budget = errand->budget};
    buffer_printf(&header, "%s: %s", name, value);
    errand->headers[errand->header_count++] = header.data;
    errand->lacks_memory |= header.failed;
}

static void write_headers(const Bridge *bridge, const Rpc *rpc, Errand *errand)
{
    const char *modern_version = mcp_meta_version(rpc->params);
    add_header(errand, "Content-Type", "application/json");
    add_header(errand, "Accept", "application/json, text/event-stream");
    add_header(errand, "X-Tracyd-Directory", bridge->directory);
    add_header(errand, "Mcp-Session-Id", bridge->session.text);
    add_header(errand, "MCP-Protocol-Version", modern_version ? modern_version : bridge->version);
    if (!modern_version || !rpc->method)
        return;
    add_header(errand, "Mcp-Method", rpc->method);
    const char *name_member = mcp_name_member(rpc->method);
    const char *name = name_member ? member_text(rpc->params, name_member) : NULL;
    Buffer encoded = {.budget = errand->budget};
    if (name)
        mcp_encode_name(&encoded, name);
    add_header(errand, "Mcp-Name", encoded.data);
    errand->lacks_memory |= encoded.failed;
}

/* The server judges the line. We read only what the transport needs, and leniently. */
static void read_message(Bridge *bridge, const char *line, Errand *errand)
{
    cJSON *message = cJSON_Parse(line);
    Rpc rpc = {.method = member_text(message, "method"), .params = body_member(message, "params")};
    errand->id = rpc_identifier(errand->budget, body_member(message, "id"));
    errand->is_notification = rpc.method && !body_member(message, "id");
    const char *cancelled = rpc_identifier(errand->budget, body_member(rpc.params, "requestId"));
    if (rpc.method && strcmp(rpc.method, "initialize") == 0)
        bridge->version = mcp_negotiate(rpc.params);
    else if (rpc.method && strcmp(rpc.method, "notifications/cancelled") == 0 && cancelled)
        cancel_errands(cancelled);
    write_headers(bridge, &rpc, errand);
    cJSON_Delete(message);
}

static bool prepare_errand(Bridge *bridge, const char *line, size_t size, Errand *errand,
                           Error *error)
{
    const Settings *settings = bridge->settings;
    read_message(bridge, line, errand);
    errand->message = mem_copy(errand->budget, line, size + 1);
    errand->size = size;
    errand->allowed_dirs = settings->allowed_dirs;
    errand->client = bridge->remote;
    if (!errand->message || errand->lacks_memory)
        return fail_memory(error, errand->budget);
    return settings->url ||
           launch_server_if_needed(&errand->client, bridge->program, settings, error);
}

/* Returns false only if it cannot even tell the host what went wrong. */
static bool start_errand(Bridge *bridge, const char *line, size_t size, Error *error)
{
    Budget *budget;
    Errand *errand = mem_with_own_budget(NULL, sizeof *errand, &budget, error);
    if (!errand)
        return false;
    errand->budget = errand->body.budget = budget;
    if (!prepare_errand(bridge, line, size, errand, error)) {
        emit_failure(errand, error);
        budget_release(budget);
        return true;
    }
    pthread_mutex_lock(&errands_lock);
    LIST_INSERT_HEAD(&errands, errand, link);
    pthread_mutex_unlock(&errands_lock);
    pthread_t thread;
    if (thread_start(&thread, "mcp errand", run_errand, errand, error))
        pthread_detach(thread);
    else
        run_errand(errand);
    return true;
}

bool bridge_run(const Settings *settings, Error *error)
{
    Bridge bridge = {settings, .session = mcp_new_session()};
    if (!realpath("/proc/self/exe", bridge.program))
        return fail_errno(error, errno, "cannot find this program's own file");
    if (settings->url && !client_at_url(&bridge.remote, settings->url, settings, error))
        return false;
    if (settings->url || !getcwd(bridge.directory, sizeof bridge.directory))
        bridge.directory[0] = '\0';

    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (ssize_t size; ok && (size = getline(&line, &capacity, stdin)) > 0;)
        if (strspn(line, " \t\r\n") < (size_t)size)
            ok = start_errand(&bridge, line, (size_t)size, error);
    free(line);

    wait_for_errands(END_OF_INPUT_GRACE);
    cancel_errands(NULL);
    wait_for_errands(3 * NS_PER_S);
    return ok;
}
