/* Whether a file still holds the data that it once held. Eviction, the quota, replacing, stopping
 * and the errors that offer a path all decide by copy_find.
 *
 * A copy is a path and the stamp (see base/file.h) that its file had while it held the data. A
 * stamp of 0 is for a file of tracyd's own, whose name is never used again: any file of that name
 * will do. These functions touch the disk, so the caller holds no lock that a status waits for. */
#ifndef STATE_COPY_H
#define STATE_COPY_H

#include "base/file.h"

#define SAVED_NOTE_SUFFIX ".saved"

typedef struct {
    uint64_t stamp;
    char path[PATH_MAX]; /* empty for none */
} Copy;

/* Finds the data that `path` held under that stamp: in that file or, if the quota has deleted it,
 * in the file that it was saved as. `path` may be NULL or empty, and `found` may be NULL. */
bool copy_find(const char *path, uint64_t stamp, Copy *found);

/* Notes, beside a file in the state folder, that `saved` holds all of its data. The quota may then
 * delete the file. A `saved` with no path says that nobody needs the file. */
void copy_note_saved(const char *stored, const Copy *saved);
/* Reads that note, unless the file has changed since it was written. */
bool copy_read_note(const char *stored, Copy *saved);

#endif
