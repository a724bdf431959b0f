/* The client's side of the wire: a connection to a profiler, to which we pose as one program.
 *
 * One thread uses a RelayWire. Sending waits for the profiler, and answers its queries meanwhile.
 * Once it has left, memory was refused or `progress` is cancelled, every call does nothing. */
#ifndef RELAY_WIRE_H
#define RELAY_WIRE_H

#include "base/progress.h"
#include "store/trace.h"

typedef struct RelayWire RelayWire;

/* Shakes hands in whichever known protocol it asks for. NULL if that fails. The wire is freed
 * with `budget`, and `fd`, which is non-blocking, stays the caller's. */
RelayWire *relay_wire_greet(int fd, const char *program, Budget *budget, Progress *progress);
bool relay_wire_is_there(const RelayWire *wire);
/* Passes on `succeeded`; a failure ends the connection. */
bool relay_wire_check(RelayWire *wire, bool succeeded);

/* Sends what is pending, and answers queries for up to that long. */
void relay_wire_idle(RelayWire *wire, int64_t ns);
/* Says goodbye as an exiting program does, and answers queries until it leaves. */
void relay_wire_finish(RelayWire *wire);

/* These give the keys by which events refer to things. Equal names and sites have equal keys. */
uint32_t relay_wire_name(RelayWire *wire, const char *text); /* 0 for NULL */
uint32_t relay_wire_name_count(const RelayWire *wire);       /* the greatest key so far */
uint32_t relay_wire_add_thread(RelayWire *wire, uint32_t name);

typedef struct {
    uint32_t name, function, file, line, color;
} RelaySite;

/* 0 once a profiler could hold no more of them. */
uint32_t relay_wire_site(RelayWire *wire, RelaySite site);

/* Zones and messages go to the thread that was last chosen. */
void relay_wire_choose_thread(RelayWire *wire, uint32_t thread);
void relay_wire_begin_zone(RelayWire *wire, int64_t ts, uint32_t site);
void relay_wire_annotate_zone(RelayWire *wire, const char *text, const char *name, uint32_t color);
void relay_wire_end_zone(RelayWire *wire, int64_t ts);
/* `color` is as in MESSAGE_COLOR. */
void relay_wire_message(RelayWire *wire, int64_t ts, const char *text, uint32_t color,
                        Severity severity);

void relay_wire_plot_settings(RelayWire *wire, uint32_t name, const Plot *plot);
void relay_wire_plot_point(RelayWire *wire, uint32_t name, int64_t ts, double value);
/* A profiler draws its frame graph from the one set whose name is 0. The first caller gets it. */
bool relay_wire_claim_main_frames(RelayWire *wire);
/* `end` is ABSENT for a mark of a continuous set. */
void relay_wire_frame(RelayWire *wire, uint32_t name, int64_t ts, int64_t end);

#endif
