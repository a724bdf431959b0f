/* The statistics of comparing: how far one figure differs between two sets of runs, and whether
 * that is more than noise and a busy machine explain. Pure functions on plain numbers. */
#ifndef ANALYSIS_COMPARE_READINGS_H
#define ANALYSIS_COMPARE_READINGS_H

#include <stdbool.h>
#include <stddef.h>

/* From this many runs on each side, a load that both sides had is taken to cancel. */
enum { SEVERAL_RUNS = 3 };

/* One figure of one run. */
typedef struct {
    double value;
    double below, above; /* how far the noise within the run reaches; NaN if that is unknown */
    double excess;       /* the most that waiting for a CPU may have added to `value` */
} Reading;

typedef struct {
    Reading *items;
    size_t count; /* at least 1 */
} Readings;

/* In the readings' unit. */
typedef struct {
    double base, later; /* the value of each side */
    /* How far noise on both sides may have moved `later`, against a fixed base. NaN if that is
     * unknown. */
    double below, above;
    double base_excess, later_excess;
} Difference;

/* With several runs on a side, the noise between them counts too. Takes O(n log n) time, and
 * reorders the readings. */
Difference readings_differ(Readings base, Readings later);

/* Fractions of the base's value, which are not finite where they cannot be told. The bounds allow
 * for both noise and the machine. */
double difference_change(const Difference *difference);
double difference_low(const Difference *difference);
double difference_high(const Difference *difference);

/* Going from 1.25 to 1 is as large a change as going from 1 to 1.25. */
static inline bool change_is_above(double change, double threshold)
{
    return change > threshold;
}

static inline bool change_is_below(double change, double threshold)
{
    return 1 + change < 1 / (1 + threshold);
}

/* Returns 1 for a rise and -1 for a fall, if the change is beyond the threshold and its nearer
 * bound beyond half of that. Else returns 0. */
int difference_direction(const Difference *difference, double threshold);

/* The lower of the two middle values if their number is even. Sorts them; there must be one. */
double median_of(double *values, size_t count);

/* Student's t for a two-sided 99% interval. */
double student_99(double degrees_of_freedom);
#define NORMAL_99 2.576

#endif
