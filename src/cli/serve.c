/* The commands that run the shared server, ask after it and bridge to it. */
#include "base/text.h"
#include "cli/command.h"
#include "client/bridge.h"
#include "client/client.h"
#include "server/server.h"

#include <stdlib.h>

static int run_serve(CommandLine *line)
{
    Error error;
    if (server_run(&line->settings, &error))
        return EXIT_SUCCESS;
    return report_error(&error, error.code == ERROR_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE);
}

const Command serve_command = {
    .name = "serve",
    .usage = "[OPTION...]",
    .summary = "Run the server in the foreground",
    .details = "If a healthy server already uses the state folder, says so and exits 0. If that\n"
               "server hangs, reports its pid and starts a fresh one on another port.",
    .settings = "*",
    .run = run_serve,
};

static int run_status(CommandLine *line)
{
    Client client;
    Error error;
    const Settings *settings = &line->settings;
    if (settings->url && !client_at_url(&client, settings->url, settings, &error))
        return report_error(&error, EXIT_USAGE);
    ServerState state = settings->url ? client_probe_url(&client, &error)
                                      : client_probe(&client, settings->state_dir, &error);
    if (state == SERVER_HEALTHY)
        printf("healthy: pid %d at %s\n", client.pid, client.url);
    else
        error_print(stdout, state == SERVER_HUNG ? "hung" : "not running", &error);
    return (int)state;
}

const Command status_command = {
    .name = "status",
    .usage = "[OPTION...]",
    .summary = "Say whether the server is healthy",
    .details = "Exits 0 if it is healthy, 1 if it is alive but not answering, and 3 if it is not\n"
               "running.",
    .settings = "state-dir url ca-file",
    .run = run_status,
};

static int run_mcp(CommandLine *line)
{
    Error error;
    if (bridge_run(&line->settings, &error))
        return EXIT_SUCCESS;
    return report_error(&error, error.code == ERROR_INVALID_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE);
}

const Command mcp_command = {
    .name = "mcp",
    .usage = "[OPTION...]",
    .summary = "Speak MCP on stdio, through the shared server",
    .details = "If no healthy server uses the state folder, starts one with these options. That\n"
               "server stays, with its captures, when this command ends. With --url it uses that\n"
               "server instead, and uploads the local files that a call opens.",
    .settings = "*",
    .run = run_mcp,
};
