/* How far a decoder has come. Plain data. */
#ifndef TRACY_DECODE_STATUS_H
#define TRACY_DECODE_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t now;      /* the program's latest time */
    uint64_t zones;   /* begun so far */
    uint64_t decoded; /* bytes of events */
    uint64_t stored;  /* how many of them had been decoded when storing stopped; else UINT64_MAX */
    size_t awaited;   /* 0 once every query has been sent and answered */
    uint64_t answered;
    uint64_t turns; /* grows whenever the client has had time for its threads' own queues */
    bool out_of_memory, terminated, crashed;
} DecoderStatus;

#endif
