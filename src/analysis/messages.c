#include "analysis/messages.h"

static bool contains(const Trace *trace, StringId id, const char *text)
{
    const char *whole = trace_string(trace, id);
    return whole && strcasestr(whole, text);
}

static bool find_in_process(const Scope *scope, size_t process, const char *text, Severity least,
                            MessageRefs *found)
{
    const Table *table = trace_process_table(scope->trace, process, TABLE_MESSAGES);
    int64_t ts[CHUNK_ROWS], threads[CHUNK_ROWS], texts[CHUNK_ROWS], severities[CHUNK_ROWS];
    Span span;
    for (Scan scan = table_scan(table, scope->filter.range); scan_next(&scan, &span);) {
        if (!progress_check(scope->progress, scope->error))
            return false;
        if (table_bounds(table, span.first, MESSAGE_SEVERITY).max < least)
            continue;
        table_read(table, span, MESSAGE_TS, ts);
        table_read(table, span, MESSAGE_THREAD, threads);
        table_read(table, span, MESSAGE_TEXT, texts);
        table_read(table, span, MESSAGE_SEVERITY, severities);
        for (size_t i = 0; i < span.count; i++)
            if (severities[i] >= least && filter_has_thread(&scope->filter, threads[i]) &&
                (!text || contains(scope->trace, texts[i], text)) &&
                !vec_push(scope->budget, found, (MessageRef){ts[i], span.first + i, process}))
                return scope_out_of_memory(scope);
    }
    return true;
}

static int earliest_first(const void *left, const void *right)
{
    const MessageRef *a = left, *b = right;
    if (a->ts != b->ts)
        return ORDER_OF(a->ts, b->ts);
    return a->process != b->process ? ORDER_OF(a->process, b->process) : ORDER_OF(a->row, b->row);
}

bool messages_find(const Scope *scope, const char *text, Severity least, MessageRefs *found)
{
    *found = (MessageRefs){0};
    for (size_t i = 0; i < scope->trace->processes.count; i++)
        if (filter_has_process(&scope->filter, i) && !find_in_process(scope, i, text, least, found))
            return false;
    for (size_t i = 1; i < found->count; i++) {
        if (found->items[i].ts < found->items[i - 1].ts) {
            vec_sort(found, earliest_first);
            break;
        }
    }
    return true;
}

int64_t message_get(const Trace *trace, const MessageRef *message, int column)
{
    return table_get(trace_process_table(trace, message->process, TABLE_MESSAGES), message->row,
                     column);
}
