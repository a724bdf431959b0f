#include "base/clock.h"
#include "discover/discovery.h"
#include "service/registry.h"
#include "tools/instances/port_range.h"
#include "tools/rows.h"

static void write_discovered(Call *call, const Discovered *found)
{
    Json *json = call->reply;
    const Announcement *client = &found->client;
    Instance *recorder =
        registry_find_recorder(call->service->registry, client->address, client->port);
    json_string(json, NULL, client->program[0] ? client->program : NULL);
    json_int_or_null(json, NULL, client->pid ? (int64_t)client->pid : ABSENT);
    json_string(json, NULL, client->address);
    json_int(json, NULL, client->port);
    json_int_or_null(json, NULL, found->announced ? client->protocol : ABSENT);
    json_int_or_null(json, NULL, found->announced ? client->active_s : ABSENT);
    json_string(json, NULL,
                recorder                ? "recording"
                : !found->is_tracy      ? "not_tracy"
                : found->has_connection ? "busy"
                : found->announced      ? "waiting"
                                        : "listening");
    json_string(json, NULL, recorder ? recorder->id : NULL);
    instance_release(recorder);
}

static bool discover_instances(Call *call)
{
    static const char *const columns[] = {"program",  "pid",      "address", "port",
                                          "protocol", "active_s", "status",  "instance_id"};
    PortRange ports;
    Discovery discovery = {0};
    if (!call_port_range(call, &ports) ||
        !discover(ports, seconds_to_ns(arg_number(call, "wait_s")), call->budget, call->progress,
                  &discovery, call->error))
        return false;
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t i = 0; i < discovery.found.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_discovered(call, &discovery.found.items[i]);
    rows_end(&rows);
    if (discovery.problem[0])
        json_string(call->reply, "warning", discovery.problem);
    if (discovery.found.count)
        json_string(call->reply, "next", "call live_connect with an address and port, or collect");
    else
        json_printf(call->reply, "note",
                    "nothing announced itself, and nothing listens on the local ports %u to %u. A "
                    "program that ends at once needs TRACY_NO_EXIT=1 to wait for a profiler",
                    ports.first, ports.last);
    return true;
}

const Tool discover_instances_tool = {
    "discover_instances",
    "Find running programs",
    "List running Tracy-instrumented programs, from their UDP announcements and this machine's "
    "ports, without connecting to any. status is waiting (it asks for a profiler), listening (no "
    "announcement was heard, so its one connection may be spent), recording (by instance_id), "
    "busy (another profiler) or not_tracy.",
    TOOL_OPEN_WORLD,
    (const Arg[]){
        ARG_PORT_RANGE,
        {"wait_s", ARG_NUMBER,
         "How long to listen for announcements, which come every 3 s; 0 looks only at local ports",
         .fallback = "3.2", .max = 60},
        ARGS_PAGE,
        {0},
    },
    discover_instances,
};
