/* The recordings and cached images in the state folder, and their disk quota.
 *
 * Each server records into a folder of its own under recordings/, and holds a lock on it for life.
 * A server deletes only from its own folder and from those whose lock is free, so two servers on
 * one state folder never delete each other's recordings. Images are shared: deleting one costs
 * nobody any data. Thread-safe; every function accepts NULL, except those for images. */
#ifndef STATE_STORAGE_H
#define STATE_STORAGE_H

#include "state/catalog.h"

#define RECORDINGS_FOLDER "recordings"
#define IMAGE_SUFFIX ".image"

typedef struct Storage Storage;

Storage *storage_new(const char *state_dir, uint64_t quota);
void storage_free(Storage *storage);

/* Where this server records. It is created on first use; if that fails, so will the recording. */
const char *storage_recordings_dir(Storage *storage);

const char *storage_cache_dir(const Storage *storage);
/* Creates that folder, and deletes older images if need be; never a recording. */
bool storage_make_room_for_cache(Storage *storage, uint64_t size, Error *error);

/* Deletes images, and then finished recordings, oldest first, until the rest fit the quota. Images
 * that nobody has used for a week go in any case. */
void storage_enforce_quota(Storage *storage);
uint64_t storage_used_bytes(const Storage *storage); /* as of the latest enforcement */

/* Tells the catalog of every recording that is new to it, has changed or has gone. */
void storage_update_catalog(Storage *storage, Catalog *catalog);

#endif
