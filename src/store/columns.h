/* The kinds of table in the store and their columns. Constant data only.
 *
 * Every value is an int64_t. Times are nanoseconds from the start of the capture. A table of events
 * has their time in column 0; its rows are in order of arrival, which need not be order of time. */
#ifndef STORE_COLUMNS_H
#define STORE_COLUMNS_H

#include <stdint.h>
#include <string.h>

/* A time or value that is not there, such as the duration of what never ended. */
#define ABSENT INT64_MIN

/* Decoders refuse times beyond this (nine years), so that sums and differences fit. */
#define TIME_LIMIT (INT64_C(1) << 58)

/* What a value means decides how it is renumbered when traces are joined into one view. */
typedef enum {
    COLUMN_VALUE,     /* may be ABSENT */
    COLUMN_TIME,      /* may be ABSENT */
    COLUMN_SITE,      /* index in Trace.sites; may be ABSENT */
    COLUMN_THREAD,    /* index in Trace.threads; may be ABSENT */
    COLUMN_STRING,    /* StringId; 0 for none */
    COLUMN_CALLSTACK, /* index in Trace.callstacks; 0 for none */
    COLUMN_ROW,       /* 1 + a row of another table of the same process; 0 for none */
    COLUMN_TYPE_COUNT
} ColumnType;

typedef enum {
    /* Each thread has one of these. */
    TABLE_ZONES,
    TABLE_SAMPLES, /* only those taken on a CPU */
    /* Wait stacks, with the columns of SAMPLES. Linux times one at the switch that begins the wait,
     * and Windows at the switch that ends it. */
    TABLE_SWITCH_SAMPLES,
    TABLE_SWITCHES,
    /* Each process has one of these. */
    TABLE_EXTRAS,
    TABLE_MESSAGES,
    TABLE_LINKS,
    TABLE_SECTIONS,
    TABLE_SECTION_CATEGORIES,
    TABLE_APP_INFO,
    TABLE_IMAGES,
    TABLE_CPU_SLICES,
    TABLE_CPU_TOPOLOGY,
    TABLE_SYSTEM_THREADS,
    TABLE_HARDWARE_SAMPLES,
    TABLE_SYMBOLS,
    TABLE_SYMBOL_CODE,
    TABLE_CODE_SYMBOLS,
    TABLE_SOURCE_FILES,
    /* These belong to a frame set, plot, pool, lock, GPU track or GPU context. */
    TABLE_FRAMES,
    TABLE_PLOT_POINTS,
    TABLE_ALLOCATIONS,
    TABLE_LOCK_EVENTS,
    TABLE_GPU_ZONES,
    TABLE_GPU_NOTES,
    TABLE_GPU_NOTE_NAMES,
    TABLE_KIND_COUNT
} TableKind;

enum { TABLE_MAX_COLUMNS = 9 };

typedef struct {
    int count;
    ColumnType types[TABLE_MAX_COLUMNS];
} TableLayout;

extern const TableLayout table_layouts[TABLE_KIND_COUNT];

/* Zones are in the order they began, so a zone's parent is the nearest earlier one of less depth.
 * DUR and SELF are ABSENT for a zone that never ended. EXTRA names a row of TABLE_EXTRAS. */
enum { ZONE_TS, ZONE_DUR, ZONE_SELF, ZONE_SITE, ZONE_DEPTH, ZONE_REENTRANT, ZONE_EXTRA };
enum { ZONE_COLUMNS = ZONE_EXTRA + 1 };
/* TS is only for dropping old rows. COLOR is 0xBBGGRR here and everywhere in the store. */
enum { EXTRA_TS, EXTRA_TEXT, EXTRA_NAME, EXTRA_CALLSTACK, EXTRA_COLOR };
enum { SAMPLE_TS, SAMPLE_CALLSTACK };
/* One stay on a CPU. Column 0 is when the thread became ready; START is ABSENT until it ran.
 * FIBER_HOST is the thread that ran a fiber. REASON and STATE use Tracy's numbers. */
enum {
    SWITCH_WAKEUP,
    SWITCH_START,
    SWITCH_DUR,
    SWITCH_CPU,
    SWITCH_WAKEUP_CPU,
    SWITCH_REASON,
    SWITCH_STATE,
    SWITCH_FIBER_HOST
};

enum {
    MESSAGE_TS,
    MESSAGE_THREAD,
    MESSAGE_TEXT,
    MESSAGE_COLOR, /* 32 bits, as in a file */
    MESSAGE_CALLSTACK,
    MESSAGE_SOURCE,
    MESSAGE_SEVERITY
};
enum { MESSAGE_COLUMNS = MESSAGE_SEVERITY + 1 };
typedef enum { SOURCE_USER, SOURCE_PROFILER } MessageSource;
typedef enum {
    SEVERITY_TRACE,
    SEVERITY_DEBUG,
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_ERROR,
    SEVERITY_FATAL
} Severity;

/* An arrow that an imported trace draws from a moment on a thread of this process to a moment on
 * any thread. It starts in the zone that is open at TS. It ends in the zone that is open at TO_TS,
 * or, if TO_NEXT is set, in the first that begins from then on. */
enum { LINK_TS, LINK_THREAD, LINK_TO_TS, LINK_TO_THREAD, LINK_TO_NEXT, LINK_NAME, LINK_CATEGORY };

enum { SECTION_TS, SECTION_DUR, SECTION_CATEGORY, SECTION_TEXT };
enum { CATEGORY_ID, CATEGORY_NAME };
enum { APP_INFO_TEXT };
/* DATA, CODE and CONTENT are blobs: see trace_blob. */
enum { IMAGE_TS, IMAGE_WIDTH, IMAGE_HEIGHT, IMAGE_FLIP, IMAGE_DATA };
/* What each CPU ran, in any process: TID is the system's id. */
enum { SLICE_TS, SLICE_DUR, SLICE_CPU, SLICE_TID };
enum { TOPOLOGY_PACKAGE, TOPOLOGY_DIE, TOPOLOGY_CORE, TOPOLOGY_THREAD };
/* What the scheduler told of any thread on the machine. Numbers it did not tell are ABSENT. */
enum {
    SYSTEM_TID,
    SYSTEM_PID,
    SYSTEM_PROGRAM,
    SYSTEM_NAME,
    SYSTEM_RUNNING_NS,
    SYSTEM_REGIONS,
    SYSTEM_MIGRATIONS
};
/* KIND counts from 0: cycles, retired instructions, cache references and misses, retired branches
 * and branch misses. */
enum { HARDWARE_TS, HARDWARE_ADDRESS, HARDWARE_KIND };
enum {
    SYMBOL_ADDRESS,
    SYMBOL_NAME,
    SYMBOL_FILE,
    SYMBOL_LINE,
    SYMBOL_IMAGE,
    SYMBOL_CALL_FILE,
    SYMBOL_CALL_LINE,
    SYMBOL_IS_INLINE,
    SYMBOL_SIZE
};
enum { SYMBOL_CODE_ADDRESS, SYMBOL_CODE_CODE };
enum { CODE_SYMBOL_ADDRESS, CODE_SYMBOL_SYMBOL };
enum { SOURCE_FILE_NAME, SOURCE_FILE_CONTENT };

/* In a continuous set DUR is always ABSENT: a frame lasts until the next mark. See frame_duration.
 * IMAGE names a row of TABLE_IMAGES. */
enum { FRAME_TS, FRAME_DUR, FRAME_IMAGE };
enum { POINT_TS, POINT_VALUE }; /* VALUE holds the bits of a double */
/* LIFETIME and FREE_THREAD are ABSENT for what was never freed. */
enum {
    ALLOC_TS,
    ALLOC_LIFETIME,
    ALLOC_ADDRESS,
    ALLOC_SIZE,
    ALLOC_THREAD,
    ALLOC_CALLSTACK,
    ALLOC_FREE_THREAD,
    ALLOC_FREE_CALLSTACK
};
enum { LOCK_TS, LOCK_THREAD, LOCK_KIND, LOCK_MARK_SITE };
typedef enum {
    LOCK_WAIT,
    LOCK_OBTAIN,
    LOCK_RELEASE,
    LOCK_WAIT_SHARED,
    LOCK_OBTAIN_SHARED,
    LOCK_RELEASE_SHARED
} LockEventKind;

/* Nested like zones. START and END are GPU times on the capture's clock, ABSENT until reported.
 * gpu_work.h says how imported kernels, copies and fills use these columns. */
enum {
    GPU_CPU_START,
    GPU_CPU_END,
    GPU_START,
    GPU_END,
    GPU_SITE,
    GPU_DEPTH,
    GPU_THREAD,
    GPU_CALLSTACK,
    GPU_QUERY
};
enum { GPU_NOTE_QUERY, GPU_NOTE_ID, GPU_NOTE_VALUE }; /* VALUE holds the bits of a double */
enum { GPU_NOTE_NAME_ID, GPU_NOTE_NAME_TEXT };

static inline int64_t double_to_bits(double value)
{
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double bits_to_double(int64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* NULL for a number that has no name. */
const char *severity_name(int64_t severity);
const char *lock_event_name(int64_t kind);

#endif
