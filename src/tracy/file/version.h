/* The versions of the .tracy format that tracyd reads and writes, as TRACY_VERSION numbers.
 * Constant data only. */
#ifndef TRACY_FILE_VERSION_H
#define TRACY_FILE_VERSION_H

#include "store/trace.h"

enum {
    TRACYFILE_OLDEST_READ = TRACY_VERSION(0, 9, 0),
    TRACYFILE_OLDEST_WRITTEN = TRACY_VERSION(0, 11, 0),
    TRACYFILE_NEWEST = TRACY_VERSION(0, 14, 0)
};

/* The same, for people. */
#define TRACYFILE_READS "0.9 to 0.14"
#define TRACYFILE_WRITES "0.11 to 0.14"

typedef struct {
    char text[16];
} VersionText;

VersionText tracy_version_text(uint32_t version); /* 0.13.1 */
/* Takes "0.13.1", or "0.13" for 0.13.0, with or without a leading "v". */
bool tracy_version_parse(const char *text, uint32_t *version);

#endif
