/* The command that prints a file's overview and hottest zones. */
#include "cli/file_command.h"
#include "cli/grid.h"
#include "tools/args.h"

#include <stdlib.h>

enum { KIND_WIDTH = 16, WIDEST_TEXT = 100 };

/* Ends the line with `text`, and empties that. */
static void add_wrapped(Page *page, size_t indent, Buffer *text)
{
    wrap_text(buffer_text(text), indent, page->width < WIDEST_TEXT ? page->width : WIDEST_TEXT,
              &page->out);
    buffer_add_text(&page->out, "\n");
    page->out.failed |= text->failed;
    buffer_truncate(text, 0);
}

static void lay_out_heading(Page *page, yajl_val overview)
{
    Buffer text = {.budget = page->out.budget};
    yajl_val program = member_of(overview, "program"), counts = member_of(overview, "counts");
    if (YAJL_IS_STRING(program)) {
        render_text(&text, program->u.string);
        buffer_add_text(&text, ": ");
    }
    render_value(&text, UNIT_NS, member_of(overview, "duration_ns"));
    buffer_add_text(&text, "; ");
    render_value(&text, UNIT_NONE, counts);
    add_wrapped(page, 0, &text);
}

static void lay_out_finding(Page *page, yajl_val finding)
{
    static const char *const details[] = {"reason", "open_zones", "callstack", "counts"};
    Buffer text = {.budget = page->out.budget};
    render_value(&text, UNIT_NONE, member_of(finding, "kind"));
    buffer_printf(&page->out, "  %-*s ", KIND_WIDTH, buffer_text(&text));
    buffer_truncate(&text, 0);
    render_value(&text, UNIT_NONE, member_of(finding, "summary"));
    add_wrapped(page, KIND_WIDTH + 3, &text);
    for (size_t i = 0; i < COUNT_OF(details); i++)
        if (member_of(finding, details[i]))
            render_member(page, details[i], member_of(finding, details[i]), KIND_WIDTH + 3, 0);
}

static void lay_out_findings(Page *page, yajl_val findings, bool problems)
{
    const char *heading = problems ? "\nProblems\n" : "\nFindings\n";
    for (size_t i = 0; YAJL_IS_ARRAY(findings) && i < findings->u.array.len; i++) {
        yajl_val finding = findings->u.array.values[i];
        if (YAJL_IS_TRUE(member_of(finding, "problem")) != problems)
            continue;
        buffer_add_text(&page->out, heading);
        heading = "";
        lay_out_finding(page, finding);
    }
}

static void lay_out_report(Page *page, yajl_val reply)
{
    static const char *const columns[] = {"name",   "self_ns", "total_ns", "count", "p50_ns",
                                          "p99_ns", "max_ns",  "file",     "line",  NULL};
    yajl_val overview = member_of(reply, "overview"), zones = member_of(reply, "zone_stats");
    lay_out_heading(page, overview);
    lay_out_findings(page, member_of(overview, "findings"), true);
    lay_out_findings(page, member_of(overview, "findings"), false);

    ReplyTable table;
    if (!reply_table_open(zones, page->out.budget, &table) || table.rows->u.array.len == 0)
        return;
    buffer_printf(&page->out, "\nHottest zones (%zu of ", table.rows->u.array.len);
    render_value(&page->out, UNIT_NONE, member_of(zones, "total_rows"));
    buffer_add_text(&page->out, ")\n");
    render_columns(page, &table, columns, 2);
}

static int report(FileJob *job)
{
    if (job->style == PRINT_CSV)
        return file_job_print(job, &zone_stats_tool, NULL);
    Argument filters[MAX_ARGUMENTS] = {{0}}, *next = filters;
    for (const Argument *argument = job->arguments; argument->name; argument++)
        if (args_find(&overview_tool, argument->name))
            *next++ = *argument;

    Reply overview = {0}, zones = {0};
    bool done = oneshot_call(job->service, &overview_tool, filters, &overview, &job->error) &&
                oneshot_call(job->service, &zone_stats_tool, job->arguments, &zones, &job->error);
    if (done) {
        Buffer both = {.budget = zones.budget};
        buffer_printf(&both, "{\"overview\":%s,\"zone_stats\":%s}", overview.json, zones.json);
        done = both.failed ? fail_memory(&job->error, zones.budget)
                           : print_reply(both.data, job->style, lay_out_report, &job->error);
    }
    reply_free(&overview);
    reply_free(&zones);
    return done ? EXIT_SUCCESS : -1;
}

static int run_report(CommandLine *line)
{
    const char *limit = flag_value(line, "limit");
    if (!limit)
        limit = flag_value(line, "csv") ? "100000" : "15";
    return file_command_run(line, &(FileWork){&zone_stats_tool, line->words[0],
                                              ARGUMENTS({"limit", limit}), line->words + 1,
                                              EXIT_FAILURE, report});
}

const Command report_command = {
    .name = "report",
    .usage = "FILE [NAME=VALUE...] [OPTION...]",
    .summary = "Print what matters most in a capture, and its hottest zones",
    .details = "Needs no server. NAME=VALUE are arguments of the zone_stats tool, such as\n"
               "thread=main, from_ns=1000 or sort=total.",
    .flags = (const Flag[]){{"limit", 'n', "N", "Show this many zones: 15, or with --csv all"},
                            FLAG_JSON,
                            FLAG_CSV,
                            {0}},
    .settings = FILE_COMMAND_SETTINGS,
    .min_words = 1,
    .max_words = -1,
    .run = run_report,
};
