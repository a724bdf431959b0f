#include "sql/plan.h"

#include <math.h>
#include <strings.h>
#include <sys/param.h>

/* Choosing */

/* Costs are in rows handed to SQLite. Testing one in a scan is much cheaper. */
#define COST_OF_TEST 0.05
#define COST_OF_PART 0.2
#define MOST_ROWS_FOR_LOOKUP 5e7
#define FEWEST_ROWS_TO_ORDER 1000

static bool is_equality(unsigned char op)
{
    return op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_IS;
}

static bool is_bound(unsigned char op)
{
    return op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE ||
           op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE;
}

static bool can_take(const SqlSource *source, sqlite3_index_info *info, int at)
{
    const struct sqlite3_index_constraint *term = &info->aConstraint[at];
    if (!term->usable || term->iColumn < 0)
        return false;
    CellType type = source->table->columns[term->iColumn].decoder->type;
    if (is_equality(term->op) && type == CELL_TEXT)
        return strcasecmp(sqlite3_vtab_collation(info, at), "BINARY") == 0;
    if (is_equality(term->op) || is_bound(term->op))
        return type == CELL_INTEGER;
    return term->op == SQLITE_INDEX_CONSTRAINT_ISNULL ||
           term->op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL;
}

static void take_terms(SqlPlan *plan, const SqlSource *source, sqlite3_index_info *info,
                       bool equalities)
{
    for (int i = 0; i < info->nConstraint && plan->term_count < SQL_MAX_CONDITIONS; i++) {
        const struct sqlite3_index_constraint *term = &info->aConstraint[i];
        if (is_equality(term->op) != equalities || !can_take(source, info, i))
            continue;
        sqlite3_value *value;
        bool is_typed =
            sqlite3_vtab_rhs_value(info, i, &value) == SQLITE_OK || sqlite3_vtab_in(info, i, -1);
        plan->terms[plan->term_count++] =
            (SqlTerm){&source->table->columns[term->iColumn], term->op, is_typed};
        info->aConstraintUsage[i].argvIndex = (int)plan->term_count;
    }
}

/* A guess at the share of the rows that a term leaves. */
static double share_left(const SqlTerm *term, const SqlSource *source, double rows)
{
    const SqlColumn *column = term->column;
    if (!is_equality(term->op))
        return is_bound(term->op) ? 1.0 / 8 : 1.0 / 2;
    double distinct = sqrt(rows);
    if (column->key == KEY_ZONE || sql_is_seekable(column))
        distinct = rows;
    else if (column->key == KEY_PARENT_ZONE)
        distinct = rows / 4;
    else if (column->origin == FROM_PROCESS)
        distinct = (double)source->trace->processes.count;
    else if (sql_is_part_wide(column))
        distinct = (double)source->part_count;
    else if (column->decoder->domain)
        distinct = (double)column->decoder->domain(source->trace);
    else if (strcmp(column->name, "depth") == 0)
        distinct = 8;
    return 1 / fmax(1, fmin(distinct, rows));
}

/* Nothing can fall back on SQLite's sort later, so the list must be sure to fit. */
static void take_order(SqlPlan *plan, const SqlSource *source, double rows,
                       sqlite3_index_info *info)
{
    SqlOrder order = {0};
    if (info->estimatedRows < FEWEST_ROWS_TO_ORDER ||
        rows * sizeof(uint32_t) > (double)MIN(budget_limit(source->budget) / 4, INT32_MAX / 2))
        return;
    for (int i = 0; i < info->nConstraint; i++)
        if (sqlite3_vtab_in(info, i, -1)) /* that is a scan for each value, which SQLite sorts */
            return;
    for (int i = 0; i < info->nOrderBy; i++) {
        int column = info->aOrderBy[i].iColumn;
        if (column < 0 ||
            !sql_order_add(&order, source, &source->table->columns[column], info->aOrderBy[i].desc))
            return;
    }
    plan->order = order;
    info->orderByConsumed = info->nOrderBy > 0;
}

void sql_plan_choose(SqlPlan *plan, const SqlSource *source, double rows, sqlite3_index_info *info)
{
    *plan = (SqlPlan){.rows_of_lookup = rows};
    take_terms(plan, source, info, true);
    plan->equality_count = plan->term_count;
    take_terms(plan, source, info, false);

    double left = rows, tested = rows, parts = (double)source->part_count;
    bool is_joined = false;
    for (size_t i = 0; i < plan->term_count; i++) {
        const SqlTerm *term = &plan->terms[i];
        double share = share_left(term, source, rows);
        left *= share;
        if (term->column->key || sql_is_part_wide(term->column) || sql_is_seekable(term->column))
            tested *= share;
        if (i >= plan->equality_count)
            continue;
        plan->rows_of_lookup *= share;
        is_joined |= !term->is_typed;
        if (term->column->key)
            parts = 1;
    }
    double cost = tested * COST_OF_TEST + parts * COST_OF_PART;
    /* The constant stands for making the index, so that a key is preferred. */
    if (is_joined && rows < MOST_ROWS_FOR_LOOKUP)
        cost = fmin(cost, 2 * plan->rows_of_lookup + 4 * log2(rows + 2));
    info->estimatedCost = 1 + cost + left;
    info->estimatedRows = (sqlite3_int64)ceil(fmax(left, 1));
    if (!is_joined)
        take_order(plan, source, rows, info);
}

/* Values */

/* Sets the integers nearest to a number on either side, or returns -1 or 1 if it lies below or
 * above them all. */
static int nearest_integers(sqlite3_value *value, int type, int64_t *below, int64_t *above)
{
    double real = sqlite3_value_double(value);
    if (type == SQLITE_INTEGER) {
        *below = *above = sqlite3_value_int64(value);
    } else if (real >= 0x1p63 || real < -0x1p63) {
        return real < 0 ? -1 : 1;
    } else {
        *below = (int64_t)floor(real);
        *above = (int64_t)ceil(real);
    }
    return 0;
}

static SqlTermResult integer_condition(unsigned char op, sqlite3_value *value,
                                       SqlCondition *condition)
{
    int type = sqlite3_value_numeric_type(value);
    int64_t below = 0, above = 0;
    /* Text and blobs sort after every number. */
    int outside = type == SQLITE_INTEGER || type == SQLITE_FLOAT
                      ? nearest_integers(value, type, &below, &above)
                      : 1;
    bool wants_less = op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE;
    if (outside)
        return !is_equality(op) && wants_less == (outside > 0) ? TERM_TAKES_ALL : TERM_TAKES_NONE;
    if ((op == SQLITE_INDEX_CONSTRAINT_GT && below == INT64_MAX) ||
        (op == SQLITE_INDEX_CONSTRAINT_LT && above == INT64_MIN))
        return TERM_TAKES_NONE;

    condition->test = SQL_IS_BETWEEN;
    condition->min = wants_less ? INT64_MIN : op == SQLITE_INDEX_CONSTRAINT_GT ? below + 1 : above;
    condition->max = op == SQLITE_INDEX_CONSTRAINT_LT ? above - 1
                     : wants_less || is_equality(op)  ? below
                                                      : INT64_MAX;
    return condition->min <= condition->max ? TERM_MADE : TERM_TAKES_NONE;
}

SqlTermResult sql_term_condition(const SqlTerm *term, sqlite3_value *value, SqlCondition *condition)
{
    *condition = (SqlCondition){term->column, SQL_IS_NULL};
    if (term->op == SQLITE_INDEX_CONSTRAINT_ISNOTNULL)
        condition->test = SQL_IS_NOT_NULL;
    if (!is_equality(term->op) && !is_bound(term->op))
        return TERM_MADE;
    if (sqlite3_value_type(value) == SQLITE_NULL)
        return term->op == SQLITE_INDEX_CONSTRAINT_IS ? TERM_MADE : TERM_TAKES_NONE;
    if (term->column->decoder->type == CELL_INTEGER)
        return integer_condition(term->op, value, condition);

    /* Whether text equals a number depends on where the number came from, which only SQLite knows.
     */
    if (sqlite3_value_type(value) != SQLITE_TEXT)
        return TERM_TAKES_ALL;
    condition->test = SQL_IS_TEXT;
    condition->text = (const char *)sqlite3_value_text(value);
    return condition->text ? TERM_MADE : TERM_TAKES_ALL;
}
