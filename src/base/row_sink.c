#include "base/row_sink.h"

#include "base/text.h"

#include <string.h>

static const char *const unit_names[UNIT_COUNT] = {
    [UNIT_ID] = "id",           [UNIT_MOMENT] = "ts",       [UNIT_NS] = "ns",
    [UNIT_SECONDS] = "s",       [UNIT_BYTES] = "bytes",     [UNIT_MIB] = "mib",
    [UNIT_PERCENT] = "percent", [UNIT_ADDRESS] = "address", [UNIT_PATH] = "path",
};

/* By the last words of a name. The first match counts; `dropped` bytes then leave the label. */
typedef struct {
    const char *ending;
    Unit unit;
    size_t dropped;
} Convention;

static const Convention conventions[] = {
    {"ts", UNIT_MOMENT},
    {"from_ns", UNIT_MOMENT, 3},
    {"to_ns", UNIT_MOMENT, 3},
    {"ns", UNIT_NS, 3},
    {"dur", UNIT_NS},
    {"_s", UNIT_SECONDS, 2},
    {"seconds", UNIT_SECONDS, 8},
    {"bytes", UNIT_BYTES, 6},
    {"size", UNIT_BYTES},
    {"_mb", UNIT_MIB, 3},
    {"percent", UNIT_PERCENT, 8},
    {"address", UNIT_ADDRESS},
    {"id", UNIT_ID},
    {"tid", UNIT_ID},
    {"pid", UNIT_ID},
    {"line", UNIT_ID},
    {"file", UNIT_PATH},
    {"path", UNIT_PATH},
};

const char *unit_name(Unit unit)
{
    return unit_names[unit];
}

Unit unit_named(const char *name)
{
    for (Unit unit = UNIT_NONE + 1; name && unit < UNIT_COUNT; unit++)
        if (strcmp(unit_names[unit], name) == 0)
            return unit;
    return UNIT_NONE;
}

static Convention find_convention(const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < COUNT_OF(conventions); i++) {
        const char *ending = conventions[i].ending;
        size_t at = size - strlen(ending);
        if (at <= size && strcmp(name + at, ending) == 0 &&
            (at == 0 || ending[0] == '_' || name[at - 1] == '_'))
            return conventions[i];
    }
    return (Convention){0};
}

Unit unit_by_convention(const char *name)
{
    return find_convention(name).unit;
}

size_t unit_label_size(const char *name, Unit unit)
{
    Convention convention = find_convention(name);
    size_t size = strlen(name);
    return convention.unit == unit && size > convention.dropped ? size - convention.dropped : size;
}

void json_cell(Json *json, const char *key, Cell cell)
{
    if (cell.type == CELL_INTEGER)
        json_int(json, key, cell.integer);
    else if (cell.type == CELL_REAL)
        json_number(json, key, cell.real);
    else if (cell.type == CELL_BOOLEAN)
        json_bool(json, key, cell.integer);
    else
        json_string(json, key, cell.type == CELL_TEXT ? cell.text : NULL);
}
