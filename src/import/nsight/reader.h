/* What the files of the Nsight Systems importer share while they read one export. Private to this
 * folder. Functions return false, or an index of -1, only when memory is refused. */
#ifndef IMPORT_NSIGHT_READER_H
#define IMPORT_NSIGHT_READER_H

#include "import/import.h"
#include "import/nsight/database.h"

/* A global id has a thread's id in its lowest bits, then the pid, then the machine. */
enum { GLOBAL_ID_BITS = 24, GLOBAL_ID_MASK = (1 << GLOBAL_ID_BITS) - 1 };

typedef struct {
    size_t offset; /* in NsightReader.texts */
    StringId name; /* 0 until it is used */
} SharedString;

typedef struct {
    int64_t chain, depth, symbol, module;
} ChainFrame;

typedef struct NsightTable NsightTable;

typedef struct {
    Import *import;
    Database database;
    const NsightTable *table; /* being read */
    Buffer text;              /* for passing use */
    uint64_t malformed, skipped;

    /* The table StringIds. It holds the program's output too, so only what is used is kept. */
    Buffer texts;
    VEC(SharedString) strings;
    Map string_numbers;

    Map devices;            /* a process's number for a GPU, with its pid, to the machine's */
    VEC(ChainFrame) frames; /* of the samples' call chains */
    Map chains;             /* to 1 + the innermost stack node */
} NsightReader;

/* A table, and how its rows are read. The reader is the visitor's context. */
struct NsightTable {
    const char *name;
    RowVisitor *visit;
    const char *columns[ROW_MAX_COLUMNS];
    const char *category; /* of the zones that it holds */
};

/* Each ends with an empty row. */
extern const NsightTable nsight_gpu_tables[], nsight_thread_tables[];

/* The text of an id in StringIds; empty if there is none. */
const char *nsight_text(const NsightReader *reader, int64_t id);
StringId nsight_name(NsightReader *reader, int64_t id);

int64_t nsight_process(NsightReader *reader, int64_t global_id);
int64_t nsight_track(NsightReader *reader, int64_t global_id);

/* Reads a start and an end, which is UNENDED if there is none, from the row's first two columns.
 * Returns whether they are usable, and `global_id` is there. If not, the row is counted. */
bool nsight_read_times(NsightReader *reader, Row *row, int64_t global_id, int64_t *ts,
                       int64_t *end);

#endif
