/* The command that calls a tool on the running server. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/arguments.h"
#include "cli/print.h"
#include "cli/progress_bar.h"
#include "client/local_files.h"
#include "server/http/body.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HTTP_OK = 200, TICKS_A_POLL = 10 };
#define TICK (20 * NS_PER_MS)

/* A load tells its progress only through list_instances, so a second thread asks that. */
typedef struct {
    const Client *client;
    Budget *budget;
    const char *name;
    ProgressBar bar;
    atomic_bool finished;
} LoadWatch;

static void show_load(LoadWatch *watch)
{
    Buffer body = {.budget = watch->budget};
    long status;
    Error unused;
    bool answered = client_call(watch->client, &list_instances_tool, "{}", &body, &status, &unused);
    cJSON *reply = answered ? cJSON_Parse(buffer_text(&body)) : NULL;
    const cJSON *instance;
    cJSON_ArrayForEach (instance, cJSON_GetObjectItem(reply, "instances")) {
        const char *path = cJSON_GetStringValue(cJSON_GetObjectItem(instance, "path"));
        const cJSON *progress = cJSON_GetObjectItem(instance, "progress");
        if (path && progress && strcmp(path_base_name(path), watch->name) == 0)
            progress_bar_show(&watch->bar, progress->valuedouble);
    }
    cJSON_Delete(reply);
    buffer_free(&body);
}

static void watch_load(void *context)
{
    LoadWatch *watch = context;
    for (unsigned tick = 1; !watch->finished; tick++) {
        clock_sleep(TICK);
        if (tick % TICKS_A_POLL == 0)
            show_load(watch);
    }
    progress_bar_end(&watch->bar);
}

/* `loading` is the file that the call loads, or NULL. */
static bool send_call(const Client *client, const Tool *tool, cJSON *args, const char *loading,
                      Buffer *reply, long *status, Error *error)
{
    LoadWatch watch = {client, reply->budget, loading ? path_base_name(loading) : NULL};
    watch.bar = progress_bar_start("Loading", watch.name);
    pthread_t thread;
    bool watching = loading && watch.bar.enabled &&
                    thread_start(&thread, "progress", watch_load, &watch, error);
    char *text = cJSON_PrintUnformatted(args);
    bool done =
        text ? client_call(client, tool, text, reply, status, error) : fail_memory(error, NULL);
    cJSON_free(text);
    watch.finished = true;
    if (watching)
        pthread_join(thread, NULL);
    return done;
}

static int report_refusal(long status, const Buffer *body, PrintStyle style)
{
    Error error;
    if (style == PRINT_JSON && text_after(buffer_text(body), "{\"error\""))
        print_reply(buffer_text(body), style, NULL, &error);
    client_read_refusal(status, body, &error);
    return report_error(&error, EXIT_FAILURE);
}

static bool find_server(Client *client, const Settings *settings, Error *error)
{
    if (settings->url)
        return client_probe_url(client, error) == SERVER_HEALTHY;
    if (client_probe(client, settings->state_dir, error) == SERVER_HEALTHY)
        return token_read(&client->token, settings, error);
    error_append(error, ". Start one with `tracyd serve`");
    return false;
}

static int run_call(CommandLine *line)
{
    Error error;
    PrintStyle style;
    const Settings *settings = &line->settings;
    Argument list[MAX_ARGUMENTS];
    const Tool *tool = tool_find(line->words[0], &error);
    /* A person would rather wait than ask again, and can interrupt. */
    bool loads = tool && tool->flags & TOOL_OPENS_CAPTURES;
    bool can_be_task = tool && tool->flags & TOOL_CAN_BE_TASK;
    const Argument *first =
        ARGUMENTS({"wait_s", loads ? "1e9" : NULL}, {"async_mode", can_be_task ? "false" : NULL});
    cJSON *args =
        tool && print_style(line, &style, &error) &&
                arguments_parse(list, first, line->words + 1, &error)
            ? (settings->url ? arguments_to_remote_json : arguments_to_json)(tool, list, &error)
            : NULL;
    if (!args)
        return usage_error(line->command, "%s", error.message);
    if (style == PRINT_TEXT && !flag_value(line, "table") && !isatty(STDOUT_FILENO))
        style = PRINT_JSON;

    Client client;
    Buffer reply = {.budget = budget_new(NULL, 0)};
    long status = 0;
    int exit_status = EXIT_SUCCESS;
    Uploader uploader = {&client, settings->allowed_dirs, reply.budget};
    if (settings->url && !client_at_url(&client, settings->url, settings, &error))
        exit_status = report_error(&error, EXIT_USAGE);
    else if (!find_server(&client, settings, &error))
        exit_status = report_error(&error, SERVER_NOT_RUNNING);
    else if (!(reply.budget || fail_memory(&error, NULL)) ||
             (client.is_remote && !upload_local_files(&uploader, tool, args, &error)) ||
             !send_call(&client, tool, args, loads ? member_text(args, "path") : NULL, &reply,
                        &status, &error) ||
             (status == HTTP_OK && !print_reply(buffer_text(&reply), style, NULL, &error)))
        exit_status = report_error(&error, EXIT_FAILURE);
    else if (status != HTTP_OK)
        exit_status = report_refusal(status, &reply, style);
    cJSON_Delete(args);
    budget_release(reply.budget);
    return exit_status;
}

const Command call_command = {
    .name = "call",
    .usage = "TOOL [NAME=VALUE...] [OPTION...]",
    .summary = "Call a tool on the running server",
    .details = "Prints tables on a terminal, and JSON otherwise. 'tracyd tools' lists the tools.\n"
               "With --url, a local file that is given to load_capture or group is uploaded.\n"
               "Exits 1 if the tool fails, and 3 if no healthy server is running.",
    .flags = (const Flag[]){FLAG_JSON,
                            FLAG_CSV,
                            {"table", .help = "Print tables even when the output is no terminal"},
                            {0}},
    .settings = "state-dir url token-file ca-file",
    .min_words = 1,
    .max_words = -1,
    .run = run_call,
};
