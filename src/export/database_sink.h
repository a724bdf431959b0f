/* A sink that writes a SQLite database, with a table for each `begin`. It belongs to one thread,
 * and its memory is left in its budget. */
#ifndef EXPORT_DATABASE_SINK_H
#define EXPORT_DATABASE_SINK_H

#include "base/file.h"
#include "base/row_sink.h"

typedef struct {
    RowSink sink;
    const char *path;
    struct sqlite3 *db;
    struct sqlite3_stmt *insert;
    int column_count;
    Buffer sql, repaired;
} DatabaseSink;

/* The file must have a temporary name. The sink must be closed even if this fails. */
bool database_sink_open(DatabaseSink *database, Budget *budget, const AtomicFile *file,
                        Error *error);
void database_sink_close(DatabaseSink *database);

#endif
