/* Instances that come from a connection to a running program. Thread-safe. */
#ifndef SERVICE_LIVE_SOURCE_H
#define SERVICE_LIVE_SOURCE_H

#include "capture/capture.h"
#include "service/registry.h"
#include "service/service.h"

/* An instance that is in no registry, for a group's member. It takes over the capture. */
Instance *live_instance_new(const char *id, Capture *capture, Error *error);

/* Returns a reference to the instance that records the target, connecting unless `*reused`. */
Instance *live_instance_open(Service *service, CaptureOptions options, Claim *claim,
                             Progress *progress, bool *reused, Error *error);

/* Has the capture recorded in the service's state folder, if it keeps one, and within its limits.
 */
void live_set_server_options(Service *service, CaptureOptions *options);

/* Tells the catalog of a live instance as it is now. */
void live_instance_note(Service *service, const Instance *instance);

/* For the sweeper. Once the capture has ended, caches an image for the load of its recording. */
void live_instance_cache(Service *service, Instance *instance);

#endif
