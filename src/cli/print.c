#include "cli/print.h"

#include "cli/grid.h"
#include "export/csv.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { PARAGRAPH_WIDTH = 80 };

bool print_style(const CommandLine *line, PrintStyle *style, Error *error)
{
    bool json = flag_value(line, "json"), csv = flag_value(line, "csv");
    *style = json ? PRINT_JSON : csv ? PRINT_CSV : PRINT_TEXT;
    return !(json && csv) || fail(error, ERROR_INVALID_ARGUMENT, "give --json or --csv, not both");
}

bool print_finish(Error *error)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           fail_errno(error, errno, "cannot write the output");
}

void print_markdown(const char *text)
{
    for (const char *at = text; *at; at++)
        printf("%s%c", strchr("|*<\\", *at) ? "\\" : "", *at == '\n' ? ' ' : *at);
}

void print_paragraph(const char *text, size_t indent)
{
    Buffer out = {.budget = budget_new(NULL, 0)};
    if (out.budget)
        wrap_text(text, indent, PARAGRAPH_WIDTH, &out);
    printf("%*s%s\n", (int)indent, "", out.data && !out.failed ? out.data : text);
    budget_release(out.budget);
}

/* A file gets the text as it is, and a terminal only what is printable. */
static void add_csv_text(Page *page, const char *text)
{
    Buffer printable = {.budget = page->out.budget};
    if (page->width) {
        render_text(&printable, text);
        text = buffer_text(&printable);
    }
    csv_add_text(&page->out, text, strlen(text));
    page->out.failed |= printable.failed;
    buffer_free(&printable);
}

static void add_csv_value(Page *page, const char *name, yajl_val value)
{
    if (YAJL_IS_NUMBER(value)) {
        buffer_add_text(&page->out, YAJL_GET_NUMBER(value));
    } else if (YAJL_IS_STRING(value)) {
        add_csv_text(page, value->u.string);
    } else if (YAJL_IS_TRUE(value) || YAJL_IS_FALSE(value)) {
        buffer_add_text(&page->out, YAJL_IS_TRUE(value) ? "true" : "false");
    } else if (reply_is_container(value)) {
        Buffer text = {.budget = page->out.budget};
        render_value(&text, name, value);
        add_csv_text(page, buffer_text(&text));
        page->out.failed |= text.failed;
    }
}

/* The reply if it is a table, else the first table in it. Returns which, or NULL. */
static yajl_val find_table(yajl_val reply, Budget *budget, ReplyTable *table)
{
    if (reply_table_open(reply, budget, table))
        return reply;
    for (size_t i = 0; i < reply->u.object.len; i++)
        if (reply_table_open(reply->u.object.values[i], budget, table))
            return reply->u.object.values[i];
    return NULL;
}

static void lay_out_csv(Page *page, yajl_val reply)
{
    ReplyTable table;
    yajl_val found = find_table(reply, page->out.budget, &table);
    struct yajl_val_s one_row = {yajl_t_array, .u.array = {&reply, 1}};
    if (!found && !reply_table_open(&one_row, page->out.budget, &table))
        return;
    for (size_t column = 0; column < table.column_count; column++) {
        add_csv_text(page, table.names[column]);
        buffer_add_text(&page->out, column + 1 < table.column_count ? "," : "\n");
    }
    for (size_t row = 0; row < table.rows->u.array.len; row++) {
        for (size_t column = 0; column < table.column_count; column++) {
            add_csv_value(page, table.names[column], reply_table_cell(&table, row, column));
            buffer_add_text(&page->out, column + 1 < table.column_count ? "," : "\n");
        }
    }
    if (YAJL_IS_TRUE(member_of(found, "truncated")))
        fprintf(stderr, "tracyd: only %zu rows are printed: raise limit, or use export\n",
                table.rows->u.array.len);
    if (YAJL_IS_TRUE(member_of(reply, "partial_capture")))
        fprintf(stderr, "tracyd: the rows come from a partial capture\n");
    yajl_val hint = member_of(reply, "hint");
    if (YAJL_IS_STRING(hint)) {
        Error advice;
        error_set(&advice, ERROR_INVALID_ARGUMENT, "%s", hint->u.string);
        report_error(&advice, 0);
    }
}

static void lay_out_any(Page *page, yajl_val reply)
{
    render_object(page, reply, 0);
}

bool print_reply(const char *json, PrintStyle style, ReplyLayout *layout, Error *error)
{
    if (style == PRINT_JSON) {
        fputs(json, stdout);
        fputs(*json && json[strlen(json) - 1] == '\n' ? "" : "\n", stdout);
        return print_finish(error);
    }
    Page page = {.out.budget = budget_new(NULL, 0), .width = terminal_width(STDOUT_FILENO)};
    yajl_val reply = yajl_tree_parse(json, NULL, 0);
    bool done = YAJL_IS_OBJECT(reply) || fail(error, ERROR_INTERNAL, "cannot read the reply");
    if (done && page.out.budget)
        (style == PRINT_CSV ? lay_out_csv : layout ? layout : lay_out_any)(&page, reply);
    if (page.was_cut)
        buffer_add_text(&page.out, "(text is cut to fit: pipe the output to see all of it)\n");
    if (done && (!page.out.budget || page.out.failed))
        done = fail_memory(error, NULL);
    if (done)
        fputs(buffer_text(&page.out), stdout);
    yajl_tree_free(reply);
    budget_release(page.out.budget);
    return done && print_finish(error);
}
