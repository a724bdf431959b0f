/* A capture that a caller sends, on its way into the state folder. It has no name until it is
 * whole, and counts against the quota from its first byte. From then on it is an only copy, like a
 * recording. An Upload belongs to one thread. */
#ifndef STATE_UPLOAD_H
#define STATE_UPLOAD_H

#include "base/file.h"
#include "state/storage.h"

enum { LONGEST_UPLOAD_NAME = 200 };

typedef struct {
    Storage *storage;
    uint64_t limit, size, reserved;
    char stem[LONGEST_UPLOAD_NAME + 1];
    AtomicFile file;
} Upload;

/* `name` is the caller's, and only hints at that of the file. `expected` is the size that the
 * caller announced, or 0, and `limit` the largest that is allowed. */
bool upload_begin(Upload *upload, Storage *storage, const char *name, uint64_t expected,
                  uint64_t limit, Error *error);
bool upload_add(Upload *upload, const void *data, size_t size, Error *error);

/* One of these ends every upload that has begun. If the same bytes are stored under the same name
 * already, `path` is that file and nothing is added. */
bool upload_commit(Upload *upload, char path[PATH_MAX], Error *error);
void upload_discard(Upload *upload);

#endif
