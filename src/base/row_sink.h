/* Typed rows. A producer declares its columns and hands rows of cells to a sink, which knows one
 * output format. Whoever shows a value takes its unit from the column. No locking. */
#ifndef BASE_ROW_SINK_H
#define BASE_ROW_SINK_H

#include "base/error.h"
#include "base/json.h"

typedef enum {
    CELL_NULL,
    CELL_INTEGER,
    CELL_REAL,
    CELL_TEXT,
    CELL_BOOLEAN, /* `integer` is 0 or 1 */
    CELL_LIST,    /* of texts; only in replies */
    CELL_ANY      /* for a column whose cells differ in type, as the result of SQL may */
} CellType;

typedef struct {
    CellType type;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
} Cell;

typedef enum {
    UNIT_NONE,
    UNIT_ID,     /* a number that names something, and so is not a quantity */
    UNIT_MOMENT, /* nanoseconds from the start of the capture */
    UNIT_NS,
    UNIT_SECONDS,
    UNIT_BYTES,
    UNIT_MIB,
    UNIT_PERCENT,
    UNIT_ADDRESS,
    UNIT_PATH,
    UNIT_COUNT
} Unit;

/* Any cell may be null, whatever its column's type. */
typedef struct {
    const char *name;
    CellType type;
    Unit unit;
} Column;

/* A format embeds this as its first member. The columns stay valid until `end`, and the cells
 * until `add` returns. After a failure, no further call is made. */
typedef struct RowSink RowSink;
struct RowSink {
    bool (*begin)(RowSink *sink, const char *table, const Column *columns, size_t count,
                  Error *error);
    bool (*add)(RowSink *sink, const Cell *cells, Error *error);
    bool (*end)(RowSink *sink, Error *error);
};

/* As replies name it; NULL for UNIT_NONE. */
const char *unit_name(Unit unit);
Unit unit_named(const char *name); /* accepts NULL */

/* The unit that a name promises by its ending, as in total_ns. This is for what no Column declares:
 * the fields around a reply's tables, and the names that a user gives to the results of SQL. */
Unit unit_by_convention(const char *name);
/* The length of the name without an ending that only repeats the unit. */
size_t unit_label_size(const char *name, Unit unit);

void json_cell(Json *json, const char *key, Cell cell);

#endif
