/* Writes a recording. Each record goes to the kernel at once, so a killed server loses none. After
 * a failure `problem` says why, and later records are passed over. One thread uses a Recorder. */
#ifndef CAPTURE_RECORDER_H
#define CAPTURE_RECORDER_H

#include "capture/record_format.h"

typedef struct {
    int fd; /* -1 if there is no file */
    uint64_t size, limit, handed_to_disk;
    bool is_disk_slow;
    char path[PATH_MAX]; /* empty if there is no file */
    char problem[256];
} Recorder;

/* With no folder nothing is recorded. A `limit` of 0 means none. */
void recorder_open(Recorder *recorder, const char *folder, uint64_t limit, const Hello *hello);
void recorder_add(Recorder *recorder, RecordType type, const void *data, size_t size);
void recorder_close(Recorder *recorder, EndReason reason);

#endif
