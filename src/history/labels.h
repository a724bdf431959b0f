/* A run's labels, as one text: a line of KEY=VALUE for each, in the order of their keys and with no
 * newline at the end. Results are left in the budget. No locking. */
#ifndef HISTORY_LABELS_H
#define HISTORY_LABELS_H

#include "base/buffer.h"

enum { MOST_LABELS = 64, LABEL_SIZE = 1024 };

/* Refuses what is not one printable line of UTF-8 that fits LABEL_SIZE. `what` names it. */
bool label_check_text(const char *text, const char *what, Error *error);

/* Adds a KEY=VALUE that a user typed to `*labels`, which starts as "". */
bool labels_add(Budget *budget, const char **labels, const char *label, Error *error);
/* Adds all of `more`, which replace those with the same keys. */
bool labels_merge(Budget *budget, const char **labels, const char *more, Error *error);

/* Copies the value, and returns whether there is such a label. */
bool labels_find(const char *labels, const char *key, char value[LABEL_SIZE]);
/* Copies the label at `*at` and moves on. Returns false at the end. */
bool labels_next(const char **at, char label[LABEL_SIZE]);

#endif
