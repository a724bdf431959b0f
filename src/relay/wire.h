/* The client's side of the wire: a connection to a profiler, to which we pose as one program.
 *
 * One thread uses a Viewer. Sending waits for the profiler, and answers its queries meanwhile. Once
 * it has left, memory was refused or `progress` is cancelled, every call does nothing. */
#ifndef RELAY_WIRE_H
#define RELAY_WIRE_H

#include "base/progress.h"
#include "store/trace.h"

typedef struct Viewer Viewer;

/* Shakes hands in whichever known protocol it asks for. NULL if that fails. The viewer is freed
 * with `budget`, and `fd`, which is non-blocking, stays the caller's. */
Viewer *viewer_greet(int fd, const char *program, Budget *budget, Progress *progress);
bool viewer_is_there(const Viewer *viewer);
/* Passes on `succeeded`; a failure ends the connection. */
bool viewer_check(Viewer *viewer, bool succeeded);

/* Sends what is pending, and answers queries for up to that long. */
void viewer_idle(Viewer *viewer, int64_t ns);
/* Says goodbye as an exiting program does, and answers queries until it leaves. */
void viewer_finish(Viewer *viewer);

/* These give the keys by which events refer to things. Equal names and sites have equal keys. */
uint32_t viewer_name(Viewer *viewer, const char *text); /* 0 for NULL */
uint32_t viewer_name_count(const Viewer *viewer);       /* the greatest key so far */
uint32_t viewer_add_thread(Viewer *viewer, uint32_t name);

typedef struct {
    uint32_t name, function, file, line, color;
} ViewerSite;

/* 0 once a profiler could hold no more of them. */
uint32_t viewer_site(Viewer *viewer, ViewerSite site);

/* Zones and messages go to the thread that was last chosen. */
void viewer_choose_thread(Viewer *viewer, uint32_t thread);
void viewer_begin_zone(Viewer *viewer, int64_t ts, uint32_t site);
void viewer_annotate_zone(Viewer *viewer, const char *text, const char *name, uint32_t color);
void viewer_end_zone(Viewer *viewer, int64_t ts);
/* `color` is as in MESSAGE_COLOR. */
void viewer_message(Viewer *viewer, int64_t ts, const char *text, uint32_t color,
                    Severity severity);

void viewer_plot_settings(Viewer *viewer, uint32_t name, const Plot *plot);
void viewer_plot_point(Viewer *viewer, uint32_t name, int64_t ts, double value);
/* `end` is ABSENT for a mark of a continuous set. */
void viewer_frame(Viewer *viewer, uint32_t name, int64_t ts, int64_t end);

#endif
