/* The parts of a reply that describe an instance, shared by the tools that make, list and stop
 * them. Each adds members to the reply's open object. */
#ifndef TOOLS_INSTANCES_INSTANCE_REPLY_H
#define TOOLS_INSTANCES_INSTANCE_REPLY_H

#include "service/registry.h"
#include "tools/call.h"

/* clang-format off */
#define ARGS_ALIAS \
    {"alias", ARG_STRING, .help = "The instance_id to use"}, \
    {"replace", ARG_BOOLEAN, "Take the alias from another capture", .fallback = "false"}
/* clang-format on */

/* A capture that is asked to stop ends by its own deadline, well before this. */
#define STOP_WAIT_S 20

/* Reads ARGS_ALIAS. */
bool call_claim(Call *call, Claim *claim);

/* Waits, passing on progress and cancellation, until the instance has loaded or ended or the time
 * is up. Returns false only if the call was cancelled. */
bool call_wait_for(Call *call, Instance *instance, double seconds);

/* `state`, `end_reason`, `memory_bytes`, and what else its kind has to say. */
void reply_instance_state(Json *json, const Instance *instance, const SourceStatus *status);

/* The same with `instance_id` and `recording`, for a live instance. */
void reply_instance(Json *json, const Instance *instance);

/* `partial`, any warning, and a `summary` of what the trace holds. */
void reply_summary(Json *json, const Trace *trace);

/* `evicted`: the instances that made room since registry_last_eviction gave `since`. */
void reply_evictions(Call *call, uint64_t since);

#endif
