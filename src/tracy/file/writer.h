/* Writing a trace as a .tracy file that Tracy's own tools open. To those, several processes are
 * one, on their common clock; our reader tells them apart again. Thread-safe. */
#ifndef TRACY_FILE_WRITER_H
#define TRACY_FILE_WRITER_H

#include "base/progress.h"
#include "tracy/file/changes.h"
#include "tracy/file/output.h"
#include "tracy/file/version.h"

/* Start from SAVE_DEFAULTS. */
typedef struct {
    Compression compression;
    uint32_t version; /* 0 for that of the Tracy that produced the data */
    TimeRange range;  /* only the events that begin in it */
    bool overwrite;
    bool image_dictionary; /* with which Tracy holds frame images in less memory */
} SaveOptions;

#define SAVE_DEFAULTS ((SaveOptions){.compression = {.level = 3, .streams = 4}, .range = ALL_TIME})

typedef struct {
    uint32_t version;
    uint64_t uncompressed_bytes, compressed_bytes;
    int64_t time_shift;             /* what was added to every time */
    uint64_t changes[CHANGE_COUNT]; /* see save_changes */
} SaveReport;

/* `fd` stays the caller's. `progress` may be NULL. */
bool tracyfile_write(const Trace *trace, int fd, const SaveOptions *options, Budget *parent,
                     Progress *progress, SaveReport *report, Error *error);
/* The same, to a file that appears whole or not at all. */
bool tracyfile_save(const Trace *trace, const char *path, const SaveOptions *options,
                    Budget *parent, Progress *progress, SaveReport *report, Error *error);

#endif
