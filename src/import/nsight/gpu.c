/* The tables of GPUs and of the work on them. */
#include "import/nsight/reader.h"

#define WORK_COLUMNS "start", "end", "globalPid", "deviceId", "streamId", "correlationId"
enum { WORK_PROCESS = 2, WORK_DEVICE, WORK_STREAM, WORK_CORRELATION, WORK_OWN_COLUMNS };

/* Where nothing gives the machine's numbers for a process's GPUs, CUDA's numbers stay. */
static bool read_model(void *context, Row *row)
{
    NsightReader *reader = context;
    Import *import = reader->import;
    int column = reader->devices.count || row_integer(row, 2) == ABSENT ? 0 : 2;
    return map_put(import->scratch, &import->device_models, (uint64_t)row_integer(row, column),
                   (uint64_t)import_name(import, row_text(row, 1)));
}

/* With CUDA_VISIBLE_DEVICES, each process counts its GPUs from 0. */
static bool read_device_number(void *context, Row *row)
{
    NsightReader *reader = context;
    int64_t device = row_integer(row, 2);
    uint64_t key = hash_pair((uint64_t)row_integer(row, 0), (uint64_t)row_integer(row, 1));
    return device == ABSENT ||
           map_put(reader->import->scratch, &reader->devices, key, (uint64_t)device);
}

/* A kernel's columns follow its two names, and the `bytes` of a copy or fill one other. */
static GpuArgs read_args(Row *row, GpuWorkKind kind)
{
    GpuArgs args = gpu_no_args();
    if (kind != GPU_WORK_KERNEL) {
        args.values[GPU_ARG_BYTES] = row_integer(row, WORK_OWN_COLUMNS + 1);
        return args;
    }
    int column = WORK_OWN_COLUMNS + 2;
    for (GpuArg arg = GPU_ARG_GRID; arg <= GPU_ARG_REGISTERS; arg++)
        args.values[arg] = row_integer(row, column++);
    int64_t fixed = row_integer(row, column), dynamic = row_integer(row, column + 1);
    if (fixed >= 0 && dynamic >= 0 && fixed <= INT64_MAX - dynamic)
        args.values[GPU_ARG_SHARED_MEMORY] = fixed + dynamic;
    return args;
}

/* Where a row names no process, the calls that launched its queue's work tell. */
static int64_t owner_of_work(NsightReader *reader, int64_t global_id)
{
    if (global_id != ABSENT)
        return nsight_process(reader, global_id);
    int64_t heading = import_process(reader->import, UINT64_MAX, 0);
    if (heading >= 0)
        reader->import->processes.items[heading].is_heading = true;
    return heading;
}

static bool add_work(NsightReader *reader, Row *row, GpuWorkKind kind, StringId name,
                     StringId whole_name, GpuArgs args)
{
    Import *import = reader->import;
    int64_t global_id = row_integer(row, WORK_PROCESS);
    GpuQueue id = {row_integer(row, WORK_DEVICE), row_integer(row, WORK_STREAM)};
    GpuWork work = {.correlation = row_integer(row, WORK_CORRELATION)};
    bool has_queue = id.device != ABSENT && id.queue != ABSENT;
    if (!nsight_read_times(reader, row, has_queue ? 0 : ABSENT, &work.ts, &work.end))
        return true;
    int64_t process = owner_of_work(reader, global_id);
    int64_t site = import_site(import, name ? name : whole_name, whole_name ? whole_name : name,
                               import_name(import, gpu_work_kind_name(kind)), 0);
    if (process < 0 || site < 0)
        return false;
    uint64_t pid = import->processes.items[process].info.pid;
    const uint64_t *device = map_find(&reader->devices, hash_pair(pid, (uint64_t)id.device));
    id.device = device ? (int64_t)*device : id.device;
    work.site = (uint32_t)site;
    /* Work that no call asked for, such as a migration of pages, has the number 0. */
    work.correlation = work.correlation ? work.correlation : ABSENT;
    return import_gpu_work(import, import_queue(import, (uint32_t)process, id), work, &args);
}

static bool read_kernel(void *reader, Row *row)
{
    return add_work(reader, row, GPU_WORK_KERNEL,
                    nsight_name(reader, row_integer(row, WORK_OWN_COLUMNS)),
                    nsight_name(reader, row_integer(row, WORK_OWN_COLUMNS + 1)),
                    read_args(row, GPU_WORK_KERNEL));
}

/* H is the host, D a device, A an array and P a peer, as in PyTorch's names. */
static bool read_copy(void *context, Row *row)
{
    static const char *const names[] = {"Memcpy",
                                        "Memcpy HtoD",
                                        "Memcpy DtoH",
                                        "Memcpy HtoA",
                                        "Memcpy AtoH",
                                        "Memcpy AtoA",
                                        "Memcpy AtoD",
                                        "Memcpy DtoA",
                                        "Memcpy DtoD",
                                        "Memcpy HtoH",
                                        "Memcpy PtoP",
                                        "Memcpy HtoD (Unified)",
                                        "Memcpy DtoH (Unified)",
                                        "Memcpy DtoD (Unified)"};
    NsightReader *reader = context;
    uint64_t direction = (uint64_t)row_integer(row, WORK_OWN_COLUMNS);
    const char *name = names[direction < COUNT_OF(names) ? direction : 0];
    return add_work(reader, row, GPU_WORK_COPY, import_name(reader->import, name), 0,
                    read_args(row, GPU_WORK_COPY));
}

static bool read_fill(void *context, Row *row)
{
    NsightReader *reader = context;
    return add_work(reader, row, GPU_WORK_FILL, import_name(reader->import, "Memset"), 0,
                    read_args(row, GPU_WORK_FILL));
}

/* By default a graph is traced as a whole, and its kernels are in no table. */
static bool read_graph(void *context, Row *row)
{
    NsightReader *reader = context;
    buffer_truncate(&reader->text, 0);
    buffer_printf(&reader->text, "CUDA graph %s", row_text(row, WORK_OWN_COLUMNS));
    return add_work(reader, row, GPU_WORK_KERNEL,
                    import_name(reader->import, buffer_text(&reader->text)), 0, gpu_no_args());
}

const NsightTable nsight_gpu_tables[] = {
    {"TARGET_INFO_CUDA_DEVICE", read_device_number, {"pid", "cudaId", "gpuId"}},
    {"TARGET_INFO_GPU", read_model, {"id", "name", "cuDevice"}},
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     read_kernel,
     {WORK_COLUMNS, "shortName", "demangledName", "gridX", "gridY", "gridZ", "blockX", "blockY",
      "blockZ", "registersPerThread", "staticSharedMemory", "dynamicSharedMemory"}},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", read_copy, {WORK_COLUMNS, "copyKind", "bytes"}},
    {"CUPTI_ACTIVITY_KIND_MEMSET", read_fill, {WORK_COLUMNS, "value", "bytes"}},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", read_graph, {WORK_COLUMNS, "graphId"}},
    {0},
};
