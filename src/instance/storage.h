/* The recordings in the state folder, and their disk quota.
 *
 * Each server records into a folder of its own under recordings/, and holds a lock on it for life.
 * A server deletes only from its own folder and from those whose lock is free, so two servers on
 * one state folder never delete each other's files. Thread-safe; every function accepts NULL. */
#ifndef INSTANCE_STORAGE_H
#define INSTANCE_STORAGE_H

#include "instance/catalog.h"

typedef struct Storage Storage;

Storage *storage_new(const char *state_dir, uint64_t quota);
void storage_free(Storage *storage);

/* Where this server records. It is created on first use; if that fails, so will the recording. */
const char *storage_recordings_dir(Storage *storage);

/* Deletes the oldest finished recordings until the rest fit the quota. */
void storage_enforce_quota(Storage *storage);
uint64_t storage_used_bytes(const Storage *storage); /* as of the latest enforcement */

/* Tells the catalog of every recording that is new to it, has changed or has gone. */
void storage_update_catalog(Storage *storage, Catalog *catalog);

#endif
