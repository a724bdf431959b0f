/* A progress bar on stderr. It shows only on a terminal, and only once the work has gone on for a
 * moment. One thread uses a bar at a time. */
#ifndef CLI_PROGRESS_BAR_H
#define CLI_PROGRESS_BAR_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char label[48];
    bool enabled, visible;
    int64_t started;
} ProgressBar;

ProgressBar progress_bar_start(const char *what, const char *subject);
void progress_bar_show(ProgressBar *bar, double fraction);
/* Leaves the line empty. */
void progress_bar_end(ProgressBar *bar);

#endif
