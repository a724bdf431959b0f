#include "server/mcp/methods.h"

#include "server/http/body.h"
#include "server/http/describe.h"
#include "server/mcp/wire.h"
#include "tools/guide/guide.h"

#include <string.h>

#define GUIDE_TYPE "text/markdown"

/* Nothing changes while the server runs, but a restart may bring other tools or settings. */
enum { CACHE_TTL_MS = 300000 };

typedef struct {
    Exchange *exchange;
    const Rpc *rpc;
    Json *result; /* an open object */
    /* Set on failure. */
    RpcCode code;
    Error error;
    Json data;
} Answer;

static void write_offer(Json *result)
{
    json_raw(result, "capabilities", "{\"tools\":{},\"resources\":{},\"prompts\":{}}");
    json_string(result, "instructions", server_instructions);
}

static bool initialize(Answer *answer)
{
    const char *session = mem_string(answer->exchange->budget, mcp_new_session().text);
    if (session)
        exchange_add_header(answer->exchange, "Mcp-Session-Id", session);
    json_string(answer->result, "protocolVersion", mcp_negotiate(answer->rpc->params));
    rpc_write_server_info(answer->result, "serverInfo");
    write_offer(answer->result);
    return true;
}

static bool discover(Answer *answer)
{
    mcp_write_versions(answer->result, "supportedVersions");
    write_offer(answer->result);
    return true;
}

static bool ping(Answer *answer)
{
    (void)answer;
    return true;
}

static bool list_tools(Answer *answer)
{
    tools_describe(answer->result, true);
    return true;
}

static bool list_resources(Answer *answer)
{
    Json *json = answer->result;
    json_array(json, "resources");
    json_object(json, NULL);
    json_string(json, "uri", GUIDE_URI);
    json_string(json, "name", "guide");
    json_string(json, "title", "Guide to tracyd");
    json_string(json, "description", "Units, tools, SQL tables, worked queries and eviction rules");
    json_string(json, "mimeType", GUIDE_TYPE);
    json_end_object(json);
    json_end_array(json);
    return true;
}

static bool list_templates(Answer *answer)
{
    json_raw(answer->result, "resourceTemplates", "[]");
    return true;
}

static void write_text(Json *json, Buffer *text)
{
    json_text(json, "text", buffer_text(text), text->size);
    json->out.failed |= text->failed;
    buffer_free(text);
}

static bool read_resource(Answer *answer)
{
    const char *uri = member_text(answer->rpc->params, "uri");
    if (!uri)
        return fail(&answer->error, ERROR_INVALID_ARGUMENT, "params.uri must be a string");
    if (strcmp(uri, GUIDE_URI) != 0) {
        answer->code = answer->rpc->modern ? RPC_INVALID_PARAMS : RPC_RESOURCE_NOT_FOUND;
        json_object(&answer->data, NULL);
        json_string(&answer->data, "uri", uri);
        json_end_object(&answer->data);
        return fail(&answer->error, ERROR_NOT_FOUND, "no such resource. There is only " GUIDE_URI);
    }
    Buffer text = {.budget = answer->exchange->budget};
    guide_write(answer->exchange->server->service, &text);
    Json *json = answer->result;
    json_array(json, "contents");
    json_object(json, NULL);
    json_string(json, "uri", GUIDE_URI);
    json_string(json, "mimeType", GUIDE_TYPE);
    write_text(json, &text);
    json_end_object(json);
    json_end_array(json);
    return true;
}

static bool list_prompts(Answer *answer)
{
    Json *json = answer->result;
    json_array(json, "prompts");
    for (const Prompt *prompt = prompt_table; prompt < prompt_table + prompt_count; prompt++) {
        json_object(json, NULL);
        json_string(json, "name", prompt->name);
        json_string(json, "title", prompt->title);
        json_string(json, "description", prompt->description);
        json_array(json, "arguments");
        for (const PromptArg *arg = prompt->args; arg->name; arg++) {
            json_object(json, NULL);
            json_string(json, "name", arg->name);
            json_string(json, "description", arg->description);
            json_bool(json, "required", arg->required);
            json_end_object(json);
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    return true;
}

static bool get_prompt(Answer *answer)
{
    const cJSON *params = answer->rpc->params, *args = body_member(params, "arguments");
    const char *name = member_text(params, "name");
    if (!name || (args && !cJSON_IsObject(args) && !cJSON_IsNull(args)))
        return fail(&answer->error, ERROR_INVALID_ARGUMENT,
                    "params.name must be a string, and params.arguments an object");
    const Prompt *prompt = prompt_find(name, &answer->error);
    Buffer text = {.budget = answer->exchange->budget};
    if (!prompt || !prompt_render(prompt, cJSON_IsNull(args) ? NULL : args, &text, &answer->error))
        return false;
    Json *json = answer->result;
    json_string(json, "description", prompt->description);
    json_array(json, "messages");
    json_object(json, NULL);
    json_string(json, "role", "user");
    json_object(json, "content");
    json_string(json, "type", "text");
    write_text(json, &text);
    json_end_object(json);
    json_end_object(json);
    json_end_array(json);
    return true;
}

enum { LEGACY = 1, MODERN = 2, BOTH = LEGACY | MODERN };

typedef struct {
    const char *name;
    unsigned eras;
    bool (*run)(Answer *answer);
    const char *cache_scope; /* NULL if the result is not to be cached */
} Method;

static const Method methods[] = {
    {"initialize", LEGACY, initialize},
    {"ping", LEGACY, ping},
    {"server/discover", MODERN, discover, "public"},
    {"tools/list", BOTH, list_tools, "public"},
    {"resources/list", BOTH, list_resources, "public"},
    {"resources/templates/list", BOTH, list_templates, "public"},
    {"resources/read", BOTH, read_resource, "private"}, /* the guide shows the settings */
    {"prompts/list", BOTH, list_prompts, "public"},
    {"prompts/get", BOTH, get_prompt},
};

static const Method *find_method(const Rpc *rpc)
{
    for (const Method *method = methods; method < methods + COUNT_OF(methods); method++)
        if (strcmp(method->name, rpc->method) == 0 &&
            method->eras & (rpc->modern ? MODERN : LEGACY))
            return method;
    return NULL;
}

void mcp_run_method(Exchange *exchange, const Rpc *rpc)
{
    Answer answer = {exchange, rpc, rpc->out, RPC_INVALID_PARAMS,
                     .data.out.budget = exchange->budget};
    const Method *method = find_method(rpc);
    if (!method) {
        error_set(&answer.error, ERROR_NOT_FOUND,
                  "unknown method \"%.100s\". Tools are listed by tools/list and run by tools/call",
                  rpc->method);
        rpc_write_error(rpc, RPC_METHOD_NOT_FOUND, answer.error.message, NULL);
        exchange->response.status = rpc->modern ? 404 : 200;
        return;
    }
    Json before = *rpc->out;
    rpc_begin_result(rpc);
    if (!method->run(&answer)) {
        json_rewind(rpc->out, &before);
        rpc_write_error(rpc, answer.code, answer.error.message,
                        answer.data.out.failed ? NULL : answer.data.out.data);
        return;
    }
    if (rpc->modern && method->cache_scope) {
        json_int(rpc->out, "ttlMs", CACHE_TTL_MS);
        json_string(rpc->out, "cacheScope", method->cache_scope);
    }
    rpc_end_result(rpc);
}
