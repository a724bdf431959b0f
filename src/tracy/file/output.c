#include "tracy/file/output.h"

#include "base/file.h"
#include "tracy/file/block_workers.h"
#include "tracy/file/format.h"

#include <errno.h>
#include <fcntl.h>
#include <lz4.h>
#include <zstd.h>

enum {
    /* Above this level zstd's own window takes most of a gigabyte for each stream. */
    LAST_MODEST_LEVEL = 19,
    MODEST_WINDOW_LOG = 23,
    /* The tables of zstd's usual level take 768 KiB for each stream, and so miss the cache. With a
     * quarter of that it needs a third less time. Machine code grows by a few percent, and the
     * records of events do not. */
    USUAL_LEVEL = 3,
    USUAL_HASH_LOG = 15,
    USUAL_CHAIN_LOG = 14,
    EMPTY_ZSTD_BLOCK = 3, /* that many zero bytes */
    SMALLEST_PACKED = 4 * BLOCK_SIZE / UNPACKED_PER_BYTE,
    UNPADDED_BLOCKS = 1024
};

typedef struct {
    ZSTD_CCtx *zstd;
    size_t charged;
    struct Lz4 {
        LZ4_stream_t state;
        char history[BLOCK_SIZE];
    } * lz4;
} Stream;

typedef struct {
    size_t size;
    uint8_t data[BLOCK_SIZE];
    uint32_t packed_size; /* 0 if memory was refused */
    char packed[PACKED_BLOCK_LIMIT];
} Slot;

struct Output {
    int fd;
    Budget *budget;
    Compression compression;
    uint64_t file_size, handed_to_disk;
    Stream *streams;
    BlockWorkers *workers;
    uint64_t filled, written; /* counts of blocks */
    size_t slot_count;
    Slot slots[];
};

static size_t pack_lz4(Output *output, Stream *stream, Slot *slot)
{
    if (!stream->lz4) {
        stream->lz4 = mem_alloc(output->budget, sizeof *stream->lz4);
        if (!stream->lz4)
            return 0;
        LZ4_initStream(&stream->lz4->state, sizeof stream->lz4->state);
    }
    int made = LZ4_compress_fast_continue(&stream->lz4->state, (const char *)slot->data,
                                          slot->packed, (int)slot->size, PACKED_BLOCK_LIMIT, 1);
    LZ4_saveDict(&stream->lz4->state, stream->lz4->history, BLOCK_SIZE);
    return (size_t)made;
}

static size_t pack_zstd(Output *output, Stream *stream, Slot *slot)
{
    if (!stream->zstd) {
        stream->zstd = ZSTD_createCCtx();
        if (!stream->zstd)
            return 0;
        ZSTD_CCtx_setParameter(stream->zstd, ZSTD_c_compressionLevel, output->compression.level);
        if (output->compression.level > LAST_MODEST_LEVEL)
            ZSTD_CCtx_setParameter(stream->zstd, ZSTD_c_windowLog, MODEST_WINDOW_LOG);
        if (output->compression.level == USUAL_LEVEL) {
            ZSTD_CCtx_setParameter(stream->zstd, ZSTD_c_hashLog, USUAL_HASH_LOG);
            ZSTD_CCtx_setParameter(stream->zstd, ZSTD_c_chainLog, USUAL_CHAIN_LOG);
        }
    }
    ZSTD_inBuffer in = {slot->data, slot->size, 0};
    ZSTD_outBuffer out = {slot->packed, PACKED_BLOCK_LIMIT, 0};
    if (ZSTD_compressStream2(stream->zstd, &out, &in, ZSTD_e_flush) != 0)
        return 0;
    if (!stream->charged) {
        size_t size = ZSTD_sizeof_CCtx(stream->zstd);
        if (!budget_charge(output->budget, size))
            return 0;
        stream->charged = size;
    }
    return out.pos;
}

/* A long and perfectly regular trace would shrink so far that the reader takes it for a bomb. */
static size_t pad_zstd(Slot *slot, size_t size)
{
    if (size == 0 || size >= SMALLEST_PACKED)
        return size;
    size_t padding = (SMALLEST_PACKED - size) / EMPTY_ZSTD_BLOCK * EMPTY_ZSTD_BLOCK;
    memmove(slot->packed + padding, slot->packed, size);
    memset(slot->packed, 0, padding);
    return size + padding;
}

static void pack(void *context, size_t stream, uint64_t block)
{
    Output *output = context;
    Slot *slot = &output->slots[block % output->slot_count];
    bool is_lz4 = output->compression.lz4;
    size_t size = (is_lz4 ? pack_lz4 : pack_zstd)(output, &output->streams[stream], slot);
    slot->packed_size =
        (uint32_t)(block >= UNPADDED_BLOCKS && !is_lz4 ? pad_zstd(slot, size) : size);
}

static bool write_out(Output *output, const void *data, size_t size, Error *error)
{
    write_behind(output->fd, output->file_size, &output->handed_to_disk, false);
    output->file_size += size;
    return write_all(output->fd, data, size) ||
           fail_errno(error, errno, "the capture cannot be written, and any earlier file is whole");
}

static bool write_oldest(Output *output, Error *error)
{
    block_workers_await(output->workers, output->written);
    const Slot *slot = &output->slots[output->written++ % output->slot_count];
    if (slot->packed_size == 0)
        return fail_memory(error, output->budget);
    return write_out(output, (const char *)slot + offsetof(Slot, packed_size),
                     sizeof slot->packed_size + slot->packed_size, error);
}

uint8_t *output_block(Output *output)
{
    return output->slots[output->filled % output->slot_count].data;
}

bool output_submit(Output *output, size_t size, Error *error)
{
    if (size > 0) {
        output->slots[output->filled++ % output->slot_count].size = size;
        block_workers_offer(output->workers);
    }
    while (output->filled - output->written > (size == BLOCK_SIZE ? output->slot_count - 1 : 0))
        if (!write_oldest(output, error))
            return false;
    return true;
}

Output *output_open(int fd, Compression compression, Budget *budget, Error *error)
{
    Stream *streams = mem_zeroed(budget, (size_t)compression.streams, sizeof *streams);
    size_t slot_count = block_workers_blocks(budget);
    Output *output =
        streams ? mem_zeroed(budget, 1, sizeof *output + slot_count * sizeof(Slot)) : NULL;
    if (!output) {
        budget_explain(budget, error);
        return NULL;
    }
    output->fd = fd;
    output->budget = budget;
    output->compression = compression;
    output->streams = streams;
    output->slot_count = slot_count;
    uint8_t head[MAGIC_SIZE + 2] = MAGIC_STREAMS;
    head[MAGIC_SIZE] = !compression.lz4;
    head[MAGIC_SIZE + 1] = (uint8_t)compression.streams;
    if (!write_out(output, head, sizeof head, error))
        return NULL;

    BlockPlan plan = {"pack", (size_t)compression.streams, SIZE_MAX, pack, output};
    output->workers = block_workers_start(plan, budget);
    if (!output->workers) {
        budget_explain(budget, error);
        return NULL;
    }
    return output;
}

uint64_t output_file_size(const Output *output)
{
    return output->file_size;
}

void output_close(Output *output)
{
    if (!output)
        return;
    block_workers_stop(output->workers);
    for (int i = 0; i < output->compression.streams; i++) {
        ZSTD_freeCCtx(output->streams[i].zstd);
        budget_refund(output->budget, output->streams[i].charged);
    }
}
