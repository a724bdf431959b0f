#include "server/mcp/mcp.h"

#include "server/http/body.h"
#include "server/mcp/call.h"
#include "server/mcp/methods.h"
#include "server/mcp/wire.h"

#include <string.h>

enum { MAX_BATCH = 100 };

static bool refuse(Exchange *exchange, const Rpc *rpc, RpcCode code, const char *message)
{
    exchange->response.status = 400;
    rpc_write_error(rpc, code, message, NULL);
    return false;
}

static bool is_text(const char *text, const char *expected)
{
    return text && expected && strcmp(text, expected) == 0;
}

static bool check_envelope(Exchange *exchange, const Rpc *rpc, const cJSON *message)
{
    const char *problem = NULL;
    if (!is_text(member_text(message, "jsonrpc"), "2.0"))
        problem = "a message must be an object with \"jsonrpc\": \"2.0\". For plain JSON calls, "
                  "use POST /tools/NAME";
    else if (body_member(message, "id") && !rpc->id)
        problem = "\"id\" must be a string, or an integer below 2^53";
    else if (!rpc->method)
        problem = "\"method\" must be a string";
    else if (rpc->params && !cJSON_IsObject(rpc->params) && !cJSON_IsNull(rpc->params))
        problem = "\"params\" must be an object";
    if (problem)
        refuse(exchange, rpc, RPC_INVALID_REQUEST, problem);
    return !problem;
}

static bool is_known_version(const char *version)
{
    return is_text(version, MCP_MODERN_VERSION) || mcp_is_legacy_version(version);
}

static bool refuse_version(Exchange *exchange, const Rpc *rpc, const char *requested)
{
    Json data = {.out.budget = exchange->budget};
    json_object(&data, NULL);
    mcp_write_versions(&data, "supported");
    json_string(&data, "requested", requested);
    json_end_object(&data);
    exchange->response.status = 400;
    rpc_write_error(rpc, RPC_UNSUPPORTED_VERSION,
                    "unsupported protocol version. Pick one of data.supported",
                    data.out.failed ? NULL : data.out.data);
    return false;
}

static bool check_modern_request(Exchange *exchange, const Rpc *rpc)
{
    const char *const *headers = exchange->request.headers;
    const char *version = mcp_meta_version(rpc->params);
    if (!version || !cJSON_IsObject(body_member(body_member(rpc->params, "_meta"),
                                                META_PREFIX "clientCapabilities")))
        return refuse(exchange, rpc, RPC_INVALID_PARAMS,
                      "params._meta needs \"" META_PREFIX "protocolVersion\" and \"" META_PREFIX
                      "clientCapabilities\". Or begin with initialize, and send the version that "
                      "it returns as MCP-Protocol-Version");
    if (!is_text(headers[HEADER_MCP_VERSION], version))
        return refuse(exchange, rpc, RPC_HEADER_MISMATCH,
                      "the MCP-Protocol-Version header must repeat the version in params._meta");
    if (!is_known_version(version))
        return refuse_version(exchange, rpc, version);
    if (!is_text(headers[HEADER_MCP_METHOD], rpc->method))
        return refuse(exchange, rpc, RPC_HEADER_MISMATCH,
                      "the Mcp-Method header must repeat the method");

    const char *name_member = mcp_name_member(rpc->method), *header = headers[HEADER_MCP_NAME];
    const char *name = name_member ? member_text(rpc->params, name_member) : NULL;
    return !name || (header && mcp_name_matches(exchange->budget, header, name)) ||
           refuse(exchange, rpc, RPC_HEADER_MISMATCH,
                  "the Mcp-Name header must repeat the name or URI in params");
}

static Rpc read_rpc(Exchange *exchange, const cJSON *message)
{
    Rpc rpc = {rpc_identifier(exchange->budget, body_member(message, "id")),
               member_text(message, "method"), body_member(message, "params"),
               .out = &exchange->response.json};
    const char *header = exchange->request.headers[HEADER_MCP_VERSION];
    rpc.modern = mcp_meta_version(rpc.params) || is_text(rpc.method, "server/discover") ||
                 (header && !mcp_is_legacy_version(header));
    return rpc;
}

static void answer_message(Exchange *exchange, const cJSON *message, bool in_batch)
{
    Rpc rpc = read_rpc(exchange, message);
    /* We ask the client nothing, so a response from it needs no action. */
    if (!rpc.method && (body_member(message, "result") || body_member(message, "error")))
        return;
    if (!check_envelope(exchange, &rpc, message))
        return;

    const char *version = exchange->request.headers[HEADER_MCP_VERSION];
    if (version && !is_known_version(version) && !mcp_meta_version(rpc.params))
        refuse_version(exchange, &rpc, version);
    else if (!rpc.id && is_text(rpc.method, "notifications/cancelled"))
        mcp_cancel_call(exchange, &rpc);
    else if (!rpc.id || (rpc.modern && !check_modern_request(exchange, &rpc)))
        return;
    else if (is_text(rpc.method, "tools/call"))
        mcp_call_tool(exchange, &rpc, !in_batch);
    else
        mcp_run_method(exchange, &rpc);
}

static void answer_batch(Exchange *exchange, const cJSON *batch)
{
    Json *out = &exchange->response.json;
    const char *version = exchange->request.headers[HEADER_MCP_VERSION];
    if (version && !is_text(version, MCP_BATCH_VERSION)) {
        refuse(exchange, &(Rpc){.out = out}, RPC_INVALID_REQUEST,
               "batches exist only in MCP " MCP_BATCH_VERSION ". Send one message at a time");
        return;
    }
    if (!batch->child || cJSON_GetArraySize(batch) > MAX_BATCH) {
        refuse(exchange, &(Rpc){.out = out}, RPC_INVALID_REQUEST,
               "a batch holds 1 to 100 messages");
        return;
    }
    Json empty = *out;
    json_array(out, NULL);
    const cJSON *message;
    cJSON_ArrayForEach (message, batch)
        answer_message(exchange, message, true);
    if (out->needs_comma)
        json_end_array(out);
    else
        json_rewind(out, &empty);
    exchange->response.status = 200;
}

/* If a lenient reading finds the id, the client need not wait for a time-out to learn of it. */
static void refuse_body(Exchange *exchange, const Error *error)
{
    cJSON *lenient = cJSON_Parse(buffer_text(&exchange->request.body));
    Rpc rpc = read_rpc(exchange, lenient);
    refuse(exchange, &rpc, RPC_PARSE_ERROR, error->message);
    cJSON_Delete(lenient);
}

void mcp_answer(Exchange *exchange)
{
    Error error;
    cJSON *body = body_parse_json(&exchange->request.body, &error);
    if (!body)
        refuse_body(exchange, &error);
    else if (cJSON_IsArray(body))
        answer_batch(exchange, body);
    else
        answer_message(exchange, body, false);
    cJSON_Delete(body);
    if (!exchange->response.stream && exchange->response.json.out.size == 0)
        exchange->response.status = 202;
}
