/* Reads an export: its version, its strings, the tables of events, and last the names. */
#include "import/nsight/import.h"

#include "import/nsight/reader.h"

#include <strings.h>

enum { OLDEST_SCHEMA = 2, NEWEST_SCHEMA = 3 };

bool nsight_probe(const uint8_t *head, size_t size)
{
    static const char magic[] = "SQLite format 3";
    return size >= sizeof magic && memcmp(head, magic, sizeof magic) == 0;
}

static SharedString *find_string(const NsightReader *reader, int64_t id)
{
    const uint64_t *number = map_find(&reader->string_numbers, (uint64_t)id);
    return number && id != ABSENT ? &reader->strings.items[*number] : NULL;
}

const char *nsight_text(const NsightReader *reader, int64_t id)
{
    const SharedString *string = find_string(reader, id);
    return string ? reader->texts.data + string->offset : "";
}

StringId nsight_name(NsightReader *reader, int64_t id)
{
    SharedString *string = find_string(reader, id);
    if (string && !string->name)
        string->name = import_name(reader->import, reader->texts.data + string->offset);
    return string ? string->name : 0;
}

static uint64_t process_key(int64_t global_id)
{
    return (uint64_t)global_id >> GLOBAL_ID_BITS;
}

int64_t nsight_process(NsightReader *reader, int64_t global_id)
{
    uint64_t key = process_key(global_id);
    return import_process(reader->import, key, key & GLOBAL_ID_MASK);
}

int64_t nsight_track(NsightReader *reader, int64_t global_id)
{
    int64_t process = nsight_process(reader, global_id);
    return process < 0 ? -1
                       : import_track(reader->import, (uint32_t)process,
                                      (uint64_t)global_id & GLOBAL_ID_MASK);
}

bool nsight_read_times(NsightReader *reader, Row *row, int64_t global_id, int64_t *ts, int64_t *end)
{
    *ts = row_integer(row, 0);
    *end = row_integer(row, 1);
    bool is_usable = global_id != ABSENT && import_time_is_usable(*ts) &&
                     (*end == ABSENT || import_time_is_usable(*end));
    *end = *end == ABSENT ? UNENDED : *end;
    reader->malformed += !is_usable;
    return is_usable;
}

static bool read_version(void *context, Row *row)
{
    NsightReader *reader = context;
    if (strcmp(row_text(row, 0), "EXPORT_SCHEMA_VERSION") != 0)
        return true;
    long major = strtol(row_text(row, 1), NULL, 10);
    return (major >= OLDEST_SCHEMA && major <= NEWEST_SCHEMA) ||
           fail(reader->database.error, ERROR_UNSUPPORTED_VERSION,
                "the export has schema %.20s, and tracyd reads schemas 2 and 3. Export the report "
                "with another release of nsys, or use a newer tracyd.",
                row_text(row, 1));
}

static bool read_string(void *context, Row *row)
{
    NsightReader *reader = context;
    Budget *scratch = reader->import->scratch;
    SharedString string = {reader->texts.size};
    const char *text = row_text(row, 1);
    buffer_add(&reader->texts, text, strlen(text) + 1);
    return !reader->texts.failed &&
           map_put(scratch, &reader->string_numbers, (uint64_t)row_integer(row, 0),
                   reader->strings.count) &&
           vec_push(scratch, &reader->strings, string);
}

static bool read_session_start(void *context, Row *row)
{
    NsightReader *reader = context;
    reader->import->base_ns = row_integer(row, 0);
    return true;
}

/* The export names every process and thread of the machine. Only those with events are kept. */
static ImportProcess *known_process(const NsightReader *reader, int64_t global_id)
{
    const uint64_t *number = map_find(&reader->import->process_numbers, process_key(global_id));
    return number && global_id != ABSENT ? &reader->import->processes.items[*number - 1] : NULL;
}

static bool read_process_name(void *context, Row *row)
{
    NsightReader *reader = context;
    ImportProcess *process = known_process(reader, row_integer(row, 0));
    if (process)
        process->info.program = import_name(reader->import, row_text(row, 1));
    return true;
}

/* A thread that is renamed has several rows. A name given with NVTX, which lists it, stays. */
static bool read_thread_name(void *context, Row *row)
{
    NsightReader *reader = context;
    int64_t global_id = row_integer(row, 0);
    if (!known_process(reader, global_id))
        return true;
    int64_t index = nsight_track(reader, global_id);
    ImportTrack *track = index < 0 ? NULL : &reader->import->tracks.items[index];
    if (track && !track->is_listed)
        track->name = nsight_name(reader, row_integer(row, 1));
    return track != NULL;
}

static const NsightTable first_tables[] = {
    {"META_DATA_EXPORT", read_version, {"name", "value"}},
    {"EXPORT_META_DATA", read_version, {"name", "value"}},
    {"StringIds", read_string, {"id", "value"}},
    {"TARGET_INFO_SESSION_START_TIME", read_session_start, {"utcEpochNs"}},
    {0},
};

static const NsightTable name_tables[] = {
    {"PROCESSES", read_process_name, {"globalPid", "name"}},
    {"ThreadNames", read_thread_name, {"globalTid", "nameId"}},
    {0},
};

static const NsightTable *const table_lists[] = {first_tables, nsight_thread_tables,
                                                 nsight_gpu_tables, name_tables};

static bool count_skipped(void *context, Row *row)
{
    (void)row;
    ((NsightReader *)context)->skipped++;
    return true;
}

/* Any table that has times, and is not read, holds events that are left out. */
static bool count_table_if_unread(void *context, Row *row)
{
    static const char *const times[ROW_MAX_COLUMNS] = {"start", "timestamp"};
    NsightReader *reader = context;
    const char *name = row_text(row, 1);
    if (strcmp(row_text(row, 0), "table") != 0 || row_integer(row, 2) <= 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(table_lists); i++)
        for (const NsightTable *table = table_lists[i]; table->name; table++)
            if (strcasecmp(table->name, name) == 0)
                return true;
    return database_visit(&reader->database, name, times, count_skipped, reader);
}

static bool read_tables(NsightReader *reader)
{
    static const char *const schema[ROW_MAX_COLUMNS] = {"type", "name", "rootpage"};
    Database *database = &reader->database;
    if (!database_has_table(database, "StringIds"))
        return fail(database->error, ERROR_NOT_A_CAPTURE,
                    "the SQLite database is no export of Nsight Systems: it has no table "
                    "StringIds. Make one with nsys export --type sqlite FILE.");
    for (size_t i = 0; i < COUNT_OF(table_lists); i++)
        for (reader->table = table_lists[i]; reader->table->name; reader->table++)
            if (!database_visit(database, reader->table->name, reader->table->columns,
                                reader->table->visit, reader) ||
                reader->import->builder->failed || reader->text.failed)
                return false;
    return database_visit(database, "sqlite_master", schema, count_table_if_unread, reader);
}

static bool read_export(Import *import, int fd, Error *error)
{
    NsightReader reader = {import, .text.budget = import->scratch, .texts.budget = import->scratch};
    import->made_by = ORIGIN_NSIGHT;
    bool is_read = database_open(&reader.database, fd, import->scratch, import->progress, error) &&
                   read_tables(&reader);
    database_close(&reader.database);
    buffer_free(&reader.texts);
    vec_free(&reader.frames);
    if (!is_read || (!import->processes.count && import_process(import, 0, 0) < 0))
        return false;
    uint64_t *oddities = import->processes.items[0].info.oddities;
    oddities[ODDITY_MALFORMED_EVENT] += reader.malformed;
    oddities[ODDITY_SKIPPED_OTHER] += reader.skipped;
    return true;
}

Trace *nsight_load(int fd, Budget *parent, Progress *progress, Error *error)
{
    return import_run(read_export, fd, parent, progress, error);
}
