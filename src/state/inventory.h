/* A list of the files that the state folder holds at one moment. No locking. */
#ifndef STATE_INVENTORY_H
#define STATE_INVENTORY_H

#include "base/vec.h"

#define RECORDINGS_FOLDER "recordings"
#define IMAGES_FOLDER "images"
#define IMAGE_SUFFIX ".image"
#define KEPT_SUFFIX ".tracy"
#define UPLOAD_SUFFIX ".upload"
#define MANIFEST_SUFFIX ".tracygroup"

typedef enum {
    STORED_OTHER,
    STORED_RECORDING,
    STORED_KEPT, /* a capture that was written from memory, as it had no other copy */
    STORED_UPLOAD,
    STORED_MANIFEST,
    STORED_NOTE,        /* see state/copy.h */
    STORED_EXACT_IMAGE, /* lies beside a kept capture; see state/cache.h */
    STORED_CACHE
} StoredKind;

typedef struct {
    char *path;
    StoredKind kind;
    int64_t size, modified_ns;
    bool belongs_to_other; /* to another server that still runs */
} Stored;

typedef struct {
    Budget *budget;    /* a root, since the disk must be looked after when memory is full too */
    VEC(Stored) files; /* oldest first */
    uint64_t bytes;    /* of those, and of the catalog */
} Inventory;

/* Also removes the empty folders of servers that have gone. Release its budget when done. */
Inventory inventory_take(const char *state_dir, const char *own_folder);

/* Of a file in a folder under RECORDINGS_FOLDER, by its name. */
StoredKind stored_kind(const char *path);

static inline bool stored_is_capture(StoredKind kind)
{
    return kind == STORED_RECORDING || kind == STORED_KEPT || kind == STORED_UPLOAD;
}

/* Whether a recorder still writes the file, or is about to. */
bool stored_is_being_written(const char *path);

#endif
