/* Finds Tracy clients from their announcements and from the kernel's list of local ports. It
 * connects to nothing, so no client notices. Thread-safe. */
#ifndef DISCOVER_DISCOVERY_H
#define DISCOVER_DISCOVERY_H

#include "base/progress.h"
#include "discover/announce.h"
#include "discover/local_ports.h"

typedef struct {
    Announcement client; /* `protocol` is 0, and `active_s` unknown, unless it `announced` */
    bool announced, is_local;
    bool is_tracy; /* false for another program on a port in the range */
    bool has_connection;
} Discovered;

typedef struct {
    VEC(Discovered) found; /* local ones first, then by address and port */
    char problem[256];     /* what kept the search from being complete; or empty */
} Discovery;

/* Listens for `wait_ns`, then looks at the local `ports`. Start with a zeroed `discovery`. */
bool discover(PortRange ports, int64_t wait_ns, Budget *budget, Progress *progress,
              Discovery *discovery, Error *error);

#endif
