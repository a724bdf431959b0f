/* Reads a file from its start through zlib, which unpacks it if it is gzipped and passes it on if
 * not. One thread uses a reader. */
#ifndef IMPORT_GZIP_READER_H
#define IMPORT_GZIP_READER_H

#include "base/progress.h"

#include <sys/types.h>
#include <zlib.h>

typedef struct {
    gzFile file;
    uint64_t file_size;
    Progress *progress;
    const char *fault; /* what was wrong with the gzip stream, if that is why it ended; or NULL */
    bool is_corrupt;   /* the fault is worse than a missing end */
} GzipReader;

/* `fd` stays the caller's, but its offset moves. Reading all takes `progress` to four fifths. */
bool gzip_open(GzipReader *reader, int fd, Progress *progress, Error *error);
void gzip_close(GzipReader *reader);

bool gzip_is_packed(GzipReader *reader);
/* Returns less than `size` only at the end of the data, and -1 on failure. */
ssize_t gzip_read(GzipReader *reader, void *out, unsigned size, Error *error);

#endif
