/* The rule that tracyd never drops the only copy of a capture by itself. Whatever would take an
 * instance out of memory unasked calls custody_secure first, and goes ahead only if that succeeds.
 *
 * Thread-safe. These functions touch the disk, so they never run under the registry's lock. They
 * take nothing from the server's budget, because a shortage there is one reason to call them. */
#ifndef SERVICE_CUSTODY_H
#define SERVICE_CUSTODY_H

#include "service/instance.h"
#include "state/storage.h"
#include "tracy/file/writer.h"

/* Is there another whole copy of this instance's data? `copy`, which may be NULL, gets what
 * load_capture takes to bring it back. For a connected one, the answer is about the data so far. */
bool custody_find_copy(Instance *instance, Copy *copy);

/* For an instance in a final state. If it has no other copy, writes one to the state folder, past
 * the quota if need be. `copy` is left empty for an instance that holds no data. */
bool custody_secure(Storage *storage, Instance *instance, Copy *copy, Error *error);

/* Writes one trace to the state folder in the same way. `name` goes into the file's name. `earlier`
 * is the file that holds only a part of it, or NULL; the quota may delete that one from now on. */
bool custody_keep_trace(Storage *storage, const Trace *trace, const char *name, const char *earlier,
                        Copy *copy, Error *error);

/* Tells of a save of all of an instance, begun once it was in a final state. If the file gives the
 * same answers, it counts as a copy, and the quota may delete the instance's recording. */
void custody_note_save(Storage *storage, Instance *instance, const Trace *trace, const char *path,
                       const SaveReport *report);
/* The same for a member of a collection, whose whole recording is `stored`. */
void custody_note_trace_save(Storage *storage, const char *stored, const Trace *trace,
                             const Copy *saved, const SaveReport *report);

/* Where the data was last known to be, without a look at the disk. */
void custody_last_known(Instance *instance, const SourceStatus *status, Copy *copy);

#endif
