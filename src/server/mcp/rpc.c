#include "server/mcp/rpc.h"

#include <math.h>

const char *rpc_identifier(Budget *budget, const cJSON *value)
{
    Json json = {.out.budget = budget};
    if (cJSON_IsString(value))
        json_string(&json, NULL, value->valuestring);
    else if (cJSON_IsNumber(value) && fabs(value->valuedouble) < EXACT_INTEGER_LIMIT &&
             value->valuedouble == floor(value->valuedouble))
        json_int(&json, NULL, (int64_t)value->valuedouble);
    return json.out.failed ? NULL : json.out.data;
}

void rpc_write_server_info(Json *out, const char *key)
{
    json_object(out, key);
    json_string(out, "name", PACKAGE_NAME);
    json_string(out, "version", PACKAGE_VERSION);
    json_end_object(out);
}

void rpc_begin_message(Json *out)
{
    json_object(out, NULL);
    json_string(out, "jsonrpc", "2.0");
}

static void begin_response(const Rpc *rpc, const char *outcome)
{
    rpc_begin_message(rpc->out);
    json_raw(rpc->out, "id", rpc->id ? rpc->id : "null");
    json_object(rpc->out, outcome);
}

static void end_response(const Rpc *rpc)
{
    json_end_object(rpc->out);
    json_end_object(rpc->out);
}

void rpc_begin_result(const Rpc *rpc)
{
    begin_response(rpc, "result");
}

void rpc_end_result(const Rpc *rpc)
{
    if (rpc->modern) {
        json_string(rpc->out, "resultType", "complete");
        json_object(rpc->out, "_meta");
        rpc_write_server_info(rpc->out, META_PREFIX "serverInfo");
        json_end_object(rpc->out);
    }
    end_response(rpc);
}

void rpc_write_error(const Rpc *rpc, RpcCode code, const char *message, const char *data)
{
    begin_response(rpc, "error");
    json_int(rpc->out, "code", code);
    json_string(rpc->out, "message", message);
    if (data)
        json_raw(rpc->out, "data", data);
    end_response(rpc);
}
