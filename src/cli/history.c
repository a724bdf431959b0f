/* The commands that read the history, and copy it to ClickHouse. */
#include "base/text.h"
#include "cli/file_command.h"
#include "cli/progress_bar.h"
#include "history/archive.h"

#include <stdlib.h>
#include <string.h>

static int run_history(CommandLine *line)
{
    FileJob job = {line};
    if (!print_style(line, &job.style, &job.error) ||
        !arguments_parse(job.arguments, ARGUMENTS({"limit", flag_value(line, "limit")}),
                         line->words, &job.error))
        return usage_error(line->command, "%s", job.error.message);
    cJSON *checked = arguments_to_json(&history_tool, job.arguments, &job.error);
    if (!checked)
        return usage_error(line->command, "%s", job.error.message);
    cJSON_Delete(checked);

    job.service = service_open(&line->settings, false, &job.error);
    int status = job.service ? file_job_print(&job, &history_tool, NULL) : -1;
    if (job.service)
        service_close(job.service);
    return status < 0 ? report_error(&job.error, EXIT_FAILURE) : status;
}

const Command history_command = {
    .name = "history",
    .usage = "[project=NAME] [NAME=VALUE...] [OPTION...]",
    .summary = "List archived runs, and find those at which something changed",
    .details = "Needs no server. NAME=VALUE are arguments of the history tool, such as name=parse\n"
               "or labels=branch=main. For --csv, choose a table with show=changes or show=runs.",
    .flags = (const Flag[]){{"limit", 'n', "N", "Print this many rows"}, FLAG_JSON, FLAG_CSV, {0}},
    .settings = "memory-limit-mb state-dir history-dir",
    .max_words = -1,
    .run = run_history,
};

static bool show_progress(Progress *progress)
{
    progress_bar_show(progress->context, progress->fraction);
    return true;
}

static bool copy(const HistorySettings *shared, const char *project, Budget *budget,
                 CopyReport *report, Error *error)
{
    HistorySettings local = *shared;
    local.url = NULL;
    ProgressBar bar = progress_bar_start("Copying", project);
    Progress progress = {.poll = show_progress, .context = &bar};
    History source, target;
    if (!history_open(&source, &(EngineOptions){&local, false, budget, &progress}, error))
        return false;
    bool done = history_open(&target, &(EngineOptions){shared, true, budget, &progress}, error);
    if (done) {
        done = archive_copy(&source, &target, project, report);
        history_close(&target);
    }
    history_close(&source);
    progress_bar_end(&bar);
    return done;
}

static int run_copy_history(CommandLine *line)
{
    const HistorySettings *settings = &line->settings.history;
    if (!settings->url)
        return usage_error(line->command, "set TRACYD_HISTORY_URL to say where the history goes");
    Error error;
    CopyReport report = {0};
    Budget *budget = budget_new(NULL, (size_t)line->settings.memory_limit_mb * MIB);
    bool done = budget ? copy(settings, line->words[0], budget, &report, &error)
                       : fail_memory(&error, NULL);
    budget_release(budget);
    printf("Copied %zu runs; %zu were there already", report.copied, report.already_there);
    printf(report.deleted_there ? ", and %zu had been deleted there\n" : "\n",
           report.deleted_there);
    return done && print_finish(&error) ? EXIT_SUCCESS : report_error(&error, EXIT_FAILURE);
}

const Command copy_history_command = {
    .name = "copy-history",
    .usage = "[PROJECT] [OPTION...]",
    .summary = "Copy the local history to ClickHouse and S3",
    .details = "The target is TRACYD_HISTORY_URL and TRACYD_STORE_URL. The local history stays as\n"
               "it is. After a failure, run it again: it goes on where it stopped.",
    .settings = "memory-limit-mb state-dir history-dir",
    .max_words = 1,
    .run = run_copy_history,
};
