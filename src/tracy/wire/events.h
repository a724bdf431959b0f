/* The fields of events on the wire, which follow the byte of their type. Each has its layout in the
 * newest protocol. Where an older one lacks the last fields, a comment says since when they exist.
 * A `time` is in the form that event_types.h gives. Constant data only. */
#ifndef TRACY_WIRE_EVENTS_H
#define TRACY_WIRE_EVENTS_H

#include <stdint.h>

#define UNALIGNED __attribute__((packed, may_alias))

typedef struct UNALIGNED {
    uint8_t blue, green, red;
} WireColor;

/* The store has colors as 0xBBGGRR. */
static inline uint32_t color_from_wire(WireColor color)
{
    return (uint32_t)color.blue << 16 | (uint32_t)color.green << 8 | color.red;
}

static inline WireColor color_to_wire(uint32_t color)
{
    return (WireColor){(uint8_t)(color >> 16), (uint8_t)(color >> 8), (uint8_t)color};
}

/* Events with a single field: a thread's, zone's or lock's id; and the address or key that an
 * answer is about, or a zone's value. */
typedef struct UNALIGNED {
    uint32_t id;
} WireId;

typedef struct UNALIGNED {
    uint64_t key;
} WireKey;

/* The addresses of three texts. */
typedef struct UNALIGNED {
    uint64_t name, function, file;
    uint32_t line;
    WireColor color;
} WireSite;

/* The start of a staged site's data. Its function and file follow, each with a NUL, and then its
 * name if it has one. */
typedef struct UNALIGNED {
    WireColor color;
    uint8_t unused;
    uint32_t line;
} WireStagedSite;

typedef struct UNALIGNED {
    uint32_t tid;
    int32_t hint;
} WireGroupHint;

typedef struct UNALIGNED {
    int64_t time;
    uint64_t fiber;
    uint32_t tid;
    int32_t group_hint; /* SINCE_FIBER_HINTS */
} WireFiberEnter;

typedef struct UNALIGNED {
    int64_t time;
    uint32_t tid;
} WireFiberLeave;

/* A message's tag has the severity in its high half, and the source in the low. */
typedef struct UNALIGNED {
    int64_t time;
    union __attribute__((packed)) {
        uint8_t tag;      /* SINCE_SEVERITIES */
        uint64_t literal; /* the text's address, with the tag SINCE_SEVERITIES */
    };
} WireMessage;

typedef struct UNALIGNED {
    int64_t time;
    WireColor color;
    union __attribute__((packed)) {
        uint8_t tag;
        uint64_t literal;
    };
} WireColoredMessage;

typedef struct UNALIGNED {
    int64_t time;
    uint32_t id;
    uint16_t category; /* only on entering, and SINCE_SECTION_CATEGORY */
} WireSection;

typedef struct UNALIGNED {
    uint16_t category;
} WireSectionSetup;

typedef struct UNALIGNED {
    int64_t time;
    uint64_t text;
} WireCrashReport;

/* Before SINCE_SHORT_TIMES. From then on a sample begins with its thread, as a WireId. */
typedef struct UNALIGNED {
    int64_t time;
    uint32_t tid;
} WireOldSample;

typedef struct UNALIGNED {
    uint64_t address;
    uint8_t frames;
} WireLocation;

typedef struct UNALIGNED {
    uint32_t line;
    uint64_t symbol;
    uint32_t symbol_size;
} WireStackFrame;

typedef struct UNALIGNED {
    uint32_t line;
    uint64_t address;
} WireSymbol;

typedef struct UNALIGNED {
    int64_t time;
    uint64_t name; /* 0 for the main set */
} WireFrameMark;

typedef struct UNALIGNED {
    int64_t time;
    uint32_t display;
} WireVsync;

typedef struct UNALIGNED {
    uint32_t frame;
    uint16_t width, height;
    uint8_t flip;
} WireFrameImage;

typedef struct UNALIGNED {
    uint64_t name;
    int64_t time;
    union __attribute__((packed)) {
        int64_t as_int;
        float as_float;
        double as_double;
    };
} WirePlotPoint;

typedef struct UNALIGNED {
    uint8_t format, steps, fill;
    WireColor color;
    uint8_t unused;
} WirePlotSettings;

typedef struct UNALIGNED {
    uint64_t name;
    WirePlotSettings settings;
} WirePlotConfig;

typedef struct UNALIGNED {
    int64_t time;
    float percent;
} WireCpuUsage;

typedef struct UNALIGNED {
    int64_t time;
    uint64_t microjoules; /* since the last reading */
    uint64_t name;
} WirePower;

typedef struct UNALIGNED {
    uint32_t id;
    int64_t time;
    uint64_t site;
    uint8_t is_shared;
} WireLockAnnounce;

/* Waiting for a lock, or obtaining it. */
typedef struct UNALIGNED {
    uint32_t tid, id;
    int64_t time;
} WireLockTaking;

typedef struct UNALIGNED {
    uint32_t id;
    int64_t time;
    uint32_t tid; /* only in a shared release */
} WireLockRelease;

typedef struct UNALIGNED {
    uint32_t tid, id;
    uint64_t site;
} WireLockMark;

/* An allocation, a free, or the discarding of a pool, whose name is then the address. */
typedef struct UNALIGNED {
    int64_t time;
    uint32_t tid;
    uint64_t address;
    uint32_t size_low; /* these two only in an allocation */
    uint16_t size_high;
} WireMemory;

typedef struct UNALIGNED {
    int64_t time, gpu_ticks;
    uint32_t tid;
    float period;
    uint8_t context, flags, type;
} WireGpuContext;

typedef struct UNALIGNED {
    uint8_t context;
} WireGpuContextName;

typedef struct UNALIGNED {
    int64_t gpu_ticks, time, cpu_ns_passed;
    uint8_t context;
} WireGpuCalibration;

typedef struct UNALIGNED {
    int64_t gpu_ticks, time;
    uint8_t context;
} WireGpuTimeSync;

typedef struct UNALIGNED {
    int64_t time;
    uint32_t tid;
    uint16_t query;
    uint8_t context;
    uint64_t site; /* only in a begin that has no staged site */
} WireGpuZone;

typedef struct UNALIGNED {
    int64_t gpu_ticks_passed;
    uint16_t query;
    uint8_t context;
} WireGpuTime;

typedef struct UNALIGNED {
    int64_t id;
    uint8_t context;
} WireGpuNoteName;

typedef struct UNALIGNED {
    int64_t id;
    int64_t value; /* the bits of a double */
    uint32_t tid;
    uint16_t query;
    uint8_t context;
} WireGpuNote;

/* Three more bytes follow SINCE_WAKEUP_CPUS, which are not used. */
typedef struct UNALIGNED {
    int64_t time;
    uint32_t old_tid, new_tid;
    uint8_t cpu;
    int8_t reason, state; /* of the old thread */
} WireContextSwitch;

typedef struct UNALIGNED {
    int64_t time;
    uint32_t tid;
    uint8_t cpu; /* SINCE_WAKEUP_CPUS */
} WireWakeup;

typedef struct UNALIGNED {
    uint64_t tid, pid;
} WireTidToPid;

typedef struct UNALIGNED {
    uint64_t address;
    int64_t time;
} WireHardwareSample;

typedef struct UNALIGNED {
    uint32_t package, die, core, thread;
} WireTopology;

/* Before SINCE_CPU_DIES. */
typedef struct UNALIGNED {
    uint32_t package, core, thread;
} WireOldTopology;

#endif
