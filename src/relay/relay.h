/* Serves an instance on a port as if it were one Tracy client, to one viewer at a time, each from
 * the beginning. It reads snapshots on a task's thread, so no viewer can slow a target. It ends
 * when the task is cancelled or the instance goes. */
#ifndef RELAY_RELAY_H
#define RELAY_RELAY_H

#include "base/address.h"
#include "service/instance.h"
#include "service/service.h"
#include "service/tasks.h"

/* Sets the port in `address` if it was 0. On loopback it admits only our own user, and root. */
bool relay_start(Service *service, Instance *instance, Address *address, char task_id[TASK_ID_SIZE],
                 Error *error);

#endif
