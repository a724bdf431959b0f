#include "cli/print.h"

#include "cli/grid.h"
#include "export/text_sink.h"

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

/* A file gets text as it is, and a terminal only what is printable. `spare` may hold the text. */
static Cell text_cell(const Page *page, const char *text, Buffer *spare)
{
    if (page->width)
        render_text(spare, text);
    return (Cell){CELL_TEXT, .text = page->width ? buffer_text(spare) : text};
}

static Cell cell_of(const Page *page, Unit unit, yajl_val value, Buffer *spare)
{
    buffer_truncate(spare, 0);
    if (YAJL_IS_INTEGER(value))
        return (Cell){CELL_INTEGER, .integer = YAJL_GET_INTEGER(value)};
    if (YAJL_IS_NUMBER(value))
        return (Cell){CELL_REAL, .real = YAJL_GET_DOUBLE(value)};
    if (YAJL_IS_STRING(value))
        return text_cell(page, value->u.string, spare);
    if (YAJL_IS_TRUE(value) || YAJL_IS_FALSE(value))
        return (Cell){CELL_BOOLEAN, .integer = YAJL_IS_TRUE(value)};
    if (!reply_is_container(value))
        return (Cell){CELL_NULL};
    render_value(spare, unit, value);
    return (Cell){CELL_TEXT, .text = buffer_text(spare)};
}

/* It fails only for want of memory. */
static bool write_table(const Page *page, const ReplyTable *table, RowSink *sink)
{
    Budget *budget = page->out.budget;
    size_t count = table->column_count;
    Column *columns = mem_zeroed(budget, count, sizeof *columns);
    Cell *cells = mem_zeroed(budget, count, sizeof *cells);
    Buffer *spares = mem_zeroed(budget, count, sizeof *spares);
    bool going = columns && cells && spares;
    for (size_t i = 0; going && i < count; i++) {
        Buffer name = spares[i] = (Buffer){budget};
        columns[i] = (Column){text_cell(page, table->columns[i].name, &name).text, CELL_ANY};
        going = !name.failed;
    }
    Error unused;
    going = going && sink->begin(sink, NULL, columns, count, &unused);
    for (size_t row = 0; going && row < table->rows->u.array.len; row++) {
        for (size_t i = 0; going && i < count; i++) {
            cells[i] =
                cell_of(page, table->columns[i].unit, reply_table_cell(table, row, i), &spares[i]);
            going = !spares[i].failed;
        }
        going = going && sink->add(sink, cells, &unused);
    }
    return going && sink->end(sink, &unused);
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
    TextSink csv = csv_sink(page->out.budget, NULL);
    bool written = write_table(page, &table, &csv.sink);
    page->out = csv.lines.out;
    page->out.failed |= !written;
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
