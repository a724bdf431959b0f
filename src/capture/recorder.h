/* Writes a recording. Each record goes to the kernel at once, so a killed server loses none. After
 * a failure `problem` says why, and later records are passed over. One thread uses a Recorder.
 *
 * With keep_last_ns the file is a ring: the Recorder writes only its first and last record, and
 * ring.h fills the pages that follow. */
#ifndef CAPTURE_RECORDER_H
#define CAPTURE_RECORDER_H

#include "capture/record_format.h"

/* Where a recording goes, and how far it may grow. A zeroed one records nothing. */
typedef struct {
    const char *folder; /* read only during recorder_open */
    /* Optional. Asks the quota that all recordings share for `more` bytes. */
    bool (*grow)(void *context, uint64_t size, uint64_t more);
    void *context;
} RecordingPlace;

typedef struct {
    int fd; /* -1 if there is no file */
    RecordingPlace place;
    uint64_t size, handed_to_disk;
    uint64_t stamp; /* of the file, once it is closed */
    bool is_ring, is_disk_slow;
    char path[PATH_MAX]; /* empty if there is no file */
    char problem[256];
} Recorder;

void recorder_open(Recorder *recorder, const RecordingPlace *place, const Hello *hello);
void recorder_add(Recorder *recorder, RecordType type, const void *data, size_t size);
/* Returns once the recording would survive a power cut. */
void recorder_close(Recorder *recorder, EndReason reason);

#endif
