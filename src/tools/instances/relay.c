#include "relay/relay.h"
#include "relay/sender.h"
#include "tools/call.h"

static bool read_address(Call *call, Address *address)
{
    const char *bind = arg_string(call, "bind");
    if (!address_parse(address, bind, strlen(bind)))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "\"bind\" must be a numeric address such as 127.0.0.1 or ::1, not \"%.100s\"",
                    bind);
    address_set_port(address, (unsigned)arg_integer(call, "port"));
    const Settings *settings = &call->service->settings;
    return address_is_loopback(address) || settings->token || settings->token_file ||
           fail(call->error, ERROR_PERMISSION_DENIED,
                "Tracy's protocol has no password, so anyone who reaches %s could read this "
                "capture. Only a server that has a token relays beyond loopback; or forward the "
                "port with ssh -L",
                bind);
}

static bool relay(Call *call)
{
    Address address;
    char task_id[TASK_ID_SIZE];
    if (!read_address(call, &address) ||
        !relay_start(call->service, call->instance, &address, task_id, call->error))
        return false;
    json_string(call->reply, "address", address_format(&address).text);
    json_int(call->reply, "port", address_port(&address));
    json_string(call->reply, "task_id", task_id);
    static const char *const left_out[] = {SENDER_LEAVES_OUT};
    json_array(call->reply, "left_out");
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        json_string(call->reply, NULL, left_out[i]);
    json_end_array(call->reply);
    json_printf(call->reply, "note",
                "connect Tracy's GUI or tracy-capture to this address%s. Cancelling the task "
                "closes it; save_trace keeps what is left out",
                address_is_loopback(&address) ? "" : ", as can anyone who reaches it");
    return true;
}

const Tool relay_tool = {
    "relay",
    "Show an instance in Tracy's GUI",
    "Serve a live group, or any instance, on one port as a single Tracy client, for a stock GUI or "
    "tracy-capture (0.9 to 0.14): zones, threads, messages, plots and frames of all its processes, "
    "aligned.",
    TOOL_READS_TRACE | TOOL_CHANGES_STATE,
    (const Arg[]){
        ARG_INSTANCE,
        {"port", ARG_INTEGER, "By default any free one", .max = 65535},
        {"bind", ARG_STRING, "The address to listen on", .fallback = "127.0.0.1"},
        {0},
    },
    relay,
};
