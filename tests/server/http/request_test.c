/* Bodies, routes and the MCP envelope, without sockets. */
#include "base/clock.h"
#include "server/http/body.h"
#include "server/mcp/wire.h"
#include "support/request_text.h"
#include "support/support.h"

#include <string.h>

#define RPC "{\"jsonrpc\":\"2.0\","
#define META(version) \
    "\"_meta\":{\"io.modelcontextprotocol/protocolVersion\":\"" version "\"," \
    "\"io.modelcontextprotocol/clientCapabilities\":{}}"
#define LEGACY "POST /mcp\nMCP-Protocol-Version: 2025-11-25\n\n" RPC
#define MODERN(method, headers, params) \
    "POST /mcp\nMCP-Protocol-Version: 2026-07-28\nMcp-Method: " method "\n" headers "\n" RPC \
    "\"id\":7,\"method\":\"" method "\",\"params\":{" params META("2026-07-28") "}}"
#define BYTES(text) text, sizeof(text) - 1

static Server *open_server(void)
{
    static Server server;
    Settings settings;
    Error error;
    settings_init(&settings);
    assert_ok(settings_finish(&settings, &error), &error);
    assert_ok(access_init(&server.access, &settings, &error), &error);
    assert_ok(server.service = service_open(&settings, false, &error), &error);
    server.health.sweep_due = clock_now();
    return &server;
}

static void expect(Server *server, const char *request, unsigned status, const char *part)
{
    Buffer body = {.budget = test_budget};
    unsigned got = answer_request_text(server, request, strlen(request), &body);
    ck_assert_msg(got == status && (*part ? strstr(buffer_text(&body), part) != NULL : !body.size),
                  "%.300s\ngave %u %.500s", request, got, buffer_text(&body));
}

static const struct {
    const char *body;
    size_t size;
    const char *parsed, *complaint;
} bodies[] = {
    {BYTES(""), "{}"},
    {BYTES(" \r\n"), "{}"},
    {BYTES("\xef\xbb\xbf{\"a\":\"\xc3\xa9\"}\r\n"), "{\"a\":\"\xc3\xa9\"}"},
    {BYTES("{\"a\":\"\\\\u0000 \\\" [\"}"), "{\"a\":\"\\\\u0000 \\\" [\"}"},
    {BYTES("a=1+2%2B%c3%a9&b=100%&c=x=y\n"),
     "{\"a\":\"1 2+\xc3\xa9\",\"b\":\"100%\",\"c\":\"x=y\"}"},
    {BYTES("a=1&a=2&a=3"), "{\"a\":[\"1\",\"2\",\"3\"]}"},
    {BYTES("a=1&b"), NULL, "\"b\" has no value"},
    {BYTES("a=%00"), NULL, "NUL"},
    {BYTES("sql=a+b LIKE '%41%'&c=%41"), "{\"sql\":\"a+b LIKE '%41%'\",\"c\":\"A\"}"},
    {BYTES("text=%add%"), NULL, "--data-urlencode"},
    {BYTES("\xff\xfe{\0}\0"), NULL, "UTF-16"},
    {BYTES("\0{\0}"), NULL, "UTF-16"},
    {BYTES("{\"a\":\"caf\xe9\"}"), NULL, "0xe9 at offset 9"},
    {BYTES("{}\0{}"), NULL, "NUL byte at offset 2"},
    {BYTES("{\"a\":\"x\\u0000y\"}"), NULL, "\\u0000"},
    {BYTES("{\"a\":\"C:\\users\"}"), NULL, "bad escape at `\\users"},
    {BYTES("{\"a\":\"\\"), NULL, "bad escape"},
    {BYTES("{\"a\":1,\"b\":[{\"k\":1,\"k\":2}]}"), NULL, "\"k\" is given twice"},
    {BYTES("{\"a\":1} x"), NULL, "offset 8"},
    {BYTES("{\"a\":1"), NULL, "ends too early"},
    {BYTES("{'a':1}"), NULL, "near `{'a'"},
};

START_TEST(bodies_are_read_or_explained)
{
    Buffer body = {.budget = test_budget};
    buffer_add(&body, bodies[_i].body, bodies[_i].size);
    Error error;
    cJSON *tree = body_parse_arguments(&body, &error);
    if (bodies[_i].parsed) {
        assert_ok(tree, &error);
        char *printed = cJSON_PrintUnformatted(tree);
        ck_assert_str_eq(printed, bodies[_i].parsed);
        cJSON_free(printed);
    } else {
        ck_assert_ptr_null(tree);
        ck_assert_msg(strstr(error.message, bodies[_i].complaint), "%s", error.message);
    }
    cJSON_Delete(tree);
}

static bool parses_nested(int depth)
{
    Buffer body = {.budget = test_budget};
    for (int i = 0; i < 2 * depth; i++)
        buffer_add_text(&body, i < depth - 1 ? "[" : i < depth ? "[0" : ",0]");
    Error error;
    cJSON *tree = body_parse_json(&body, &error);
    cJSON_Delete(tree);
    return tree;
}

START_TEST(nesting_is_bounded)
{
    ck_assert(parses_nested(64));
    ck_assert(!parses_nested(65));
}

static const struct {
    const char *request;
    unsigned status;
    const char *part; /* empty for no body */
} exchanges[] = {
    {"GET /healthz", 200, "\"status\":\"ok\""},
    {"GET /nothing", 404, "POST /tools/NAME"},
    {"GET /tools/list_instances", 405, "takes POST"},
    {"POST /tools/list_instance", 404, "list_instances"},
    {"POST /tools/list_instances?limit=1", 400, "in the body"},
    {"POST /tools/list_instances\nContent-Type: multipart/form-data\n\n--x", 400, "-F"},
    {"POST /tools/list_instances\nContent-Length: 1048577", 413, "too_large"},
    {"GET /mcp", 405, "method_not_allowed"},
    {"DELETE /mcp", 405, "method_not_allowed"},

    {"POST /mcp\n\n{", 400, "\"id\":null,\"error\":{\"code\":-32700"},
    {LEGACY "\"id\":3,\"method\":\"\\u0000\"}", 400, "\"id\":3,\"error\":{\"code\":-32700"},
    {"POST /mcp\n\n{\"id\":1,\"method\":\"ping\"}", 400, "-32600"},
    {LEGACY "\"id\":null,\"method\":\"ping\"}", 400, "-32600"},
    {LEGACY "\"id\":9007199254740992,\"method\":\"ping\"}", 400, "-32600"},
    {LEGACY "\"id\":9007199254740991,\"method\":\"ping\"}", 200, ":9007199254740991,\"result\":{}"},
    {LEGACY "\"id\":0,\"method\":\"nothing\"}", 200, "\"id\":0,\"error\":{\"code\":-32601"},
    {LEGACY "\"method\":\"notifications/initialized\"}", 202, ""},
    {LEGACY "\"id\":1,\"result\":{}}", 202, ""},
    {LEGACY "\"id\":1,\"method\":\"initialize\",\"params\":{\"protocolVersion\":\"2024-11-05\"}}",
     200, "\"protocolVersion\":\"2024-11-05\""},
    {LEGACY "\"id\":1,\"method\":\"initialize\",\"params\":{\"protocolVersion\":\"2026-07-28\"}}",
     200, "\"protocolVersion\":\"2025-11-25\""},
    {LEGACY "\"id\":1,\"method\":\"resources/read\",\"params\":{\"uri\":\"x\"}}", 200, "-32002"},
    {LEGACY "\"id\":1,\"method\":\"prompts/get\",\"params\":{\"name\":\"x\"}}", 200, "-32602"},
    {LEGACY "\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"x\"}}", 200, "-32602"},
    {LEGACY "\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"zone_stats\"}}", 200,
     "}],\"isError\":true}}"},
    {"POST /mcp\nMCP-Protocol-Version: 1999\n\n" RPC "\"id\":1,\"method\":\"ping\"}", 400,
     "-32022"},
    {"POST /mcp\nMCP-Protocol-Version: 1999\n\n" RPC "\"method\":\"x\"}", 400, "-32022"},

    {"POST /mcp\n\n[" RPC "\"id\":1,\"method\":\"ping\"}," RPC "\"method\":\"x\"},5]", 200,
     "[" RPC "\"id\":1,\"result\":{}}," RPC "\"id\":null,\"error\":{\"code\":-32600"},
    {"POST /mcp\n\n[" RPC "\"method\":\"x\"}]", 202, ""},
    {"POST /mcp\n\n[]", 400, "-32600"},
    {"POST /mcp\nMCP-Protocol-Version: 2025-06-18\n\n[" RPC "\"method\":\"x\"}]", 400, "-32600"},

    {MODERN("server/discover", "", ""), 200, "\"supportedVersions\":[\"2026-07-28\""},
    {MODERN("tools/list", "", ""), 200, "\"cacheScope\":\"public\",\"resultType\":\"complete\""},
    {MODERN("ping", "", ""), 404, "-32601"},
    {MODERN("resources/read", "Mcp-Name: x\n", "\"uri\":\"x\","), 200, "\"data\":{\"uri\":\"x\"}"},
    {MODERN("tools/call", "", "\"name\":\"task\","), 400, "\"id\":7,\"error\":{\"code\":-32020"},
    {MODERN("tools/call", "Mcp-Name:  task \t\n", "\"name\":\"task\","), 200, "tasks"},
    {MODERN("tools/call", "Mcp-Name: other\n", "\"name\":\"task\","), 400, "-32020"},
    {MODERN("tools/call", "Mcp-Name: =?base64?dGFzaw==?=\n", "\"name\":\"task\","), 200,
     "\"structuredContent\":{\"tasks\":[]}"},
    {"POST /mcp\n\n" RPC "\"id\":1,\"method\":\"server/discover\"}", 400, "-32602"},
    {"POST /mcp\n\n" RPC "\"id\":1,\"method\":\"x\",\"params\":{" META("2026-07-28") "}}", 400,
     "-32020"},
    {"POST /mcp\nMCP-Protocol-Version: 2030\n\n" RPC
     "\"id\":1,\"method\":\"x\",\"params\":{" META("2030") "}}",
     400, "\"requested\":\"2030\""},
    {"POST /mcp\nAccept: text/event-stream\n\n" RPC "\"id\":1,\"method\":\"tools/call\","
     "\"params\":{\"name\":\"task\",\"_meta\":{\"progressToken\":0}}}",
     200, "event: message\ndata: " RPC "\"id\":1,\"result\""},
};

START_TEST(requests_get_their_answers)
{
    Server *server = open_server();
    for (size_t i = 0; i < COUNT_OF(exchanges); i++)
        expect(server, exchanges[i].request, exchanges[i].status, exchanges[i].part);
    service_close(server->service);
}

START_TEST(a_failed_allocation_is_an_error_and_leaks_nothing)
{
    Server *server = open_server();
    Buffer body = {.budget = test_budget};
    buffer_printf(&body, "%*s", (int)MIB, "");
    size_t used = budget_used(server->service->budget);
    for (size_t i = 0; i < COUNT_OF(exchanges); i++) {
        const char *request = exchanges[i].request;
        for (uint64_t n = 1, left = 0; left == 0; n++) {
            buffer_truncate(&body, 0);
            budget_fail_nth(n);
            unsigned status = answer_request_text(server, request, strlen(request), &body);
            left = budget_fail_nth(0);
            ck_assert_uint_eq(budget_used(server->service->budget), used);
            if (status != 200 || strncmp(body.data, "event", strlen("event")) == 0)
                continue;
            cJSON *whole = cJSON_Parse(body.data);
            ck_assert_msg(whole, "%s", body.data);
            cJSON_Delete(whole);
        }
    }
    service_close(server->service);
}

START_TEST(a_full_server_still_answers)
{
    Server *server = open_server();
    Budget *root = server->service->budget;
    size_t rest = budget_room(root);
    ck_assert(budget_charge(root, rest));
    expect(server, "GET /healthz", 200, "ok");
    expect(server, MODERN("tools/call", "Mcp-Name: task\n", "\"name\":\"task\","), 200, "tasks");
    budget_refund(root, rest);

    server->running_calls = MAX_RUNNING_CALLS;
    expect(server, "POST /tools/list_instances", 503, "at_capacity");
    expect(server, "GET /healthz", 200, "ok");
    service_close(server->service);
}

START_TEST(a_stuck_sweeper_is_unhealthy)
{
    Server *server = open_server();
    server->health.sweep_due = clock_now() - 3600 * NS_PER_S;
    expect(server, "GET /healthz", 503, "the sweeper is stuck");
    expect(server, "GET /metrics", 200, "\ntracyd_healthy 0\n");
    service_close(server->service);
}

static const char *encoded(const char *name)
{
    Buffer out = {.budget = test_budget};
    mcp_encode_name(&out, name);
    return buffer_text(&out);
}

START_TEST(names_are_encoded_for_headers)
{
    ck_assert_str_eq(encoded("tracy://guide"), "tracy://guide");
    ck_assert_str_eq(encoded("a\r\nb"), "=?base64?YQ0KYg==?=");
    ck_assert_str_eq(encoded("caf\xc3\xa9"), "=?base64?Y2Fmw6k=?=");
    ck_assert_str_eq(encoded(" ab"), "=?base64?IGFi?=");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, bodies_are_read_or_explained, 0, COUNT_OF(bodies));
    tcase_add_test(tests, nesting_is_bounded);
    tcase_add_test(tests, requests_get_their_answers);
    tcase_add_test(tests, a_failed_allocation_is_an_error_and_leaks_nothing);
    tcase_add_test(tests, a_full_server_still_answers);
    tcase_add_test(tests, a_stuck_sweeper_is_unhealthy);
    tcase_add_test(tests, names_are_encoded_for_headers);
}
