/* The catalog: a SQLite database in the state folder that lists every capture and eviction. The
 * recordings are the truth and the catalog follows them, so a damaged one is set aside and fills
 * again. Servers that share a state folder share it.
 *
 * Thread-safe. Every function accepts a NULL catalog and then does nothing. A failure to write is
 * logged and otherwise ignored: no call should fail for want of bookkeeping. */
#ifndef STATE_CATALOG_H
#define STATE_CATALOG_H

#include "state/copy.h"
#include "store/trace.h"

typedef struct Catalog Catalog;

/* The database itself is opened when it is first needed. */
Catalog *catalog_new(const char *state_dir);
void catalog_free(Catalog *catalog);

/* Texts may be NULL, and numbers 0, for "not known": noting that keeps what was known before. */
typedef struct {
    const char *kind;   /* "recording", "kept", "upload", "group", "file"; "live" has no file */
    const char *status; /* "recording", "finished", "interrupted", "damaged" or "deleted" */
    const char *path, *instance_id, *program, *host, *end_reason;
    int64_t pid, started_wall, size_bytes;
} CatalogEntry;

/* Adds the capture, or brings it up to date. Without a path, its id and start tell it apart. */
void catalog_note(Catalog *catalog, const CatalogEntry *entry);
void catalog_note_file(Catalog *catalog, const char *instance_id, const char *path, uint64_t size,
                       const Trace *trace);

/* Makes the notes in between one transaction. Other threads wait meanwhile. */
void catalog_begin(Catalog *catalog);
void catalog_commit(Catalog *catalog);

/* Whether the recording is listed with that size and a status that will not change. */
bool catalog_is_current(Catalog *catalog, const char *path, int64_t size_bytes);
/* Marks the stored captures whose files have gone. */
void catalog_mark_deleted(Catalog *catalog);
/* Bounds the catalog's size. The rows of captures that are still stored always stay. */
void catalog_forget_old_rows(Catalog *catalog);

/* Visitors run under the catalog's lock, newest first, until they return false. */
typedef bool CatalogVisitor(void *context, const CatalogEntry *entry);
bool catalog_each_capture(Catalog *catalog, CatalogVisitor *visit, void *context, Error *error);

typedef struct {
    int64_t wall;
    const char *instance_id, *reason, *path;
} CatalogEviction;

void catalog_note_eviction(Catalog *catalog, const CatalogEviction *eviction);

typedef bool EvictionVisitor(void *context, const CatalogEviction *eviction);
bool catalog_each_eviction(Catalog *catalog, EvictionVisitor *visit, void *context, Error *error);

/* Where the data of the latest instance of an id is, so that a later server can tell a caller. */
void catalog_note_copy(Catalog *catalog, const char *instance_id, const char *path, uint64_t stamp);
bool catalog_find_copy(Catalog *catalog, const char *instance_id, Copy *copy);

#endif
