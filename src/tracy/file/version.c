#include "tracy/file/version.h"

#include <ctype.h>
#include <stdio.h>

VersionText tracy_version_text(uint32_t version)
{
    VersionText out;
    snprintf(out.text, sizeof out.text, "%u.%u.%u", version >> 16 & 255, version >> 8 & 255,
             version & 255);
    return out;
}

bool tracy_version_parse(const char *text, uint32_t *version)
{
    *version = 0;
    text += *text == 'v';
    for (int shift = 16; shift >= 0 && isdigit((unsigned char)*text); shift -= 8) {
        char *end;
        unsigned long part = strtoul(text, &end, 10);
        if (part > 255 || (*end && *end != '.'))
            return false;
        *version |= (uint32_t)part << shift;
        if (!*end)
            return shift < 16;
        text = end + 1;
    }
    return false;
}
