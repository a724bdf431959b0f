#include "tools/instances/port_range.h"

#include "discover/announce.h"

bool call_port_range(Call *call, PortRange *range)
{
    *range = (PortRange){TRACY_FIRST_PORT, TRACY_LAST_PORT};
    const char *typed = arg_string(call, "port_range");
    if (!typed)
        return true;
    char *end;
    long first = strtol(typed, &end, 10), last = first;
    end += strspn(end, " ");
    if (*end == '-')
        last = strtol(end + 1, &end, 10);
    *range = (PortRange){(uint16_t)first, (uint16_t)last};
    return (!*end && first >= 1 && first <= last && last <= UINT16_MAX) ||
           fail(call->error, ERROR_INVALID_ARGUMENT,
                "\"port_range\" is \"%.100s\"; write FIRST-LAST, such as 8086-8105, with ports "
                "from 1 to 65535",
                typed);
}
