#include "server/routes.h"

#include "base/clock.h"
#include "base/text.h"
#include "server/http/body.h"
#include "server/http/describe.h"
#include "server/mcp/mcp.h"
#include "server/transfer.h"
#include "web/page.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TOOL_PREFIX "/tools/"

static bool read_arguments(const Request *request, cJSON **args, Error *error)
{
    const char *type = request->headers[HEADER_CONTENT_TYPE];
    if (request->has_query)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "arguments go in the body, not after a ? in the URL. With curl, pass -d");
    if (type && strncasecmp(type, "multipart/", strlen("multipart/")) == 0)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "a multipart body is not read. Send JSON; with curl, pass -d instead of -F");
    *args = body_parse_arguments(&request->body, error);
    return *args;
}

static void call_tool(Exchange *exchange)
{
    Error error;
    Progress progress;
    exchange_watch(exchange, &progress, true);
    const Tool *tool = tool_find(exchange->request.path + strlen(TOOL_PREFIX), &error);
    cJSON *args = NULL;
    Reply reply;
    if (tool && read_arguments(&exchange->request, &args, &error) &&
        exchange_invoke(exchange, (Invocation){tool, args, &progress}, &reply, &error))
        exchange->response.reply = reply;
    else
        exchange_fail(exchange, &error);
    cJSON_Delete(args);
}

static void list_tools(Exchange *exchange)
{
    Json *json = &exchange->response.json;
    json_object(json, NULL);
    tools_describe(json, false);
    json_end_object(json);
}

/* Anyone may ask, so it names no capture. */
static void report_health(Exchange *exchange)
{
    Server *server = exchange->server;
    ServiceStatus status;
    Error error;
    int64_t now = clock_now();
    bool healthy = health_check(&server->health, server->service, now, &status, &error);
    Json *json = &exchange->response.json;
    json_object(json, NULL);
    json_string(json, "status", !healthy ? "unhealthy" : status.unkeepable ? "degraded" : "ok");
    json_int(json, "pid", getpid());
    json_string(json, "version", PACKAGE_VERSION);
    json_rounded(json, "uptime_s", ns_to_seconds(now - server->service->started), 1);
    /* This is no 503, as a supervisor would then restart the server and so lose the captures. */
    if (status.unkeepable)
        json_printf(json, "warning",
                    "the disk cannot take %zu of the captures that are only in memory, and a stop "
                    "would lose them",
                    status.unkeepable);
    if (!healthy) {
        exchange->response.status = 503;
        error_write_json(&error, json, "error");
    }
    json_end_object(json);
}

static void report_metrics(Exchange *exchange)
{
    Server *server = exchange->server;
    Buffer *out = &exchange->response.json.out;
    exchange->response.content_type = "text/plain; version=0.0.4; charset=utf-8";
    health_write_metrics(&server->health, server->service, out);
    metric_write(out, "tracyd_running_calls", "Tool calls under way.", server->running_calls);
    metric_write(out, "tracyd_connections", "Open HTTP connections.", server->connections);
}

typedef struct {
    const char *method; /* GET implies HEAD */
    const char *path;   /* NAME stands for any text */
    void (*answer)(Exchange *exchange);
    bool open; /* to every user */
    /* Optional. Takes over the body, which then need not fit in memory. */
    bool (*admit)(Exchange *exchange, Error *error);
} Route;

static const Route routes[] = {
    {"GET", "/", page_serve, .open = true},
    {"GET", PAGE_PREFIX "NAME", page_serve, .open = true},
    {"GET", "/tools", list_tools},
    {"POST", TOOL_PREFIX "NAME", call_tool},
    {"POST", "/mcp", mcp_answer},
    {"GET", "/healthz", report_health, .open = true},
    {"GET", "/metrics", report_metrics},
    {"PUT", UPLOAD_PREFIX "NAME", transfer_answer_upload, .admit = transfer_admit_upload},
    {"GET", DOWNLOAD_PREFIX "NAME" DOWNLOAD_SUFFIX, transfer_answer_download},
};

static const Route *find_route(const char *path)
{
    for (const Route *route = routes; route < routes + COUNT_OF(routes); route++) {
        const char *name = strstr(route->path, "NAME");
        size_t size = name ? (size_t)(name - route->path) : strlen(route->path);
        if (strncmp(path, route->path, size) == 0 &&
            (name ? text_ends_with(path + size, name + strlen("NAME"))
                  : !path[size] || strcmp(path + size, "/") == 0))
            return route;
    }
    return NULL;
}

static void refuse_path(const char *path, Error *error)
{
    error_set(error, ERROR_NOT_FOUND, "there is nothing at %.100s. The routes are", path);
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        error_append(error, "%s %s %s", i ? "," : "", routes[i].method, routes[i].path);
}

static bool check_route(Exchange *exchange, const Route *route, Error *error)
{
    const Request *request = &exchange->request;
    if (!route) {
        refuse_path(request->path, error);
        return false;
    }
    if (strcmp(strcmp(request->method, "HEAD") == 0 ? "GET" : request->method, route->method) == 0)
        return true;
    exchange_add_header(exchange, "Allow", route->method);
    return fail(error, ERROR_METHOD_NOT_ALLOWED, "%s takes %s, not %.20s. With curl, pass -X %s",
                route->path, route->method, request->method, route->method);
}

static bool admit_small_body(Exchange *exchange, Error *error)
{
    const char *length = exchange->request.headers[HEADER_CONTENT_LENGTH];
    if (!length || strtoull(length, NULL, 10) <= MAX_BODY_BYTES)
        return true;
    body_refuse_size(error);
    return false;
}

bool routes_admit(Exchange *exchange)
{
    const Request *request = &exchange->request;
    const char *const *headers = request->headers;
    const Route *route = find_route(request->path);
    Caller caller = {headers[HEADER_HOST], headers[HEADER_ORIGIN], headers[HEADER_AUTHORIZATION],
                     request->from_owner};
    Error error;
    if (access_check(&exchange->server->access, &caller, route && route->open, &error) &&
        check_route(exchange, route, &error) &&
        (route->admit ? route->admit : admit_small_body)(exchange, &error))
        return true;
    exchange_fail(exchange, &error);
    return false;
}

void routes_answer(Exchange *exchange)
{
    const Request *request = &exchange->request;
    Error error;
    if (request->too_large) {
        body_refuse_size(&error);
        exchange_fail(exchange, &error);
    } else if (!request->body.failed) {
        find_route(request->path)->answer(exchange);
    }
    if (request->body.failed || exchange->response.json.out.failed) {
        budget_explain(exchange->budget, &error);
        exchange_fail(exchange, &error);
    }
}
