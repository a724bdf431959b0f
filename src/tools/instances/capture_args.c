#include "tools/instances/capture_args.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <unistd.h>

static bool read_trigger(Call *call, const char *name, Trigger *trigger)
{
    return !arg_given(call, name) ||
           trigger_parse(name, arg_string(call, name), trigger, call->error);
}

static bool read_output_dir(Call *call, char folder[PATH_MAX])
{
    if (!arg_given(call, "output_dir"))
        return true;
    return call_path(call, arg_string(call, "output_dir"), folder) &&
           make_folders(folder, 0777, call->error) &&
           (access(folder, W_OK) == 0 ||
            fail_errno(call->error, errno, "cannot write in %s", folder));
}

static bool read_saving(Call *call, CaptureOptions *options, char output_dir[PATH_MAX])
{
    if (!read_trigger(call, "save_on", &options->save_on))
        return false;
    if (options->save_on.kind == TRIGGER_NONE)
        return read_output_dir(call, output_dir);
    if (options->save_on.kind == TRIGGER_MANUAL)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "\"save_on\" needs an event; to save by hand, call save_trace");
    if (!arg_given(call, "output_dir"))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "\"save_on\" needs \"output_dir\", the folder for its files");
    if (!read_output_dir(call, output_dir))
        return false;
    options->event_files = event_files_new(call->service->budget, output_dir,
                                           (uint64_t)arg_integer(call, "max_saves"), call->error);
    return options->event_files != NULL;
}

bool call_capture_options(Call *call, CaptureOptions *options, char output_dir[PATH_MAX])
{
    double limit_mb = arg_given(call, "memory_limit_mb")
                          ? arg_number(call, "memory_limit_mb")
                          : call->service->settings.live_memory_limit_mb;
    options->memory_limit = (size_t)(limit_mb * MIB);
    options->fetch_source = arg_boolean(call, "fetch_source");
    options->start_after_ns = seconds_to_ns(arg_number(call, "start_after_s"));
    options->duration_ns = seconds_to_ns(arg_number(call, "duration_s"));
    options->keep_last_ns = seconds_to_ns(arg_number(call, "keep_last_s"));
    if (!read_trigger(call, "start_on", &options->start_on) ||
        !read_trigger(call, "stop_on", &options->stop_on))
        return false;
    if (options->start_on.kind == TRIGGER_FRAME && options->stop_on.kind == TRIGGER_FRAME &&
        options->stop_on.frame < options->start_on.frame)
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "\"stop_on\" names an earlier frame than \"start_on\"; swap them");
    /* Every capture can be stopped by hand. */
    if (options->stop_on.kind == TRIGGER_MANUAL)
        options->stop_on.kind = TRIGGER_NONE;
    return read_saving(call, options, output_dir);
}

bool parse_target(const char *typed, CaptureOptions *options, Error *error)
{
    const char *host = typed + strspn(typed, " "), *scheme_end = strstr(host, "://");
    if (scheme_end)
        host = scheme_end + strlen("://");
    size_t size = strcspn(host, "/ ");
    const char *end = host + size, *colon = memrchr(host, ':', size);
    const char *bracket = host[0] == '[' ? memchr(host, ']', size) : NULL;
    /* Without brackets, a second colon means a bare IPv6 address. */
    if (bracket ? colon != bracket + 1 : colon != memchr(host, ':', size))
        colon = NULL;
    /* The resolver would take a number alone for an IPv4 address. It is meant as a port. */
    bool only_port = size && strspn(host, "0123456789") == size;
    const char *digits = only_port ? host : colon ? colon + 1 : NULL;
    if (bracket)
        host++;
    size = only_port ? 0 : (size_t)((bracket ? bracket : colon ? colon : end) - host);

    char *digits_end = NULL;
    long port = digits ? strtol(digits, &digits_end, 10) : 1;
    if (size >= sizeof options->address || (digits && digits_end != end) || port < 1 ||
        port > UINT16_MAX || end[strspn(end, "/ ")] || strchr(typed, ','))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "\"%.200s\" is not one address; write HOST, HOST:PORT or [IPV6]:PORT, with a "
                    "port from 1 to 65535",
                    typed);
    if (digits)
        options->port = (uint16_t)port;
    memcpy(options->address, host, size);
    options->address[size] = '\0';
    /* A client may listen on either family, whatever this machine resolves the name to. */
    if (strcmp(options->address, "localhost") == 0)
        options->address[0] = '\0';
    return true;
}
