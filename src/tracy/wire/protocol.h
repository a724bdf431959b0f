/* Tracy's wire protocol in each known version: the handshake, the numbers and sizes of events,
 * and queries. Versions differ by rows in the tables here. Pure functions and constant data. */
#ifndef TRACY_WIRE_PROTOCOL_H
#define TRACY_WIRE_PROTOCOL_H

#include "base/budget.h"
#include "tracy/wire/event_types.h"

#include <string.h>

#define SHIBBOLETH "TracyPrf"

/* The first protocol with each change that reaches beyond the table of events. */
enum {
    SINCE_QUERY_REORDER = 66,
    SINCE_FIBER_HINTS = 68,
    SINCE_CPU_DIES = 69,
    SINCE_WAKEUP_CPUS = 73,
    SINCE_HEX_VALUES = 73, /* in the text that Tracy makes of a zone's value */
    SINCE_SHORT_WELCOME = 75,
    SINCE_SEVERITIES = 77,
    SINCE_SHORT_TIMES = 78,
    SINCE_LOW_TAGS = 79, /* a literal message's tag moved from the top of its address */
    SINCE_SHORT_TEXTS = 80,
    SINCE_SECTION_CATEGORY = 82
};

typedef struct {
    uint32_t number;
    uint32_t release; /* the first version that spoke it, as TRACY_VERSION */
    bool is_released; /* else only commits between releases spoke it, which projects may pin */
} Protocol;

/* 78 changed twice on its first day. This is the layout that it then kept. */
enum { PROTOCOL_COUNT = 20 };
extern const Protocol protocols[PROTOCOL_COUNT]; /* newest first */

const Protocol *protocol_find(uint32_t number); /* NULL if it is unknown */

/* For an error about a stream that breaks its protocol. */
#define FORK_HINT \
    "The likely cause is a fork of Tracy that changed its events but kept the number, as " \
    "tenstorrent/tracy does. Record with the fork's own tool, and load the file"

typedef enum { HANDSHAKE_WELCOME = 1, HANDSHAKE_MISMATCH, HANDSHAKE_SPENT } HandshakeStatus;

enum {
    FRAME_LIMIT = 256 * 1024,
    PACKED_FRAME_LIMIT = FRAME_LIMIT + FRAME_LIMIT / 255 + 16,
    SHORT_TEXT_LIMIT = 256 /* from here on a text takes the long form, which leaves this out */
};

#pragma pack(push, 1)
typedef struct {
    char shibboleth[sizeof SHIBBOLETH - 1];
    uint32_t protocol;
} Handshake;

/* What a client says first, in the longest layout that it ever had. */
typedef struct {
    double timer_mul;
    int64_t init_begin, init_end;
    int64_t delay; /* not sent since SINCE_SHORT_WELCOME */
    int64_t resolution;
    uint64_t epoch, executable_time, pid;
    int64_t sampling_period;
    uint8_t flags, cpu_architecture;
    char cpu_manufacturer[12];
    uint32_t cpu_id;
    char program[64], host_info[1024];
    /* Sent only by on-demand clients. */
    uint64_t frames_passed;
    int64_t connect_ticks;
} Welcome;

typedef struct {
    uint8_t number;
    uint64_t key;
    uint32_t extra;
} Query;
#pragma pack(pop)

enum { WELCOME_ON_DEMAND = 1, WELCOME_CODE_TRANSFER = 4, WELCOME_MIXES_WAIT_STACKS = 16 };

/* Moves a welcome over the wire, in either direction, a part at a time. */
typedef bool WelcomeTransfer(void *context, void *part, size_t size);
bool welcome_transfer(uint32_t protocol, Welcome *welcome, WelcomeTransfer *move, void *context);

/* Ends its texts, and returns whether its clock is one that a program could have. */
bool welcome_check(Welcome *welcome);

/* In the order of the newest protocol. */
typedef enum {
    QUERY_TERMINATE,
    QUERY_STRING,
    QUERY_THREAD_NAME,
    QUERY_SITE,
    QUERY_PLOT_NAME,
    QUERY_FRAME_NAME,
    QUERY_PARAMETER,
    QUERY_FIBER_NAME,
    QUERY_EXTERNAL_NAME,
    QUERY_DISCONNECT,
    QUERY_LOCATION,
    QUERY_SYMBOL,
    QUERY_SYMBOL_CODE,
    QUERY_SOURCE_CODE,
    QUERY_DATA,
    QUERY_DATA_PART,
    QUERY_KIND_COUNT
} QueryKind;

uint8_t query_number(uint32_t protocol, QueryKind kind);

/* Most times are given as the distance from the last one on the same clock. */
typedef enum { WIRE_THREAD, WIRE_SERIAL, WIRE_SYSTEM, WIRE_GPU, WIRE_CLOCK_COUNT } WireClock;

/* A short form's value leaves out the distances that the shorter ones cover. */
typedef enum { TIME_NONE, TIME_TICKS, TIME_DELTA, TIME_16, TIME_32, TIME_64 } TimeForm;
#define TIME_32_BIAS (INT64_C(1) << 16)
#define TIME_64_BIAS (TIME_32_BIAS + (INT64_C(1) << 32))

typedef struct {
    uint8_t type, family; /* EventTypes; `type` is EVENT_TYPE_COUNT for a number not in use */
    uint8_t size;         /* of its fields */
    uint8_t time_form, clock, time_at;
    uint16_t flags;
} Opcode;

enum { OPCODE_COUNT = 256 };

void protocol_opcodes(uint32_t protocol, Opcode opcodes[OPCODE_COUNT]);

/* Fields are little-endian and unaligned. */
#define WIRE_LOADER(name, Type) \
    static inline Type name(const uint8_t *at) \
    { \
        Type value; \
        memcpy(&value, at, sizeof value); \
        return value; \
    }
WIRE_LOADER(wire_u16, uint16_t)
WIRE_LOADER(wire_u32, uint32_t)
WIRE_LOADER(wire_u64, uint64_t)
WIRE_LOADER(wire_i64, int64_t)
#undef WIRE_LOADER

#endif
