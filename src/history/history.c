#include "history/history.h"

#include "base/clock.h"
#include "base/map.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

bool history_open(History *history, const EngineOptions *options, Error *error)
{
    *history = (History){
        (options->settings->url ? clickhouse_engine_open : sqlite_engine_open)(options, error),
        captures_open(options->settings, options->budget, options->progress), options->budget,
        options->progress, error};
    return history->engine != NULL;
}

void history_close(History *history)
{
    history->engine->close(history->engine);
    captures_close(&history->captures);
}

int64_t project_key(const char *project)
{
    return (int64_t)(XXH3_64bits(project, strlen(project)) >> 1);
}

int64_t new_batch(void)
{
    /* The hash is salted for each process, which keeps apart hosts whose clocks are coarse. */
    int64_t now = clock_wall();
    return now + (int64_t)(hash_bytes(&now, sizeof now) % NS_PER_MS);
}

bool history_select(History *history, Selection selection, const char *condition, ...)
{
    Buffer text = {.budget = history->budget};
    va_list args;
    va_start(args, condition);
    buffer_vprintf(&text, condition, args);
    va_end(args);
    selection.condition = text.data;
    bool done = text.failed ? history_out_of_memory(history)
                            : history->engine->select(history->engine, &selection, history->error);
    buffer_free(&text);
    return done;
}

bool history_erase(History *history, const StoredTable *table, const char *condition, ...)
{
    char text[256];
    va_list args;
    va_start(args, condition);
    vsnprintf(text, sizeof text, condition, args);
    va_end(args);
    return history->engine->erase(history->engine, table, text, history->error);
}

bool history_begin_rows(History *history, const StoredTable *table)
{
    RowSink *sink = &history->engine->writer;
    return sink->begin(sink, table->name, table->columns, table->column_count, history->error);
}

bool history_add_row(History *history, const Cell *cells)
{
    return history->engine->writer.add(&history->engine->writer, cells, history->error);
}

bool history_end_rows(History *history)
{
    return history->engine->writer.end(&history->engine->writer, history->error);
}

bool history_keep_text(History *history, Cell cell, const char **text)
{
    *text = NULL;
    return cell.type != CELL_TEXT || (*text = mem_string(history->budget, cell.text)) ||
           history_out_of_memory(history);
}
