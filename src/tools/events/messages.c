#include "tools/call_scope.h"
#include "tools/event_rows.h"
#include "tools/rows.h"

enum { TEXT_BYTES = 1000, SIDE_TEXT_BYTES = 200 };

static const Column columns[] = {
    {"ts", CELL_INTEGER, UNIT_MOMENT},
    {"severity", CELL_TEXT},
    {"text", CELL_TEXT},
    {"tid", CELL_INTEGER, UNIT_ID},
    {"thread", CELL_TEXT},
    {"process_id", CELL_INTEGER, UNIT_ID},
};

static void write_row(Rows *rows, const Trace *trace, const MessageRef *message, size_t text_bytes)
{
    rows_int(rows, message->ts);
    rows_text(rows, severity_name(message_get(trace, message, MESSAGE_SEVERITY)));
    rows_excerpt(rows, trace_string(trace, message_get(trace, message, MESSAGE_TEXT)), text_bytes);
    rows_thread(rows, trace, message_get(trace, message, MESSAGE_THREAD));
    rows_int(rows, (int64_t)message->process);
}

void json_message_table(Call *call, const char *key, const Trace *trace,
                        const MessageRefs *messages, uint64_t limit)
{
    json_object(call->reply, key);
    Rows rows = rows_begin_fixed(call, columns, COUNT_OF(columns), limit);
    for (size_t i = 0; i < messages->count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_row(&rows, trace, &messages->items[i], SIDE_TEXT_BYTES);
    rows_end(&rows);
    json_end_object(call->reply);
}

static bool run(Call *call)
{
    Scope scope;
    MessageRefs found;
    if (!call_scope(call, call->trace, &scope) ||
        !messages_find(&scope, arg_string(call, "text"), (Severity)arg_choice(call, "min_severity"),
                       &found))
        return false;

    json_int(call->reply, "total_rows", (int64_t)found.count);
    if (found.count == 0)
        json_string(call->reply, "note",
                    trace_count(call->trace, TABLE_MESSAGES)
                        ? "no message meets all these conditions"
                        : (trace_origin(call->trace) != ORIGIN_TRACY
                               ? "this capture has no messages"
                               : "this capture has no messages; they come from TracyMessage"));
    bool newest_first = arg_boolean(call, "newest_first");
    Rows rows = rows_begin(call, columns, COUNT_OF(columns));
    for (size_t i = 0; i < found.count && !rows.truncated; i++)
        if (rows_next(&rows))
            write_row(&rows, call->trace, &found.items[newest_first ? found.count - 1 - i : i],
                      TEXT_BYTES);
    rows_end(&rows);
    return true;
}

const Tool messages_tool = {
    .name = "messages",
    .title = "Log messages",
    .description = "The program's log messages in order of time, by text, severity or thread.",
    .flags = TOOL_READS_TRACE,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            {"text", ARG_STRING, .help = "Only messages that contain this, in any case"},
            {"min_severity", ARG_STRING, "Only messages at least this severe", .fallback = "trace",
             .choices = "trace|debug|info|warning|error|fatal"},
            {"newest_first", ARG_BOOLEAN, .help = "Start from the end"},
            ARGS_FILTER,
            ARGS_PAGE,
            {0},
        },
    .run = run,
    .view = "messages",
};
