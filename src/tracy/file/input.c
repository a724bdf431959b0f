#include "tracy/file/input.h"

#include "base/file.h"
#include "tracy/file/block_workers.h"
#include "tracy/file/format.h"

#include <errno.h>
#include <lz4.h>
#include <sys/param.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    MOST_HELPERS = 4,             /* more would outrun the parser */
    BYTES_PER_HELPER = 128 << 10, /* a small file is done before a thread has started */
    ZSTD_FIXED_COST = 256 << 10
};

typedef struct {
    bool failed;
    ZSTD_DCtx *zstd;
    size_t produced, charged;
    char *history; /* for lz4: its previous block */
} Stream;

typedef struct {
    Block block;
    uint32_t packed_size;
    uint8_t data[BLOCK_SIZE];
} Slot;

struct Input {
    int fd;
    Budget *budget;
    uint64_t file_size;
    bool is_zstd;
    size_t stream_count, slot_count;
    Stream *streams;
    BlockWorkers *workers;
    uint64_t offset;         /* of the next block to locate */
    uint64_t located, taken; /* counts of blocks; only a ready one is ever taken */
    bool is_all_located;
    Slot slots[];
};

bool input_probe(const uint8_t *head, size_t size)
{
    return size >= MAGIC_SIZE &&
           (!memcmp(head, MAGIC_STREAMS, MAGIC_SIZE) || !memcmp(head, MAGIC_LZ4, MAGIC_SIZE) ||
            !memcmp(head, MAGIC_ZSTD, MAGIC_SIZE));
}

static BlockStatus unpack_lz4(Input *input, Stream *stream, Slot *slot, const char *packed,
                              size_t size)
{
    int made = LZ4_decompress_safe_usingDict(packed, (char *)slot->data, (int)size, BLOCK_SIZE,
                                             stream->history, (int)stream->produced);
    if (made <= 0)
        return BLOCK_CORRUPT;
    if (!stream->history && !(stream->history = mem_alloc(input->budget, BLOCK_SIZE)))
        return BLOCK_NO_MEMORY;
    slot->block.size = stream->produced = (size_t)made;
    memcpy(stream->history, slot->data, stream->produced);
    return BLOCK_READY;
}

/* A frame may announce a window of 128 MiB and use little of it. Only what gets filled takes
 * memory, so only that is charged. */
static bool charge_window(Input *input, Stream *stream)
{
    size_t used = ZSTD_sizeof_DCtx(stream->zstd);
    if (used > ZSTD_FIXED_COST + stream->produced)
        used = ZSTD_FIXED_COST + stream->produced;
    if (used <= stream->charged)
        return true;
    if (!budget_charge(input->budget, used - stream->charged))
        return false;
    stream->charged = used;
    return true;
}

static BlockStatus unpack_zstd(Input *input, Stream *stream, Slot *slot, const char *packed,
                               size_t size)
{
    if (!stream->zstd && !(stream->zstd = ZSTD_createDCtx()))
        return BLOCK_NO_MEMORY;
    ZSTD_inBuffer in = {packed, size, 0};
    ZSTD_outBuffer out = {slot->data, BLOCK_SIZE, 0};
    size_t result = ZSTD_decompressStream(stream->zstd, &out, &in);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return BLOCK_NO_MEMORY;
    if (ZSTD_isError(result) || out.pos == 0 || in.pos < size)
        return BLOCK_CORRUPT;
    slot->block.size = out.pos;
    stream->produced += out.pos;
    return charge_window(input, stream) ? BLOCK_READY : BLOCK_NO_MEMORY;
}

static BlockStatus read_exactly(const Input *input, void *data, size_t size, uint64_t offset)
{
    ssize_t got = read_at(input->fd, data, size, offset);
    return got < 0 ? BLOCK_UNREADABLE : (size_t)got < size ? BLOCK_CUT : BLOCK_READY;
}

static BlockStatus read_block_size(const Input *input, uint32_t *size)
{
    if (input->offset >= input->file_size)
        return BLOCK_END;
    BlockStatus status = read_exactly(input, size, sizeof *size, input->offset);
    return status == BLOCK_READY && *size > PACKED_BLOCK_LIMIT ? BLOCK_CORRUPT : status;
}

static void locate_block(Input *input)
{
    Slot *slot = &input->slots[input->located++ % input->slot_count];
    BlockStatus status = read_block_size(input, &slot->packed_size);
    slot->block = (Block){status, input->offset, slot->data};
    input->offset += sizeof slot->packed_size + slot->packed_size;
    input->is_all_located = status != BLOCK_READY;
    block_workers_offer(input->workers);
}

static BlockStatus unpack_slot(Input *input, Stream *stream, Slot *slot)
{
    char packed[PACKED_BLOCK_LIMIT];
    uint32_t size = slot->packed_size;
    BlockStatus status = read_exactly(input, packed, size, slot->block.offset + sizeof size);
    if (status != BLOCK_READY)
        return status;
    return (input->is_zstd ? unpack_zstd : unpack_lz4)(input, stream, slot, packed, size);
}

static void unpack(void *context, size_t stream_number, uint64_t block)
{
    Input *input = context;
    Stream *stream = &input->streams[stream_number];
    Slot *slot = &input->slots[block % input->slot_count];
    if (slot->block.status == BLOCK_READY)
        slot->block.status = stream->failed ? BLOCK_CORRUPT : unpack_slot(input, stream, slot);
    stream->failed = slot->block.status != BLOCK_READY; /* zstd must not be called again then */
}

const Block *input_next(Input *input)
{
    while (!input->is_all_located && input->located - input->taken < input->slot_count)
        locate_block(input);
    block_workers_await(input->workers, input->taken);
    const Block *block = &input->slots[input->taken % input->slot_count].block;
    input->taken += block->status == BLOCK_READY;
    return block;
}

static bool read_container_header(Input *input, Error *error)
{
    uint8_t head[MAGIC_SIZE + 2];
    struct stat status;
    ssize_t got = fstat(input->fd, &status) == 0 ? read_at(input->fd, head, sizeof head, 0) : -1;
    if (got < 0)
        return fail_errno(error, errno, "the file cannot be read");
    if (!input_probe(head, (size_t)got))
        return fail(error, ERROR_NOT_A_CAPTURE, "the file does not begin like a .tracy capture");
    input->file_size = (uint64_t)status.st_size;
    input->offset = MAGIC_SIZE;
    input->stream_count = 1;
    input->is_zstd = !memcmp(head, MAGIC_ZSTD, MAGIC_SIZE);
    if (memcmp(head, MAGIC_STREAMS, MAGIC_SIZE) != 0)
        return true;
    if ((size_t)got < sizeof head || head[MAGIC_SIZE] > 1 || head[MAGIC_SIZE + 1] == 0)
        return fail(error, ERROR_DAMAGED,
                    "the capture is damaged in the container's header, at offset 4: it names no "
                    "known compression, or no streams. Copy or record it again");
    input->offset = sizeof head;
    input->is_zstd = head[MAGIC_SIZE];
    input->stream_count = head[MAGIC_SIZE + 1];
    return true;
}

Input *input_open(int fd, Budget *budget, Error *error)
{
    Input plan = {.fd = fd, .budget = budget};
    if (!read_container_header(&plan, error))
        return NULL;
    size_t most_helpers = MIN(MOST_HELPERS, plan.file_size / BYTES_PER_HELPER);
    size_t most_slots = block_workers_blocks(budget);
    plan.slot_count =
        most_helpers ? MIN(WORKERS_LEAST_BLOCKS + plan.file_size / BLOCK_SIZE, most_slots) : 1;
    plan.streams = mem_zeroed(budget, plan.stream_count, sizeof(Stream));
    Input *input =
        plan.streams ? mem_zeroed(budget, 1, sizeof plan + plan.slot_count * sizeof(Slot)) : NULL;
    if (input)
        plan.workers = block_workers_start(
            (BlockPlan){"unpack", plan.stream_count, most_helpers, unpack, input}, budget);
    if (!plan.workers) {
        budget_explain(budget, error);
        return NULL;
    }
    *input = plan;
    return input;
}

uint64_t input_file_size(const Input *input)
{
    return input->file_size;
}

void input_close(Input *input)
{
    if (!input)
        return;
    block_workers_stop(input->workers);
    for (size_t i = 0; i < input->stream_count; i++) {
        ZSTD_freeDCtx(input->streams[i].zstd);
        budget_refund(input->budget, input->streams[i].charged);
    }
}
