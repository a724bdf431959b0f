/* The captures of archived runs: files in the history's folder or, with TRACYD_STORE_URL, objects
 * in S3, of which the folder keeps those that were fetched lately. A capture is named after its
 * run and never changes. A CaptureStore belongs to one call's thread; any number of them, in any
 * number of processes, may share the folder. */
#ifndef HISTORY_CAPTURES_H
#define HISTORY_CAPTURES_H

#include "base/file.h"
#include "history/s3.h"

enum { CHECKSUM_SIZE = 33 };

typedef struct {
    const HistorySettings *settings;
    Budget *budget;
    Progress *progress;
    S3 s3;
} CaptureStore;

typedef struct {
    uint64_t size;
    char checksum[CHECKSUM_SIZE]; /* XXH3 with 128 bits, in hexadecimal */
} CaptureDigest;

CaptureStore captures_open(const HistorySettings *settings, Budget *budget, Progress *progress);
void captures_close(CaptureStore *store);

/* Opens a file without a name, for a capture to be written to. The caller discards it. */
bool captures_stage(CaptureStore *store, AtomicFile *staged, Error *error);
/* Fills a staged file with a copy of another. */
bool captures_copy_in(CaptureStore *store, int fd, AtomicFile *staged, Error *error);
bool captures_digest(CaptureStore *store, int fd, CaptureDigest *digest, Error *error);
/* Makes a staged file durable under that name. */
bool captures_put(CaptureStore *store, AtomicFile *staged, const char *name, uint64_t size,
                  Error *error);

/* Looks only in the folder. The path is free of links, and empty if the capture is not there. */
bool captures_find_local(const CaptureStore *store, const char *name, char path[PATH_MAX]);
/* Gives the path of a local file that holds the capture. What comes from S3 must match `digest`. */
bool captures_get(CaptureStore *store, const char *name, const CaptureDigest *digest,
                  char path[PATH_MAX], Error *error);
/* Succeeds for a missing capture too. */
bool captures_remove(CaptureStore *store, const char *name, Error *error);

/* Whether the path has the form of one that captures_get gives. The file need not exist. */
bool captures_own_path(const HistorySettings *settings, const char *path);

#endif
