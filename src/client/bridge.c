#include "client/bridge.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "client/launch.h"
#include "server/http/body.h"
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
    FILE *connection;
    atomic_bool cancelled;
    LIST_ENTRY(Errand) link;
} Errand;

/* Belongs to the main thread. */
typedef struct {
    const Settings *settings;
    char program[PATH_MAX], directory[PATH_MAX];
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
    if (!errand->cancelled && write_all(STDOUT_FILENO, message, size))
        write_all(STDOUT_FILENO, "\n", 1);
    pthread_mutex_unlock(&output_lock);
}

static void emit_failure(const Errand *errand, const Error *error)
{
    if (errand->cancelled)
        return;
    error_print(stderr, "tracyd", error);
    Json json = {.out.budget = errand->budget};
    rpc_write_error(&(Rpc){errand->id, .out = &json}, RPC_INTERNAL_ERROR, error->message, NULL);
    if (!errand->is_notification && !json.out.failed)
        emit(errand, json.out.data, json.out.size);
}

/* The server writes each event's data as one line. Only its response has an id at the start. */
static bool copy_events(const Errand *errand, Error *error)
{
    static const char field[] = "data: ", response[] = "data: {\"jsonrpc\":\"2.0\",\"id\":";
    char *line = NULL;
    size_t capacity = 0;
    bool answered = false;
    for (ssize_t size; !answered && (size = getline(&line, &capacity, errand->connection)) > 0;) {
        if (line[size - 1] != '\n' || !text_after(line, field))
            continue;
        emit(errand, line + strlen(field), (size_t)size - strlen(field) - 1);
        answered = text_after(line, response);
    }
    free(line);
    return answered || client_fail_to_read(errand->connection, error);
}

static bool copy_answer(const Errand *errand, Error *error)
{
    ClientHead head;
    Buffer body = {.budget = errand->budget};
    if (!client_read_head(errand->connection, &head, error))
        return false;
    if (head.is_event_stream)
        return copy_events(errand, error);
    if (!client_read_body(errand->connection, &head, &body, error))
        return false;

    /* A refusal by the HTTP layer is not JSON-RPC. */
    cJSON *refusal = head.status >= 400 ? body_parse_json(&body, error) : NULL;
    bool is_rpc = head.status < 400 || body_member(refusal, "jsonrpc");
    const char *cause = member_text(body_member(refusal, "error"), "message");
    if (!is_rpc)
        error_set(error, ERROR_IO, "HTTP %u: %s", head.status, cause ? cause : "refused");
    else if (body.size)
        emit(errand, body.data, body.size);
    cJSON_Delete(refusal);
    return is_rpc;
}

static void finish_errand(void *context)
{
    Errand *errand = context;
    Error error;
    if (!copy_answer(errand, &error))
        emit_failure(errand, &error);
    pthread_mutex_lock(&errands_lock);
    LIST_REMOVE(errand, link);
    fclose(errand->connection);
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
        if (!id || (errand->id && strcmp(errand->id, id) == 0)) {
            errand->cancelled = true;
            shutdown(fileno(errand->connection), SHUT_RDWR);
        }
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
static void add_header(Buffer *out, const char *name, const char *value)
{
    if (value && *value && !strpbrk(value, "\r\n"))
        buffer_printf(out, "%s: %s\r\n", name, value);
}

static void write_headers(const Bridge *bridge, const Rpc *rpc, Buffer *out)
{
    const char *modern_version = mcp_meta_version(rpc->params);
    add_header(out, "Accept", "application/json, text/event-stream");
    add_header(out, "X-Tracyd-Directory", bridge->directory);
    add_header(out, "Mcp-Session-Id", bridge->session.text);
    add_header(out, "MCP-Protocol-Version", modern_version ? modern_version : bridge->version);
    if (!modern_version || !rpc->method)
        return;
    add_header(out, "Mcp-Method", rpc->method);
    const char *name_member = mcp_name_member(rpc->method);
    const char *name = name_member ? member_text(rpc->params, name_member) : NULL;
    if (name) {
        buffer_add_text(out, "Mcp-Name: ");
        mcp_encode_name(out, name);
        buffer_add_text(out, "\r\n");
    }
}

/* The server judges the line. We read only what the transport needs, and leniently. */
static void read_message(Bridge *bridge, const char *line, Errand *errand, Buffer *headers)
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
    write_headers(bridge, &rpc, headers);
    cJSON_Delete(message);
}

static bool send_message(Bridge *bridge, const char *line, size_t size, Errand *errand,
                         Error *error)
{
    Buffer headers = {.budget = errand->budget};
    read_message(bridge, line, errand, &headers);
    if (headers.failed)
        return fail_memory(error, errand->budget);
    Client client;
    if (launch_server_if_needed(&client, bridge->program, bridge->settings, error))
        errand->connection =
            client_send(&client, &(ClientRequest){"POST", "/mcp", headers.data, line, size}, error);
    return errand->connection;
}

/* Returns false only if it cannot even tell the host what went wrong. */
static bool start_errand(Bridge *bridge, const char *line, size_t size, Error *error)
{
    Budget *budget;
    Errand *errand = mem_with_own_budget(NULL, sizeof *errand, &budget, error);
    if (!errand)
        return false;
    errand->budget = budget;
    if (!send_message(bridge, line, size, errand, error)) {
        emit_failure(errand, error);
        budget_release(budget);
        return true;
    }
    pthread_mutex_lock(&errands_lock);
    LIST_INSERT_HEAD(&errands, errand, link);
    pthread_mutex_unlock(&errands_lock);
    pthread_t thread;
    if (thread_start(&thread, "mcp errand", finish_errand, errand, error))
        pthread_detach(thread);
    else
        finish_errand(errand);
    return true;
}

bool bridge_run(const Settings *settings, Error *error)
{
    Bridge bridge = {settings, .session = mcp_new_session()};
    if (!realpath("/proc/self/exe", bridge.program))
        return fail_errno(error, errno, "cannot find this program's own file");
    if (!getcwd(bridge.directory, sizeof bridge.directory))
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
    wait_for_errands(NS_PER_S);
    return ok;
}
