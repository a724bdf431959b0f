#include "cli/progress_bar.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/grid.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define QUIET_TIME (300 * NS_PER_MS)
#define CLEAR_TO_END "\033[K"

ProgressBar progress_bar_start(const char *what, const char *subject)
{
    const char *terminal = getenv("TERM");
    ProgressBar bar = {.started = clock_now()};
    bar.enabled = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    char label[2 * sizeof bar.label];
    snprintf(label, sizeof label, "%s%s%s", what, subject ? " " : "", subject ? subject : "");
    text_printable(bar.label, sizeof bar.label, label);
    return bar;
}

void progress_bar_show(ProgressBar *bar, double fraction)
{
    static const char full[] = "##############################";
    if (!bar->enabled || clock_now() - bar->started < QUIET_TIME)
        return;
    /* A line that wraps cannot be drawn over. */
    int room = (int)terminal_width(STDERR_FILENO) - (int)strlen(" [] 100% ");
    int label = (int)utf8_prefix(bar->label, strlen(bar->label), room > 0 ? (size_t)room / 2 : 0);
    int width = (int)fmax(0, fmin(room - label, sizeof full - 1));
    fraction = fmax(0, fmin(fraction, 1));
    fprintf(stderr, "\r%.*s [%-*.*s] %3.0f%%" CLEAR_TO_END, label, bar->label, width,
            (int)(fraction * width), full, floor(100 * fraction));
    bar->visible = true;
}

void progress_bar_end(ProgressBar *bar)
{
    if (bar->visible)
        fputs("\r" CLEAR_TO_END, stderr);
    bar->visible = false;
}
