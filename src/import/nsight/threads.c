/* The tables of what threads did: calls, NVTX ranges and marks, samples and scheduling. */
#include "import/nsight/reader.h"

#define CALL_COLUMNS "start", "end", "globalTid", "nameId", "textId", "correlationId"
enum { EVENT_THREAD = 2, CALL_NAME, CALL_TEXT, CALL_CORRELATION };
enum { NVTX_TYPE = EVENT_THREAD + 1, NVTX_TEXT, NVTX_TEXT_ID };

/* From the export's ENUM_NSYS_EVENT_TYPE. Those of a text file are for NVTXT. */
enum {
    TYPE_CATEGORY = 33,
    TYPE_MARK = 34,
    TYPE_THREAD_NAME = 39,
    TYPE_PUSH_POP = 59,
    TYPE_START_END = 60,
    TYPE_TEXT_FILE_MARK = 65,
    TYPE_TEXT_FILE_PUSH_POP = 70,
    TYPE_TEXT_FILE_START_END = 71,
    TYPE_DOMAIN_CREATE = 75,
    TYPE_DOMAIN_DESTROY = 76
};

/* The length of a name without the version that CUPTI appends, as in cudaMalloc_v3020. */
static size_t length_without_version(const char *name)
{
    const char *last = strrchr(name, '_');
    size_t digits = last && last[1] == 'v' ? strspn(last + 2, "0123456789") : 0;
    return digits >= 4 && !last[2 + digits] ? (size_t)(last - name) : strlen(name);
}

/* The zone's name is the first `size` bytes of `name`. */
static bool add_zone(NsightReader *reader, int64_t track, const char *name, size_t size,
                     Slice slice)
{
    Import *import = reader->import;
    StringId id = size ? builder_name(import->builder, name, size) : 0;
    int64_t site = import_site(import, id, id, import_name(import, reader->table->category), 0);
    slice.site = (uint32_t)site;
    return track >= 0 && site >= 0 && import_slice(import, (uint32_t)track, slice);
}

static bool read_call(void *context, Row *row)
{
    NsightReader *reader = context;
    int64_t global_id = row_integer(row, EVENT_THREAD), id = row_integer(row, CALL_NAME);
    Slice slice = {0};
    /* A row of no thread is the profiler's note that it started or stopped. */
    if ((global_id != ABSENT && !(global_id & GLOBAL_ID_MASK)) ||
        !nsight_read_times(reader, row, global_id, &slice.ts, &slice.end))
        return true;
    const char *name = nsight_text(reader, id == ABSENT ? row_integer(row, CALL_TEXT) : id);
    int64_t track = nsight_track(reader, global_id);
    int64_t correlation = row_integer(row, CALL_CORRELATION);
    return add_zone(reader, track, name, length_without_version(name), slice) &&
           (correlation == ABSENT ||
            import_launch(reader->import, (uint32_t)track, slice.ts, slice.end, correlation));
}

/* PyTorch appends numbers and shapes to a range's name, which would make each name unique. */
static const char *find_details(const char *text)
{
    static const char *const marks[] = {", seq = ", ", op_id = ", ", sizes = "};
    for (const char *comma = text; (comma = strchr(comma, ',')); comma++)
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            if (strncmp(comma, marks[i], strlen(marks[i])) == 0)
                return comma;
    return NULL;
}

static bool add_range(NsightReader *reader, uint32_t track, const char *text, Slice slice)
{
    Import *import = reader->import;
    const char *details = find_details(text);
    slice.text = details ? import_text(import, details + strlen(", ")) : 0;
    return add_zone(reader, track, text, details ? (size_t)(details - text) : strlen(text),
                    slice) &&
           import_training_step(import, import->tracks.items[track].process, text, slice.ts,
                                slice.end);
}

static bool read_nvtx(void *context, Row *row)
{
    NsightReader *reader = context;
    int64_t type = row_integer(row, NVTX_TYPE), global_id = row_integer(row, EVENT_THREAD);
    bool is_mark = type == TYPE_MARK || type == TYPE_TEXT_FILE_MARK;
    bool is_async = type == TYPE_START_END || type == TYPE_TEXT_FILE_START_END;
    if (!is_mark && !is_async && type != TYPE_PUSH_POP && type != TYPE_TEXT_FILE_PUSH_POP &&
        type != TYPE_THREAD_NAME) {
        reader->skipped +=
            type != TYPE_CATEGORY && type != TYPE_DOMAIN_CREATE && type != TYPE_DOMAIN_DESTROY;
        return true;
    }
    /* A range that a program starts and ends may cross others, and end on another thread. */
    Slice slice = {.operation = is_async};
    if (!nsight_read_times(reader, row, global_id, &slice.ts, &slice.end))
        return true;
    const char *text = row_text(row, NVTX_TEXT);
    text = *text ? text : nsight_text(reader, row_integer(row, NVTX_TEXT_ID));
    Import *import = reader->import;
    int64_t track = nsight_track(reader, global_id);
    if (track < 0)
        return false;
    if (type == TYPE_THREAD_NAME) {
        import->tracks.items[track].name = import_name(import, text);
        import->tracks.items[track].is_listed = true;
        return true;
    }
    if (is_mark)
        return import_message(import, (uint32_t)track, slice.ts,
                              builder_text(import->builder, text, strlen(text), INT64_MAX),
                              SEVERITY_INFO);
    return add_range(reader, (uint32_t)track, text, slice);
}

static bool read_chain_frame(void *context, Row *row)
{
    NsightReader *reader = context;
    ChainFrame frame = {row_integer(row, 0), row_integer(row, 1), row_integer(row, 2),
                        row_integer(row, 3)};
    return vec_push(reader->import->scratch, &reader->frames, frame);
}

static int compare_outermost_first(const void *left, const void *right)
{
    const ChainFrame *a = left, *b = right;
    return a->chain != b->chain ? ORDER_OF(a->chain, b->chain) : ORDER_OF(b->depth, a->depth);
}

/* Turns the frames that wait into a tree of stack nodes. */
static bool link_chains(NsightReader *reader)
{
    Import *import = reader->import;
    vec_sort(&reader->frames, compare_outermost_first);
    uint64_t caller = 0;
    for (size_t i = 0; i < reader->frames.count; i++) {
        const ChainFrame *frame = &reader->frames.items[i];
        caller = i > 0 && frame->chain == frame[-1].chain ? caller : 0;
        StackNode node = {{nsight_name(reader, frame->symbol)},
                          nsight_name(reader, frame->module),
                          (uint32_t)caller};
        int64_t key[] = {node.frame.function, node.module, node.caller};
        int64_t index = import_stack_node(import, hash_bytes(key, sizeof key));
        caller = (uint64_t)index + 1;
        if (index < 0 || !map_put(import->scratch, &reader->chains, (uint64_t)frame->chain, caller))
            return false;
        import->nodes.items[index] = node;
    }
    vec_free(&reader->frames);
    return true;
}

/* A sample of no cycles was taken because the thread left its CPU. */
static bool read_sample(void *context, Row *row)
{
    enum { CHAIN = EVENT_THREAD + 1, CYCLES };
    NsightReader *reader = context;
    int64_t global_id = row_integer(row, EVENT_THREAD), ts, end;
    if (!nsight_read_times(reader, row, global_id, &ts, &end))
        return true;
    int64_t track = nsight_track(reader, global_id);
    if (track < 0 || !link_chains(reader))
        return false;
    Import *import = reader->import;
    const uint64_t *node = map_find(&reader->chains, (uint64_t)row_integer(row, CHAIN));
    if (!node)
        return import_count(import, import->tracks.items[track].process, ODDITY_SKIPPED_SAMPLE);
    return import_sample(import, (Sample){ts, (uint32_t)track, (uint32_t)*node - 1,
                                          .is_wait = row_integer(row, CYCLES) == 0});
}

/* From the export's ENUM_SAMPLING_THREAD_STATE to Tracy's numbers for Linux, or -1. */
static int8_t tracy_state(int64_t state)
{
    enum { RUNNING = 1, INTERRUPTIBLE, UNINTERRUPTIBLE, STOPPED };
    static const int8_t states[] = {
        -1, [RUNNING] = 103, [INTERRUPTIBLE] = 104, [UNINTERRUPTIBLE] = 101, [STOPPED] = 105};
    return states[(uint64_t)state < COUNT_OF(states) ? state : 0];
}

static bool read_switch(void *context, Row *row)
{
    enum { CPU = EVENT_THREAD + 1, RUNS, STATE };
    NsightReader *reader = context;
    int64_t global_id = row_integer(row, EVENT_THREAD), ts, end;
    if (!nsight_read_times(reader, row, global_id, &ts, &end))
        return true;
    int64_t track = nsight_track(reader, global_id);
    Switch change = {ts, (uint32_t)track, (uint16_t)row_integer(row, CPU),
                     row_integer(row, RUNS) > 0, tracy_state(row_integer(row, STATE))};
    return track >= 0 && import_switch(reader->import, change);
}

/* Ranges come before calls, so that of two with the same times the range is the outer one. */
const NsightTable nsight_thread_tables[] = {
    {"NVTX_EVENTS",
     read_nvtx,
     {"start", "end", "globalTid", "eventType", "text", "textId"},
     "nvtx"},
    {"MPI_COLLECTIVES_EVENTS", read_call, {CALL_COLUMNS}, "mpi"},
    {"MPI_P2P_EVENTS", read_call, {CALL_COLUMNS}, "mpi"},
    {"MPI_START_WAIT_EVENTS", read_call, {CALL_COLUMNS}, "mpi"},
    {"MPI_OTHER_EVENTS", read_call, {CALL_COLUMNS}, "mpi"},
    {"CUDNN_EVENTS", read_call, {CALL_COLUMNS}, "cudnn"},
    {"CUBLAS_EVENTS", read_call, {CALL_COLUMNS}, "cublas"},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", read_call, {CALL_COLUMNS}, "cuda_runtime"},
    {"OSRT_API", read_call, {CALL_COLUMNS}, "os_runtime"},
    {"SAMPLING_CALLCHAINS", read_chain_frame, {"id", "stackDepth", "symbol", "module"}},
    {"COMPOSITE_EVENTS", read_sample, {"start", "end", "globalTid", "id", "cpuCycles"}},
    {"SCHED_EVENTS", read_switch, {"start", "end", "globalTid", "cpu", "isSchedIn", "threadState"}},
    {0},
};
