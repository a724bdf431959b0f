#include "tracyfile/input.h"

#include "base/file.h"
#include "base/thread.h"
#include "tracyfile/format.h"

#include <errno.h>
#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    READ_AHEAD = 16,
    MOST_HELPERS = 4,             /* more would outrun the parser */
    BYTES_PER_HELPER = 128 << 10, /* a small file is done before a thread has started */
    ZSTD_FIXED_COST = 256 << 10
};

typedef struct {
    bool busy;
    ZSTD_DCtx *zstd;
    size_t produced, charged;
    char *history; /* for lz4: its previous block */
} Stream;

typedef struct {
    Block block;
    bool done;
    uint8_t data[BLOCK_SIZE];
} Slot;

struct Input {
    int fd;
    Budget *budget;
    uint64_t file_size;
    bool is_zstd;
    size_t stream_count, slot_count, helper_count;
    Stream *streams;
    pthread_t helpers[MOST_HELPERS];

    pthread_mutex_t lock; /* guards the rest, and the flags `busy` and `done` */
    pthread_cond_t changed;
    uint64_t offset;           /* of the next block to claim */
    uint64_t claimed, current; /* block numbers; the caller has `current` */
    bool started, stopped;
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

static BlockStatus unpack(Input *input, Stream *stream, Slot *slot, uint32_t size)
{
    char packed[PACKED_BLOCK_LIMIT];
    BlockStatus status = read_exactly(input, packed, size, slot->block.offset + sizeof size);
    if (status != BLOCK_READY)
        return status;
    return (input->is_zstd ? unpack_zstd : unpack_lz4)(input, stream, slot, packed, size);
}

/* With the lock held: unpacks the next block if its stream and a slot are free, and else waits. */
static void work_or_wait(Input *input)
{
    Stream *stream = &input->streams[input->claimed % input->stream_count];
    if (input->stopped || stream->busy || input->claimed - input->current == input->slot_count) {
        pthread_cond_wait(&input->changed, &input->lock);
        return;
    }
    Slot *slot = &input->slots[input->claimed++ % input->slot_count];
    uint32_t size = 0;
    BlockStatus status = read_block_size(input, &size);
    slot->block = (Block){.offset = input->offset, .data = slot->data};
    input->offset += sizeof size + size;
    if (status == BLOCK_READY) {
        stream->busy = true;
        pthread_mutex_unlock(&input->lock);
        status = unpack(input, stream, slot, size);
        pthread_mutex_lock(&input->lock);
        stream->busy = false;
    }
    slot->block.status = status;
    slot->done = true;
    input->stopped |= status != BLOCK_READY;
    pthread_cond_broadcast(&input->changed);
}

static void help(void *context)
{
    Input *input = context;
    pthread_mutex_lock(&input->lock);
    while (!input->stopped)
        work_or_wait(input);
    pthread_mutex_unlock(&input->lock);
}

const Block *input_next(Input *input)
{
    pthread_mutex_lock(&input->lock);
    Slot *slot = &input->slots[input->current % input->slot_count];
    if (input->started && slot->block.status == BLOCK_READY) {
        slot->done = false;
        slot = &input->slots[++input->current % input->slot_count];
        pthread_cond_signal(&input->changed);
    }
    input->started = true;
    while (!slot->done)
        work_or_wait(input);
    pthread_mutex_unlock(&input->lock);
    return &slot->block;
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

static size_t smaller(uint64_t a, uint64_t b)
{
    return (size_t)(a < b ? a : b);
}

Input *input_open(int fd, Budget *budget, Error *error)
{
    Input plan = {.fd = fd, .budget = budget};
    if (!read_container_header(&plan, error))
        return NULL;
    size_t helpers = smaller(smaller(thread_core_count() - 1, MOST_HELPERS),
                             smaller(plan.stream_count, plan.file_size / BYTES_PER_HELPER));
    plan.slot_count = helpers ? READ_AHEAD : 1;
    plan.streams = mem_zeroed(budget, plan.stream_count, sizeof(Stream));
    Input *input =
        plan.streams ? mem_zeroed(budget, 1, sizeof plan + plan.slot_count * sizeof(Slot)) : NULL;
    if (!input) {
        budget_explain(budget, error);
        return NULL;
    }
    *input = plan;
    pthread_mutex_init(&input->lock, NULL);
    pthread_cond_init(&input->changed, NULL);
    /* Without helpers the caller does it all. */
    while (input->helper_count < helpers &&
           thread_start(&input->helpers[input->helper_count], "unpack", help, input, error))
        input->helper_count++;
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
    pthread_mutex_lock(&input->lock);
    input->stopped = true;
    pthread_cond_broadcast(&input->changed);
    pthread_mutex_unlock(&input->lock);
    for (size_t i = 0; i < input->helper_count; i++)
        pthread_join(input->helpers[i], NULL);
    for (size_t i = 0; i < input->stream_count; i++) {
        ZSTD_freeDCtx(input->streams[i].zstd);
        budget_refund(input->budget, input->streams[i].charged);
    }
    pthread_cond_destroy(&input->changed);
    pthread_mutex_destroy(&input->lock);
}
