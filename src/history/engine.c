#include "history/engine.h"

size_t selection_width(const Selection *selection)
{
    return selection->picks ? selection->pick_count : selection->table->column_count;
}

size_t selection_column(const Selection *selection, size_t index)
{
    return selection->picks ? selection->picks[index] : index;
}

void selection_add_names(const Selection *selection, Buffer *sql)
{
    for (size_t i = 0; i < selection_width(selection); i++)
        buffer_printf(sql, "%s`%s`", i ? ", " : "",
                      selection->table->columns[selection_column(selection, i)].name);
}

bool engine_check_version(int64_t version, Error *error)
{
    return version == HISTORY_VERSION ||
           fail(error, ERROR_UNSUPPORTED_VERSION,
                "the history has format version %lld, and this tracyd reads version %d: upgrade it",
                (long long)version, HISTORY_VERSION);
}
