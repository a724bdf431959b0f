#include "base/clock.h"
#include "discover/announce.h"
#include "service/live_source.h"
#include "service/registry.h"
#include "tools/instances/capture_args.h"
#include "tools/instances/instance_reply.h"
#include "tools/view_link.h"

static bool read_target(Call *call, CaptureOptions *options)
{
    if (arg_given(call, "address") &&
        !parse_target(arg_string(call, "address"), options, call->error))
        return false;
    /* This is what people type for "here", and some clients listen on ::1 alone. */
    if (strcmp(options->address, "127.0.0.1") == 0)
        options->address[0] = '\0';
    uint16_t port = (uint16_t)arg_integer(call, "port");
    if (port && options->port && port != options->port)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "\"address\" says port %u and \"port\" says %u; give only one", options->port,
                    port);
    if (!options->port)
        options->port = port ? port : TRACY_FIRST_PORT;
    options->retry_ns = seconds_to_ns(arg_number(call, "wait_s"));
    return true;
}

static bool live_connect(Call *call)
{
    CaptureOptions options = {0};
    Claim claim;
    char output_dir[PATH_MAX];
    if (arg_given(call, "output_dir") && !arg_given(call, "save_on"))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "\"output_dir\" is for the files of \"save_on\"; give that too, or call "
                    "save_trace");
    if (!call_claim(call, &claim) || !read_target(call, &options) ||
        !call_capture_options(call, &options, output_dir))
        return false;
    uint64_t evictions = registry_last_eviction(call->service->registry);
    bool reused;
    Instance *instance =
        live_instance_open(call->service, options, &claim, call->progress, &reused, call->error);
    event_files_release(options.event_files);
    if (!instance)
        return false;
    instance_touch(instance);
    reply_instance(call->reply, instance);
    json_bool(call->reply, "already_connected", reused);
    if (reused)
        json_string(call->reply, "note",
                    "this instance already records that target; nothing was changed");
    reply_view_link(call, instance->id, "overview");
    reply_evictions(call, evictions);
    instance_release(instance);
    return true;
}

const Tool live_connect_tool = {
    "live_connect",
    "Attach to a running program",
    "Attach to a running Tracy-instrumented program (Tracy 0.9 to 0.14) and return an instance_id "
    "as soon as the handshake is done. Every analysis works while it records, and the stream is "
    "kept on disk. A program not built with TRACY_ON_DEMAND accepts one connection in its life.",
    TOOL_CHANGES_STATE | TOOL_IDEMPOTENT | TOOL_OPEN_WORLD,
    (const Arg[]){
        {"address", ARG_STRING, .help = "HOST or HOST:PORT; by default this machine"},
        {"port", ARG_INTEGER, "By default 8086", .min = 1, .max = 65535},
        ARGS_ALIAS,
        {"wait_s", ARG_NUMBER, "Keep trying this long while nothing listens", .fallback = "0",
         .max = 1e9},
        ARGS_CAPTURE(BRIEF_WITH_HELP),
        {"output_dir", ARG_STRING, "The folder for save_on", .is_path = true},
        {0},
    },
    live_connect,
};
