#include "cli/file_command.h"

#include <stdlib.h>

static bool prepare(FileJob *job, const FileWork *work)
{
    Argument first[MAX_FLAGS] = {{"instance_id", job->id}};
    for (size_t i = 0; work->arguments[i].name; i++)
        first[i + 1] = work->arguments[i];
    if (!print_style(job->line, &job->style, &job->error) ||
        !arguments_parse(job->arguments, first, work->words, &job->error))
        return false;
    cJSON *checked = arguments_to_json(work->tool, job->arguments, &job->error);
    cJSON_Delete(checked);
    return checked != NULL;
}

int file_command_run(CommandLine *line, const FileWork *work)
{
    FileJob job = {line, .id = "not loaded yet"};
    if (!prepare(&job, work))
        return usage_error(line->command, "%s", job.error.message);

    /* These are a shared server's limits, which the environment may hold as well. */
    line->settings.max_instances = MAX_ARGUMENTS;
    line->settings.allowed_dirs = NULL;
    job.service = service_open(&line->settings, false, &job.error);
    int status = -1;
    if (job.service) {
        if (oneshot_load(job.service, work->path, job.id, &job.error))
            status = work->work(&job);
        service_close(job.service);
    }
    oneshot_raise_signal();
    return status < 0 ? report_error(&job.error, work->failure_status) : status;
}

int file_job_print(FileJob *job, const Tool *tool, ReplyLayout *layout)
{
    Reply reply;
    bool done = oneshot_call(job->service, tool, job->arguments, &reply, &job->error) &&
                print_reply(reply.json, job->style, layout, &job->error);
    reply_free(&reply);
    return done ? EXIT_SUCCESS : -1;
}
