/* The command that captures every program that appears. */
#include "cli/collection.h"
#include "cli/oneshot.h"
#include "cli/print.h"
#include "service/registry.h"

#define COLLECTION "collection"
#define WHOLE "whole"

static bool call_quietly(Service *service, const Tool *tool, const Argument *arguments,
                         Error *error)
{
    Reply reply;
    bool done = oneshot_call(service, tool, arguments, &reply, error);
    reply_free(&reply);
    return done;
}

static void await_end(const Instance *collection, GroupStatus *status)
{
    collection_tell("collecting; Ctrl-C stops");
    for (bool unused; !collection->kind->wait(collection->source, 0);) {
        if (await_stop_signal(&unused))
            collection->kind->stop(collection->source);
        collection_follow(collection, status);
    }
    collection_follow(collection, status);
}

static bool print_members(Service *service, PrintStyle style, Error *error)
{
    Reply reply;
    bool done =
        oneshot_call(service, &list_members_tool,
                     ARGUMENTS({"instance_id", COLLECTION}, {"limit", "100000"}), &reply, error) &&
        print_reply(reply.json, style, NULL, error);
    reply_free(&reply);
    return done;
}

/* Members that have left memory are read back first. */
static bool save_merged(const CommandLine *line, Service *service, const GroupStatus *status,
                        Error *error)
{
    if (status->left_memory &&
        !call_quietly(service, &group_tool,
                      ARGUMENTS({"instance_ids", COLLECTION}, {"alias", WHOLE}, {"wait_s", "1e9"},
                                {"align_on", status->align_on}),
                      error))
        return false;
    Instance *group =
        registry_find(service->registry, status->left_memory ? WHOLE : COLLECTION, error);
    bool done = group && collection_save(line, service, group, error);
    instance_release(group);
    return done;
}

static bool collect(const CommandLine *line, Service *service, const Argument *arguments,
                    PrintStyle style, bool *is_saved, Error *error)
{
    Instance *collection = call_quietly(service, &collect_tool, arguments, error)
                               ? registry_find(service->registry, COLLECTION, error)
                               : NULL;
    if (!collection)
        return false;
    GroupStatus status = {0};
    SourceStatus end;
    await_end(collection, &status);
    instance_status(collection, &end);
    bool done =
        status.members || fail(error, ERROR_NOT_FOUND,
                               "no instrumented program appeared. One that ends at once needs "
                               "TRACY_NO_EXIT=1 to wait for a profiler");
    done = done && (!flag_value(line, "output") || save_merged(line, service, &status, error));
    /* Without -o, a problem may be that a member could not be saved. */
    *is_saved = !status.members || (done && (flag_value(line, "output") || !status.problem[0]));
    done = done && print_members(service, style, error);
    instance_release(collection);
    return done &&
           (end.end_reason != END_MEMORY_LIMIT ||
            fail(error, ERROR_OUT_OF_MEMORY, "it ended at its memory limit: %s", status.detail));
}

static int run_collect(CommandLine *line)
{
    Error error;
    PrintStyle style;
    Argument arguments[MAX_ARGUMENTS];
    const Argument *first =
        ARGUMENTS({"alias", COLLECTION}, {"output_dir", flag_value(line, "output-dir")});
    cJSON *checked =
        print_style(line, &style, &error) && arguments_parse(arguments, first, line->words, &error)
            ? arguments_to_json(&collect_tool, arguments, &error)
            : NULL;
    if (!checked)
        return usage_error(line->command, "%s", error.message);
    cJSON_Delete(checked);
    if (!arguments[0].value)
        return usage_error(line->command, "alias is only for a collection on the server");
    if (!flag_value(line, "output") && !arguments_find(arguments, "output_dir"))
        return usage_error(line->command, "say where to write, with -o FILE or --output-dir DIR");
    if (flag_value(line, "output") && !collection_check_output(line, &error))
        return report_error(&error, EXIT_FAILURE);

    block_stop_signals(NULL);
    Service *service = collection_open_service(line->settings, true, &error);
    bool is_saved = false;
    bool done = service && collect(line, service, arguments, style, &is_saved, &error);
    collection_close_service(service, is_saved);
    return done ? EXIT_SUCCESS : report_error(&error, EXIT_FAILURE);
}

const Command collect_command = {
    .name = "collect",
    .usage = "[-o FILE] [--output-dir DIR] [NAME=VALUE...] [OPTION...]",
    .summary = "Capture every instrumented program that appears",
    .details = "Needs no server. It ends at Ctrl-C, count=N or duration_s=N, and then lists the\n"
               "processes. 'tracyd tools collect' lists the other NAME=VALUE, such as hosts.",
    .flags = (const Flag[]){{"output", 'o', "FILE", "Write all processes as one .tracy file"},
                            {"output-dir", 0, "DIR", "Write a file for each process as it ends"},
                            FLAG_OVERWRITE,
                            FLAG_JSON,
                            FLAG_CSV,
                            {0}},
    .settings = "memory-limit-mb state-dir disk-quota-mb",
    .max_words = -1,
    .run = run_collect,
};
