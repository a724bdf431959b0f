/* Loading .tracy files and recordings, and saving, in tests. */
#ifndef SUPPORT_CAPTURE_FILES_H
#define SUPPORT_CAPTURE_FILES_H

#include "base/buffer.h"
#include "tracy/file/writer.h"

/* All in test_budget. The first gives NULL on failure, where the second fails the test. */
Trace *try_load(const char *path, Error *error);
Trace *must_load(const char *path);
/* Saves to "saved.tracy" in the scratch folder, and loads that. `report` may be NULL. */
Trace *save_and_load(const Trace *trace, SaveOptions options, SaveReport *report);

Buffer file_bytes(const char *path);
void write_bytes(const char *path, const void *data, size_t size);

#endif
