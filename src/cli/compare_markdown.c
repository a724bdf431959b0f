#include "cli/compare_markdown.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MOST_ROWS = 15, NAME_BYTES = 80 };

typedef struct {
    Buffer *out;
    size_t written, left_out;
} Summary;

static const char *text_of(yajl_val value)
{
    return YAJL_IS_STRING(value) ? value->u.string : "";
}

static yajl_val cell_named(const ReplyTable *table, size_t row, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, name) == 0)
            return reply_table_cell(table, row, i);
    return NULL;
}

/* Character references cannot end a cell or start a link, an image or HTML. Inside <code>, a forge
 * does not take "@name" or "#1" for a mention. */
static void add_trace_text(Buffer *out, const char *text)
{
    char printable[NAME_BYTES + 1], whole[4 * NAME_BYTES];
    text_printable(whole, sizeof whole, text);
    bool fits = text_copy(printable, sizeof printable, whole);
    buffer_add_text(out, "<code>");
    for (const char *at = printable; *at; at++)
        if (ispunct((unsigned char)*at) && !strchr("(),-/=", *at))
            buffer_printf(out, "&#%d;", *at);
        else
            buffer_add(out, at, 1);
    buffer_add_text(out, fits ? "</code>" : "&hellip;</code>");
}

static void add_percent(Buffer *out, yajl_val value, const char *unknown)
{
    if (YAJL_IS_NUMBER(value))
        buffer_printf(out, "%+.0f%%", YAJL_GET_DOUBLE(value));
    else
        buffer_add_text(out, unknown);
}

static void add_change(Buffer *out, const ReplyTable *table, size_t row)
{
    yajl_val low = cell_named(table, row, "low_percent"),
             high = cell_named(table, row, "high_percent");
    add_percent(out, cell_named(table, row, "change_percent"), "");
    if (YAJL_IS_NUMBER(low) && YAJL_IS_NUMBER(high)) {
        buffer_add_text(out, " (");
        add_percent(out, low, "");
        buffer_add_text(out, " to ");
        add_percent(out, high, "");
        buffer_add_text(out, ")");
    }
}

static void add_values(Buffer *out, const ReplyTable *table, size_t row)
{
    static const char *const columns[][3] = {{"base", "base_count", "base_per_call_ns"},
                                             {"new", "new_count", "new_per_call_ns"}};
    const char *unit = text_of(cell_named(table, row, "unit"));
    const char *measure = text_of(cell_named(table, row, "measure"));
    bool is_count = strcmp(measure, "calls") == 0 || strcmp(measure, "samples") == 0;
    size_t which = *unit ? 0 : is_count ? 1 : 2;
    for (size_t side = 0; side < COUNT_OF(columns); side++) {
        buffer_add_text(out, " | ");
        render_value(out, which == 2 ? UNIT_NS : unit_named(unit),
                     cell_named(table, row, columns[side][which]));
        if (strcmp(unit, "per frame") == 0)
            buffer_add_text(out, " a frame");
    }
}

static void add_row(Summary *summary, const ReplyTable *table, size_t row, const char *subject)
{
    Buffer *out = summary->out;
    if (summary->written == MOST_ROWS) {
        summary->left_out++;
        return;
    }
    if (summary->written++ == 0)
        buffer_add_text(out,
                        "\n| Name | Among | Verdict | Measure | Base | New | Change | Impact |\n"
                        "|---|---|---|---|--:|--:|--:|--:|\n");
    buffer_add_text(out, "| ");
    add_trace_text(out, text_of(cell_named(table, row, "name")));
    const char *text = text_of(cell_named(table, row, "text")),
               *why = text_of(cell_named(table, row, "why"));
    if (*text) {
        buffer_add_text(out, " ");
        add_trace_text(out, text);
    }
    buffer_printf(out, " | %s | %s%s%s | %s",
                  subject ? subject : text_of(cell_named(table, row, "subject")),
                  text_of(cell_named(table, row, "verdict")), *why ? ": " : "", why,
                  text_of(cell_named(table, row, "measure")));
    add_values(out, table, row);
    buffer_add_text(out, " | ");
    add_change(out, table, row);
    buffer_add_text(out, " | ");
    add_percent(out, cell_named(table, row, "impact_percent"), "");
    buffer_add_text(out, " |\n");
}

/* `subject` is NULL for a table that has a column for it. */
static void add_rows(Summary *summary, yajl_val value, const char *subject, const char *verdict)
{
    ReplyTable table;
    if (!value || !reply_table_open(value, summary->out->budget, &table))
        return;
    for (size_t row = 0; row < table.rows->u.array.len; row++)
        if (strcmp(text_of(cell_named(&table, row, "verdict")), verdict) == 0)
            add_row(summary, &table, row, subject);
}

static void add_heading(Buffer *out, yajl_val reply)
{
    static const char *const headings[][2] = {
        {"regression", "Performance regressed"},
        {"improvement", "Performance improved"},
        {"no_change", "No clear change in performance"},
        {"nothing_in_common", "The runs have nothing in common"}};
    const char *heading = "";
    for (size_t i = 0; i < COUNT_OF(headings); i++)
        if (strcmp(text_of(member_of(reply, "verdict")), headings[i][0]) == 0)
            heading = headings[i][1];
    if (YAJL_IS_TRUE(member_of(reply, "partial_capture")))
        heading = "No verdict on performance: a capture is partial";
    buffer_printf(out, "### %s\n\nRuns: ", heading);
    render_value(out, UNIT_NONE, member_of(member_of(reply, "base"), "runs"));
    buffer_add_text(out, " base, ");
    render_value(out, UNIT_NONE, member_of(member_of(reply, "new"), "runs"));
    buffer_printf(out, " new. Clock: %s. Threshold: ", text_of(member_of(reply, "clock")));
    render_value(out, UNIT_NONE, member_of(reply, "threshold_percent"));
    buffer_add_text(out, "%.\n");
}

void lay_out_comparison_as_markdown(Page *page, yajl_val reply)
{
    static const char *const verdicts[] = {"slower",    "larger", "faster", "smaller",
                                           "uncertain", "added",  "removed"};
    Summary summary = {&page->out};
    add_heading(&page->out, reply);
    for (size_t i = 0; i < COUNT_OF(verdicts); i++) {
        add_rows(&summary, reply, text_of(member_of(reply, "subject")), verdicts[i]);
        add_rows(&summary, member_of(reply, "others"), NULL, verdicts[i]);
    }
    if (summary.left_out)
        buffer_printf(&page->out, "\n%s%zu more are not shown.\n",
                      YAJL_IS_TRUE(member_of(reply, "truncated")) ? "At least " : "",
                      summary.left_out);
    if (member_of(reply, "note"))
        buffer_printf(&page->out, "\n%s\n", text_of(member_of(reply, "note")));
}
