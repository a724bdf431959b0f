/* The argument that says which ports to look at for Tracy clients. */
#ifndef TOOLS_INSTANCES_PORT_RANGE_H
#define TOOLS_INSTANCES_PORT_RANGE_H

#include "discover/local_ports.h"
#include "tools/call.h"

#define ARG_PORT_RANGE \
    { \
        "port_range", ARG_STRING, .help = "FIRST-LAST, or one port; by default 8086-8105" \
    }

bool call_port_range(Call *call, PortRange *range);

#endif
