/* The layout of a .tracy file: its container, and the records that the reader and the writer both
 * use. Sections have no tags or lengths, and lists begin with a 64-bit count unless it says
 * otherwise. Constant data only. */
#ifndef TRACY_FILE_FORMAT_H
#define TRACY_FILE_FORMAT_H

#include "tracy/file/version.h"

/* The container is a magic number and then blocks, each a 32-bit size and compressed bytes. After
 * MAGIC_STREAMS come a codec (1 for zstd) and the number of streams that take the blocks in turn.
 */
#define MAGIC_STREAMS "tr\xfdP"
#define MAGIC_LZ4 "tlZ\x04"
#define MAGIC_ZSTD "tZst"
enum {
    MAGIC_SIZE = 4,
    BLOCK_SIZE = 65536, /* of every block but the last, once decompressed */
    PACKED_BLOCK_LIMIT = BLOCK_SIZE + 1024,
    /* The limit against compression bombs: a file may unpack to this much, and take this much
     * memory, for each of its bytes. A thread with one zone comes nearest, at a few bytes. */
    UNPACKED_PER_BYTE = 1024,
    MEMORY_PER_BYTE = 4096,
    /* What it may take on top of either. */
    FREE_ALLOWANCE = 512 << 20
};

/* The first version with each change of layout. Most were never released. */
enum {
    SINCE_ON_DEMAND_FLAG = TRACY_VERSION(0, 9, 2),
    SINCE_GROUP_HINT = TRACY_VERSION(0, 11, 1),
    SINCE_CPU_DIE = TRACY_VERSION(0, 11, 2),
    SINCE_WAKEUP_CPU = TRACY_VERSION(0, 11, 3),
    SINCE_NO_DELAY = TRACY_VERSION(0, 12, 3),
    SINCE_GPU_NOTES = TRACY_VERSION(0, 12, 4),
    SINCE_SEVERITY = TRACY_VERSION(0, 13, 2),
    SINCE_SECTIONS = TRACY_VERSION(0, 13, 4),
    SINCE_SECTION_CATEGORIES = TRACY_VERSION(0, 13, 5)
};

enum {
    NEVER = -1, /* the time of an end that did not come */
    CPU_LISTS = 256,
    HARDWARE_KINDS = 6,
    REASON_ONLY_WOKEN = -2, /* a context switch whose thread has not run yet */
    EMPTY_SITE = INT16_MAX,
    REF_IS_INDEX = 1,
    REF_IS_SET = 2
};

/* Tracy's main set of frames opens with the start of the program and the end of its start-up, and
 * on demand with the moment of connection too. */
enum { OPENING_MARKS = 2, ON_DEMAND_OPENING_MARKS = 3 };

/* In a record:
 * - a 24-bit string is 1 + its place in the list of strings, or 0 for none;
 * - a 64-bit name is the key of a string, which was its address in the program;
 * - a 16-bit site counts static sites from 1 and dynamic ones from -1;
 * - a 16-bit thread is a place in the list of local threads, where 0 is none;
 * - a delta is the distance from the previous time in the same list. */
#define PACKED __attribute__((packed, may_alias))

typedef struct PACKED {
    char magic[5];
    uint8_t major, minor, patch;
} FileVersion;
#define MAGIC_CONTENT 't', 'r', 'a', 'c', 'y'

typedef struct PACKED {
    int64_t resolution;
    double timer_mul;
    int64_t last_time;
    uint64_t frame_offset, pid;
    int64_t sampling_period;
    uint8_t cpu_architecture;
    uint32_t cpu_id;
    char cpu_manufacturer[12];
} FileHeader;

typedef struct PACKED {
    uint64_t tid; /* 0 without a crash */
    int64_t time;
    uint64_t message;
    uint32_t callstack;
} FileCrash;

typedef struct PACKED {
    int64_t start : 48, end : 48;
    uint32_t text : 24;
} FileSection;

/* A string by its key, or with REF_IS_INDEX by its place. */
typedef struct PACKED {
    uint64_t value;
    uint8_t flags;
} FileRef;

typedef struct PACKED {
    FileRef name, function, file;
    uint32_t line, color;
} FileSite;

typedef struct PACKED {
    uint32_t id;
    uint32_t name : 24;
    int16_t site;
    uint8_t is_shared, announced;
    int64_t announce_time, terminate_time;
} FileLock;

typedef struct PACKED {
    int64_t delta;
    int16_t site;
    uint8_t thread; /* a place in the lock's own list */
    uint8_t kind;
} FileLockEvent;

typedef struct PACKED {
    uint64_t key; /* by which its thread lists it */
    int64_t delta;
    FileRef text;
    uint32_t color;
    uint32_t callstack : 24;
} FileMessage;

typedef struct PACKED {
    uint32_t callstack : 24, text : 24, name : 24, color : 24;
} FileExtra;

typedef struct PACKED {
    uint64_t tid, zones, kernel_samples;
    uint8_t is_fiber;
} FileThread;

/* Its children follow, and then the delta of its end. */
typedef struct PACKED {
    int16_t site;
    int64_t delta;
    uint32_t extra, children;
} FileZone;

typedef struct PACKED {
    int64_t delta;
    uint32_t callstack : 24;
} FileSample;

typedef struct PACKED {
    uint64_t tid;
    uint8_t calibrated;
    uint64_t zones;
    float period;
    uint8_t type;
    uint32_t name : 24;
    uint64_t overflow;
} FileGpuContext;

/* Its children follow, and then the two deltas of its end. */
typedef struct PACKED {
    int64_t cpu_delta, gpu_delta;
    int16_t site;
    uint32_t callstack : 24;
    uint16_t thread;
    uint64_t children;
} FileGpuZone;

typedef struct PACKED {
    uint8_t kind, format, steps, fill;
    uint32_t color;
    uint64_t name;
    double min, max, sum;
} FilePlot;

typedef struct PACKED {
    uint64_t name, allocations, active, freed;
} FilePool;

typedef struct PACKED {
    uint64_t address, size;
    uint32_t callstack : 24, free_callstack : 24;
    int64_t delta, lifetime;
    uint16_t thread, free_thread;
} FileAllocation;

typedef struct PACKED {
    uint64_t high, low, usage, name;
} FilePoolEnd;

typedef struct PACKED {
    uint64_t address;
    uint8_t frames;
    uint32_t image : 24;
} FileLocation;

typedef struct PACKED {
    uint32_t function : 24, file : 24;
    uint32_t line;
    uint64_t symbol;
} FileStackFrame;

/* Width times height divided by two bytes follow. */
typedef struct PACKED {
    uint16_t width, height;
    uint8_t flip;
} FileImage;

typedef struct PACKED {
    int64_t wakeup_delta, start_delta, end_delta;
    uint8_t cpu;
    int8_t reason, state;
    uint64_t fiber_host;
} FileSwitch;

typedef struct PACKED {
    int64_t start_delta, end_delta;
    uint16_t thread; /* a place in the list of external threads */
} FileSlice;

typedef struct PACKED {
    uint64_t tid;
    int64_t running_ns;
    uint32_t regions, migrations;
} FileThreadUsage;

typedef struct PACKED {
    uint64_t address;
    uint32_t name : 24, file : 24;
    uint32_t line;
    uint32_t image : 24, call_file : 24;
    uint32_t call_line;
    uint8_t is_inline;
    uint32_t size : 24;
} FileSymbol;

_Static_assert(sizeof(FileSection) == 15 && sizeof(FileExtra) == 12 && sizeof(FileSymbol) == 32,
               "bit fields must be packed");

/* The processes of a merged file have different code at the same address. Bits 48 to 60 are free to
 * tell them apart: the ones above mark the kernel and scripted frames. */
enum { ADDRESS_TAG_SHIFT = 48, ADDRESS_TAGS = 1 << 13 };

#endif
