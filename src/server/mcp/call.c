#include "server/mcp/call.h"

#include "base/clock.h"
#include "base/thread.h"
#include "server/http/body.h"
#include "server/http/describe.h"

#include <string.h>
#include <sys/queue.h>

#define PROGRESS_PERIOD (200 * NS_PER_MS)
#define KEEP_ALIVE_PERIOD (15 * NS_PER_S)

/* It lives in its exchange's budget. */
typedef struct ToolCall {
    Stream stream; /* first, so that a Stream is its call */
    Exchange *exchange;
    Rpc rpc; /* only its id and era outlast the parsed request */
    const Tool *tool;
    cJSON *args;
    Progress progress;
    LIST_ENTRY(ToolCall) link;

    bool succeeded;
    Reply reply;
    Error error;

    /* A call that streams runs on a thread of its own, while the connection's thread reports. */
    pthread_t worker;
    pthread_mutex_t lock; /* guards `finished` */
    pthread_cond_t on_finish;
    bool finished;
    const char *progress_token;
    int reported_permille;
} ToolCall;

/* The calls that a notification can cancel. */
static LIST_HEAD(, ToolCall) running;
static pthread_mutex_t running_lock = PTHREAD_MUTEX_INITIALIZER;

static const char *session_of(const Exchange *exchange)
{
    const char *session = exchange->request.headers[HEADER_MCP_SESSION];
    return session ? session : "";
}

void mcp_cancel_call(Exchange *exchange, const Rpc *notification)
{
    const char *id =
        rpc_identifier(exchange->budget, body_member(notification->params, "requestId"));
    if (!id || notification->modern)
        return;
    ToolCall *call;
    pthread_mutex_lock(&running_lock);
    LIST_FOREACH (call, &running, link)
        if (!call->rpc.modern && strcmp(call->rpc.id, id) == 0 &&
            strcmp(session_of(call->exchange), session_of(exchange)) == 0)
            progress_cancel(&call->progress);
    pthread_mutex_unlock(&running_lock);
}

static void run_tool(void *context)
{
    ToolCall *call = context;
    pthread_mutex_lock(&running_lock);
    LIST_INSERT_HEAD(&running, call, link);
    pthread_mutex_unlock(&running_lock);

    Invocation invocation = {call->tool, call->args, &call->progress};
    call->succeeded = exchange_invoke(call->exchange, invocation, &call->reply, &call->error);

    pthread_mutex_lock(&running_lock);
    LIST_REMOVE(call, link);
    pthread_mutex_unlock(&running_lock);

    pthread_mutex_lock(&call->lock);
    call->finished = true;
    pthread_cond_signal(&call->on_finish);
    pthread_mutex_unlock(&call->lock);
}

static void release(ToolCall *call)
{
    if (call->succeeded)
        reply_free(&call->reply);
    cJSON_Delete(call->args);
    mem_free(call);
}

static void write_content(Json *out, const char *text, size_t size)
{
    json_array(out, "content");
    json_object(out, NULL);
    json_string(out, "type", "text");
    json_text(out, "text", text, size);
    json_end_object(out);
    json_end_array(out);
}

/* Hosts show the model either the text or the structure, so each is complete. */
static void write_success(const Rpc *rpc, const Reply *reply)
{
    rpc_begin_result(rpc);
    write_content(rpc->out, reply->json, reply->size);
    json_raw(rpc->out, "structuredContent", reply->json);
    json_bool(rpc->out, "isError", false);
    rpc_end_result(rpc);
}

void mcp_write_tool_failure(const Rpc *rpc, const Error *error)
{
    Json text = {.out.budget = rpc->out->out.budget};
    write_error_body(&text, error);
    rpc_begin_result(rpc);
    write_content(rpc->out, buffer_text(&text.out), text.out.size);
    json_bool(rpc->out, "isError", true);
    rpc_end_result(rpc);
    rpc->out->out.failed |= text.out.failed;
    buffer_free(&text.out);
}

static void write_outcome(ToolCall *call, Json *out)
{
    call->rpc.out = out;
    if (!call->succeeded) {
        mcp_write_tool_failure(&call->rpc, &call->error);
        return;
    }
    /* The copies of a large reply are held to the server's memory limit. */
    Budget *budget = call->exchange->budget;
    Json before = *out;
    budget_allow_overdraft(budget, out->out.size + call->reply.size < MIB);
    write_success(&call->rpc, &call->reply);
    budget_allow_overdraft(budget, true);
    if (out->out.failed && !before.out.failed) {
        json_rewind(out, &before);
        out->out.failed = false;
        budget_explain(budget, &call->error);
        mcp_write_tool_failure(&call->rpc, &call->error);
    }
}

static void write_progress(const ToolCall *call, Json *out)
{
    rpc_begin_message(out);
    json_string(out, "method", "notifications/progress");
    json_object(out, "params");
    json_raw(out, "progressToken", call->progress_token);
    json_number(out, "progress", call->reported_permille / 10.0);
    json_int(out, "total", 100);
    json_end_object(out);
    json_end_object(out);
}

static bool wait_for_finish(ToolCall *call, int64_t deadline)
{
    pthread_mutex_lock(&call->lock);
    while (!call->finished && clock_wait(&call->on_finish, &call->lock, deadline)) {
    }
    bool finished = call->finished;
    pthread_mutex_unlock(&call->lock);
    return finished;
}

/* The reported value must rise, though a tool's may start over with each of its phases. */
static bool progress_has_risen(ToolCall *call)
{
    int permille = (int)(call->progress.fraction * 1000);
    if (permille <= call->reported_permille)
        return false;
    call->reported_permille = permille;
    return true;
}

static bool next_event(Stream *stream, Buffer *out)
{
    ToolCall *call = (ToolCall *)stream;
    int64_t silence_ends = clock_now() + KEEP_ALIVE_PERIOD;
    bool finished;
    while (!(finished = wait_for_finish(call, clock_now() + PROGRESS_PERIOD)) &&
           !progress_has_risen(call)) {
        if (clock_now() >= silence_ends) {
            buffer_add_text(out, ": working\n\n");
            return true;
        }
    }
    buffer_add_text(out, "event: message\ndata: ");
    Json event = {*out};
    if (finished)
        write_outcome(call, &event);
    else
        write_progress(call, &event);
    *out = event.out;
    buffer_add_text(out, "\n\n");
    return !finished;
}

static void close_stream(Stream *stream)
{
    ToolCall *call = (ToolCall *)stream;
    pthread_join(call->worker, NULL);
    release(call);
}

static bool start_stream(ToolCall *call)
{
    Exchange *exchange = call->exchange;
    const char *accept = exchange->request.headers[HEADER_ACCEPT];
    const cJSON *token = body_member(body_member(call->rpc.params, "_meta"), "progressToken");
    call->progress_token = rpc_identifier(exchange->budget, token);
    Error unused;
    if (!call->progress_token || !accept ||
        !(strcasestr(accept, "text/event-stream") || strstr(accept, "*/*")) ||
        !thread_start(&call->worker, "mcp call", run_tool, call, &unused))
        return false;
    exchange->response.stream = &call->stream;
    exchange->response.content_type = "text/event-stream";
    exchange_add_header(exchange, "X-Accel-Buffering", "no");
    return true;
}

static ToolCall *new_call(Exchange *exchange, const Rpc *rpc, const Tool *tool)
{
    const cJSON *given = body_member(rpc->params, "arguments");
    cJSON *args = given ? cJSON_Duplicate(given, true) : cJSON_CreateObject();
    ToolCall *call = args ? mem_alloc(exchange->budget, sizeof *call) : NULL;
    if (!call) {
        cJSON_Delete(args);
        return NULL;
    }
    *call = (ToolCall){
        .stream = {next_event, close_stream},
        .exchange = exchange,
        .rpc = *rpc,
        .tool = tool,
        .args = args,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .on_finish = PTHREAD_COND_INITIALIZER,
        .reported_permille = -1,
    };
    /* In the handshake era hanging up is no cancellation. But no stream can be resumed here, so a
     * tool that only reads would work for nobody. */
    exchange_watch(exchange, &call->progress, rpc->modern || tool_only_reads(tool));
    return call;
}

void mcp_call_tool(Exchange *exchange, const Rpc *rpc, bool may_stream)
{
    Error error;
    const char *name = member_text(rpc->params, "name");
    const Tool *tool = name ? tool_find(name, &error) : NULL;
    if (!tool) {
        rpc_write_error(rpc, RPC_INVALID_PARAMS,
                        name ? error.message : "params.name must be the name of a tool", NULL);
        return;
    }
    ToolCall *call = new_call(exchange, rpc, tool);
    if (!call) {
        budget_explain(exchange->budget, &error);
        mcp_write_tool_failure(rpc, &error);
    } else if (!may_stream || !start_stream(call)) {
        run_tool(call);
        write_outcome(call, rpc->out);
        release(call);
    }
}
