/* The layout of a recording of version 1, shared by its writer and its reader; a ring begins in the
 * same way. docs/stored-formats.md describes it: a change needs a new version, and a reader for the
 * old one. */
#ifndef CAPTURE_RECORD_FORMAT_H
#define CAPTURE_RECORD_FORMAT_H

#include "capture/start_time_estimate.h"

#include <xxhash.h>

#define RECORDING_MAGIC "TRACYREC"
enum { RECORDING_VERSION = 1, LARGEST_RECORD = PACKED_FRAME_LIMIT };

typedef enum {
    RECORD_HELLO = 1, /* a Hello; the first record */
    RECORD_FRAME,     /* as it came, still compressed */
    RECORD_QUERIES,   /* as they were sent */
    RECORD_KEPT,      /* a TimeRange: the part that triggers have chosen so far */
    RECORD_STOP,      /* 64 bits: how many bytes of events were stored; before that frame */
    RECORD_END,       /* 32 bits: an EndReason; the last record */
    RECORD_EXIT,      /* a RecordedExit, where it is known */
    RECORD_START      /* a StartTime, where it was measured */
} RecordType;

#pragma pack(push, 1)
typedef struct {
    char magic[sizeof RECORDING_MAGIC - 1];
    uint32_t version;
} RecordingHeader;

typedef struct {
    uint32_t type, size;
    uint64_t checksum;
} RecordHeader;

typedef struct {
    Greeting greeting;
    int64_t keep_last_ns;
} Hello;

typedef struct {
    uint8_t kind, number; /* as in ExitStatus */
} RecordedExit;
#pragma pack(pop)

/* The offset is that of the record's header, so a record is good only in its own place. */
static inline uint64_t record_checksum(uint32_t type, const void *data, size_t size,
                                       uint64_t offset)
{
    return XXH3_64bits_withSeed(data, size, offset << 8 ^ type);
}

#endif
