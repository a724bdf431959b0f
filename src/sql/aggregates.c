/* percentile, median and stddev. Like SQLite's own aggregates, they pass over NULL. */
#include "sql/functions.h"

#include "sql/guard.h"

#include <math.h>

static bool read_number(sqlite3_context *context, sqlite3_value *value, double *number)
{
    int type = sqlite3_value_numeric_type(value);
    *number = sqlite3_value_double(value);
    if (type == SQLITE_TEXT || type == SQLITE_BLOB)
        sqlite3_result_error(context, "percentile, median and stddev take numbers", -1);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void *state_of(sqlite3_context *context, size_t size)
{
    void *state = sqlite3_aggregate_context(context, (int)size);
    if (!state)
        sqlite3_result_error_nomem(context);
    return state;
}

/* Percentiles */

typedef struct {
    double *values;
    size_t count, capacity;
    double percent;
} Sample;

static void add_to_sample(sqlite3_context *context, int count, sqlite3_value **args)
{
    Sample *sample = state_of(context, sizeof *sample);
    double value, percent = 50;
    if (!sample || !read_number(context, args[0], &value))
        return;
    if (count > 1 && (!read_number(context, args[1], &percent) || percent < 0 || percent > 100 ||
                      (sample->count && percent != sample->percent))) {
        sqlite3_result_error(context, "percentile(x, p) takes one p, from 0 to 100", -1);
        return;
    }
    if (percent > 0 && percent < 1)
        guard_advise("percentile takes p from 0 to 100: the 99th is percentile(x, 99), not 0.99.");
    if (sample->count == sample->capacity) {
        size_t capacity = sample->capacity + sample->capacity / 2 + 16;
        double *values = sqlite3_realloc64(sample->values, capacity * sizeof *values);
        if (!values) {
            sqlite3_result_error_nomem(context);
            return;
        }
        sample->values = values;
        sample->capacity = capacity;
    }
    sample->values[sample->count++] = value;
    sample->percent = percent;
}

static void swap(double *a, double *b)
{
    double kept = *a;
    *a = *b;
    *b = kept;
}

/* Puts the value of that rank in its place, with none smaller after it. */
static bool select_rank(double *values, size_t count, size_t rank)
{
    for (size_t low = 0, high = count; high - low > 1;) {
        uint64_t random;
        sqlite3_randomness(sizeof random, &random);
        double pivot = values[low + random % (high - low)];
        size_t less = low, more = high;
        for (size_t at = low; at < more;) {
            if (values[at] < pivot)
                swap(&values[less++], &values[at++]);
            else if (values[at] > pivot)
                swap(&values[--more], &values[at]);
            else
                at++;
        }
        if (!guard_spend(high - low))
            return false;
        if (rank >= less && rank < more)
            break;
        if (rank < less)
            high = less;
        else
            low = more;
    }
    return true;
}

static void finish_sample(sqlite3_context *context)
{
    Sample *sample = sqlite3_aggregate_context(context, 0);
    if (!sample || !sample->count)
        return;
    double place = sample->percent * (double)(sample->count - 1) / 100;
    size_t rank = (size_t)place;
    if (select_rank(sample->values, sample->count, rank)) {
        double below = sample->values[rank], above = INFINITY, beyond = place - (double)rank;
        for (size_t i = rank + 1; i < sample->count; i++)
            above = fmin(above, sample->values[i]);
        sqlite3_result_double(context, beyond > 0 ? below + (above - below) * beyond : below);
    } else {
        sqlite3_result_error_code(context, SQLITE_INTERRUPT);
    }
    sqlite3_free(sample->values);
}

/* The sample standard deviation, by Welford's method, which can also take a value back. */

typedef struct {
    double count, mean, squares;
} Spread;

static void change_spread(sqlite3_context *context, sqlite3_value *arg, double weight)
{
    Spread *spread = state_of(context, sizeof *spread);
    double value;
    if (!spread || !read_number(context, arg, &value))
        return;
    spread->count += weight;
    if (spread->count == 0) {
        *spread = (Spread){0};
        return;
    }
    double distance = value - spread->mean;
    spread->mean += weight * distance / spread->count;
    spread->squares += weight * distance * (value - spread->mean);
}

static void add_to_spread(sqlite3_context *context, int count, sqlite3_value **args)
{
    (void)count;
    change_spread(context, args[0], 1);
}

static void take_from_spread(sqlite3_context *context, int count, sqlite3_value **args)
{
    (void)count;
    change_spread(context, args[0], -1);
}

static void report_spread(sqlite3_context *context)
{
    const Spread *spread = sqlite3_aggregate_context(context, 0);
    if (spread && spread->count > 1)
        sqlite3_result_double(context, sqrt(fmax(spread->squares, 0) / (spread->count - 1)));
}

int sql_add_aggregates(sqlite3 *db)
{
    int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    int result = sqlite3_create_function(db, "percentile", 2, flags, NULL, NULL, add_to_sample,
                                         finish_sample);
    if (result == SQLITE_OK)
        result = sqlite3_create_function(db, "median", 1, flags, NULL, NULL, add_to_sample,
                                         finish_sample);
    if (result == SQLITE_OK)
        result =
            sqlite3_create_window_function(db, "stddev", 1, flags, NULL, add_to_spread,
                                           report_spread, report_spread, take_from_spread, NULL);
    return result;
}
