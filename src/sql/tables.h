/* The SQL tables, each declared once. These descriptors drive the virtual tables, the schema tool,
 * the export and the reference in docs/sql.md. Constant data only.
 *
 * A table is a run of parts, such as one for each thread, and a part is a run of rows. A column
 * takes a raw number from somewhere, and a decoder turns that into its value. */
#ifndef SQL_TABLES_H
#define SQL_TABLES_H

#include "base/buffer.h"
#include "base/progress.h"
#include "base/row_sink.h"
#include "store/filter.h"
#include "store/trace.h"

typedef struct SqlTable SqlTable;
typedef struct SqlColumn SqlColumn;

/* A table on a trace, for one thread: see scan.h. The caller sets the first five fields. */
typedef struct {
    const SqlTable *table;
    const Trace *trace;
    Filter filter;
    Budget *budget;
    Progress *progress;

    size_t part_count;
    void *prepared; /* the table's own, in `budget` */
    const SqlColumn *time_column, *thread_column;
} SqlSource;

typedef struct {
    int64_t process;     /* ABSENT if it belongs to no single one */
    const void *item;    /* the thing that FROM_FIELD reads */
    const Table *events; /* what FROM_STORE reads; it gives `first` and `end` */
    uint64_t first, end;
} SqlPart;

typedef struct {
    const SqlSource *source;
    size_t part_index;
    SqlPart part;
    uint64_t number;
    uint64_t place[2]; /* for FROM_ROW functions to keep their place; 0 in a new part */
} SqlRow;

/* With neither function the raw number is the value, or the bits of a CELL_REAL. */
typedef struct {
    CellType type;
    int64_t (*integer)(const Trace *trace, int64_t raw);  /* ABSENT for NULL */
    const char *(*text)(const Trace *trace, int64_t raw); /* NULL for NULL */
    size_t (*domain)(const Trace *trace); /* if set, raw numbers from this on are NULL */
    const char *noun; /* for names that people misspell, such as "thread name" */
    bool is_tid;      /* the raw number is a thread's index, which the filter on threads tests */
    bool only_hides;  /* `integer` turns some numbers into NULL, and leaves the rest as they are */
} SqlDecoder;

/* The first three are the same in all rows of a part. */
typedef enum { FROM_PART_INDEX, FROM_PROCESS, FROM_FIELD, FROM_STORE, FROM_ROW } SqlOrigin;

/* A column whose value tells where its rows are, so that = on it needs no scan. */
typedef enum { KEY_NONE, KEY_PART, KEY_ZONE, KEY_PARENT_ZONE } SqlKey;

struct SqlColumn {
    const char *name, *help;
    const SqlDecoder *decoder;
    SqlOrigin origin;
    unsigned at, size; /* a stored column, or the offset and size of an unsigned field */
    int64_t (*compute)(SqlRow *row);
    /* Optional, for a computed time: narrows a part's rows to those that may lie in a range. */
    void (*seek)(const SqlRow *row, TimeRange range, uint64_t *first, uint64_t *end);
    SqlKey key;
    bool required; /* stored rows in which it is NULL are not in the table */
};

struct SqlTable {
    const char *name, *help;
    const SqlColumn *columns;                 /* ends with one that has no name */
    TableKind kind;                           /* for `part`, if it needs one */
    size_t (*part_count)(const Trace *trace); /* NULL if `prepare` tells */
    SqlPart (*part)(const SqlSource *source, size_t index);
    bool (*prepare)(SqlSource *source, Error *error); /* optional */
};

enum { SQL_MAX_COLUMNS = 32 };

extern const SqlTable *const sql_tables[];
extern const size_t sql_table_count;

/* NULL, with near matches in the error, if there is none. */
const SqlTable *sql_find_table(const char *name, Error *error);
size_t sql_column_count(const SqlTable *table);
const char *sql_type_name(CellType type);
/* Appends the names of the columns, with commas between. */
void sql_list_columns(const SqlTable *table, Buffer *out);
/* Appends the columns as CREATE TABLE wants them, in parentheses. */
void sql_declare_columns(const SqlTable *table, Buffer *out);

#endif
