/* The files in the state folder, and their disk quota.
 *
 * The quota deletes only what costs nobody a capture: cached images, manifests that nobody needs,
 * and recordings whose saved file is still there unchanged. When that is not enough, recordings
 * stop growing and new live captures are refused.
 *
 * Each server writes into a folder of its own under recordings/, and holds a lock on it for life.
 * The quota leaves the folder of another running server alone. Thread-safe; every function accepts
 * NULL, except those for uploads and cached images. */
#ifndef STATE_STORAGE_H
#define STATE_STORAGE_H

#include "state/catalog.h"
#include "state/inventory.h"

typedef struct Storage Storage;

/* Captures older than `most_age_ns` are deleted, unless that is 0. */
Storage *storage_new(const char *state_dir, uint64_t quota, int64_t most_age_ns);
void storage_free(Storage *storage);

/* Where this server writes. It is created on first use; if that fails, so will the writing. */
const char *storage_recordings_dir(Storage *storage);

/* Fails with `disk_full` unless there is room for a new recording to begin. */
bool storage_admit_recording(Storage *storage, Error *error);
/* Counts `more` bytes for a recording that has `size` already. False if the quota has no room. */
bool storage_grow_recording(Storage *storage, uint64_t size, uint64_t more);
/* Counts a file that was written whatever the quota says. */
void storage_count_file(Storage *storage, const char *path);

/* Sets aside `more` bytes for an upload that has `size` already. No inventory sees a file that has
 * no name yet, so they count until they are given back. */
bool storage_reserve(Storage *storage, uint64_t size, uint64_t more, Error *error);
void storage_unreserve(Storage *storage, uint64_t size);
Inventory storage_inventory(const Storage *storage);

/* Spill files are counted apart from the quota: stored files must not keep a capture from loading
 * again, nor a loaded file stop a recording. For a live capture they may grow as large as the
 * quota, and for loads and calls twice as large, so that it can still be queried and saved. */
bool storage_take_spill_room(Storage *storage, uint64_t size, bool is_for_capture, Error *error);
void storage_return_spill_room(Storage *storage, uint64_t size);

const char *storage_cache_dir(const Storage *storage);
/* Creates that folder, and makes room in the quota. */
bool storage_make_room_for_cache(Storage *storage, uint64_t size, Error *error);

/* Deletes what may go, oldest first, until the rest fits the quota. */
void storage_enforce_quota(Storage *storage);
/* Deletes all that may go: for when the disk itself is full. */
void storage_free_disk(Storage *storage);
uint64_t storage_used_bytes(const Storage *storage);

/* STORED_OTHER for a path that is not in this state folder. `path` is free of links. */
StoredKind storage_kind_of(const Storage *storage, const char *path);
/* Deletes a capture or manifest on a caller's request, and adds its size to `*bytes`. It refuses a
 * file that is not tracyd's own, or that is still being written. */
bool storage_delete(Storage *storage, const char *path, uint64_t *bytes, Error *error);

/* For a command whose output has been written: deletes all that it recorded on the way. */
void storage_delete_own(Storage *storage);

/* Tells the catalog of every stored capture that is new to it, has changed or has gone. */
void storage_update_catalog(Storage *storage, Catalog *catalog);

#endif
