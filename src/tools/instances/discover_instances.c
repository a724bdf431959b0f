#include "base/clock.h"
#include "discover/discovery.h"
#include "service/registry.h"
#include "tools/instances/port_range.h"
#include "tools/rows.h"

static void write_discovered(Call *call, Rows *rows, const Discovered *found)
{
    const Announcement *client = &found->client;
    Instance *recorder =
        registry_find_recorder(call->service->registry, client->address, client->port);
    rows_text(rows, client->program[0] ? client->program : NULL);
    rows_int(rows, client->pid ? (int64_t)client->pid : ABSENT);
    rows_text(rows, client->address);
    rows_int(rows, client->port);
    rows_int(rows, found->announced ? client->protocol : ABSENT);
    rows_int(rows, found->announced ? client->active_s : ABSENT);
    rows_text(rows, recorder                ? "recording"
                    : !found->is_tracy      ? "not_tracy"
                    : found->has_connection ? "busy"
                    : found->announced      ? "waiting"
                                            : "listening");
    rows_text(rows, recorder ? recorder->id : NULL);
    instance_release(recorder);
}

static bool discover_instances(Call *call)
{
    static const Column columns[] = {
        {"program", CELL_TEXT},
        {"pid", CELL_INTEGER, UNIT_ID},
        {"address", CELL_TEXT},
        {"port", CELL_INTEGER, UNIT_ID},
        {"protocol", CELL_INTEGER, UNIT_ID},
        {"active_s", CELL_INTEGER, UNIT_SECONDS},
        {"status", CELL_TEXT},
        {"instance_id", CELL_TEXT},
    };
    PortRange ports;
    Discovery discovery = {0};
    if (!call_port_range(call, &ports) ||
        !discover(ports, seconds_to_ns(arg_number(call, "wait_s")), call->budget, call->progress,
                  &discovery, call->error))
        return false;
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t i = 0; i < discovery.found.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_discovered(call, &rows, &discovery.found.items[i]);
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
