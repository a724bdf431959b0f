/* The files that save_on writes: their folder, their limit, and the account that callers see. The
 * members of a collection share one. It is shared by counting references, and is thread-safe. */
#ifndef CAPTURE_EVENT_FILES_H
#define CAPTURE_EVENT_FILES_H

#include "base/json.h"
#include "capture/burst.h"

typedef struct EventFiles EventFiles;

/* NULL when out of memory. */
EventFiles *event_files_new(Budget *parent, const char *folder, uint64_t most_files, Error *error);
EventFiles *event_files_retain(EventFiles *files); /* both accept NULL */
void event_files_release(EventFiles *files);

/* Reserves a file for the burst. At the limit it counts the events as not saved, and fails. */
bool event_files_reserve(EventFiles *files, const Burst *burst);
/* One of these follows. The first cuts the snapshot in place, and takes as long as the disk does.
 */
void event_files_save(EventFiles *files, Trace *snapshot, const Burst *burst);
void event_files_give_up(EventFiles *files, const Burst *burst, const char *cause);

/* Writes the member "saves": the counts, the latest files and the latest problem. */
void event_files_describe(EventFiles *files, Json *json);

#endif
