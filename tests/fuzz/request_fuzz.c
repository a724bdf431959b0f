/* Feeds requests to the routes, with one capture loaded as "a", and checks that every answer is
 * well formed. Tools that could write, connect or change the server only have their arguments
 * checked. */
#include "base/file.h"
#include "base/text.h"
#include "server/http/describe.h"
#include "support/request_text.h"
#include "tools/args.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The linker's --wrap gives these two their names. */
bool real_invoke(Service *service, const Invocation *invocation, Reply *reply,
                 Error *error) __asm__("__real_tool_invoke");
bool guarded_invoke(Service *service, const Invocation *invocation, Reply *reply,
                    Error *error) __asm__("__wrap_tool_invoke");

bool guarded_invoke(Service *service, const Invocation *invocation, Reply *reply, Error *error)
{
    const Tool *tool = invocation->tool;
    cJSON *args = args_check(tool, invocation->args, error);
    if (!args)
        return false;
    /* No work may outlast its input, and SQL runs for as long as it is asked to. */
    cJSON_DeleteItemFromObjectCaseSensitive(args, "async_mode");
    cJSON *timeout = cJSON_GetObjectItemCaseSensitive(args, "timeout_s");
    if (timeout)
        cJSON_SetNumberValue(timeout, 0.05);
    Invocation tamed = *invocation;
    tamed.args = args;
    bool done = tool_only_reads(tool) && !(tool->flags & TOOL_OPEN_WORLD)
                    ? real_invoke(service, &tamed, reply, error)
                    : fail(error, ERROR_PERMISSION_DENIED, "not run by the fuzzer");
    cJSON_Delete(args);
    return done;
}

static void require(bool holds, const char *complaint)
{
    if (!holds) {
        fprintf(stderr, "%s\n", complaint);
        abort();
    }
}

static void open_server(Server *server)
{
    Settings settings;
    Error error = {0};
    char path[PATH_MAX];
    settings_init(&settings);
    const char *tests = getenv("TESTS_DIR");
    require(settings_finish(&settings, &error) && access_init(&server->access, &settings, &error) &&
                path_join(path, tests ? tests : "tests", "data/game-0.14.0.tracy", &error),
            error.message);
    server->service = service_open(&settings, false, &error);
    require(server->service, error.message);
    server->health.sweep_due = INT64_MAX;

    cJSON *args = cJSON_CreateObject();
    cJSON_AddStringToObject(args, "path", path);
    cJSON_AddStringToObject(args, "alias", "a");
    Reply reply;
    require(real_invoke(server->service, &(Invocation){&load_capture_tool, args}, &reply, &error),
            error.message);
    reply_free(&reply);
    cJSON_Delete(args);
    server->service->settings.allowed_dirs = "/dev/null"; /* so no path is allowed */
}

static void check_body(const Buffer *body)
{
    for (size_t at = 0, length; at < body->size; at += length) {
        length = utf8_length(body->data + at, body->size - at);
        require(length && body->data[at], "the answer is not UTF-8 text");
    }
    if (body->size && strchr("{[", body->data[0])) {
        cJSON *tree = cJSON_ParseWithOpts(body->data, NULL, true);
        require(tree, body->data);
        cJSON_Delete(tree);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static Server server;
    if (!server.service)
        open_server(&server);
    Buffer body = {.budget = budget_new(NULL, 0)};
    unsigned status = answer_request_text(&server, (const char *)data, size, &body);
    require(status >= 200 && status != 500, buffer_text(&body));
    check_body(&body);
    budget_release(body.budget);
    return 0;
}
