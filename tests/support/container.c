#include "support/container.h"

#include "base/file.h"
#include "tracy/file/format.h"
#include "tracy/file/input.h"

#include <lz4.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

void container_unpack(const void *file, size_t size, Buffer *content)
{
    int fd = memfd_create("capture", MFD_CLOEXEC);
    Budget *budget = budget_new(NULL, 0);
    if (fd < 0 || !budget || !write_all(fd, file, size))
        abort();
    Input *input = input_open(fd, budget, &(Error){0});
    for (const Block *block;
         input && !content->failed && (block = input_next(input))->status == BLOCK_READY;)
        buffer_add(content, block->data, block->size);
    input_close(input);
    budget_release(budget);
    close(fd);
}

void container_pack(Container container, const void *content, size_t size, Buffer *file)
{
    buffer_add(file, container == CONTAINER_LZ4 ? MAGIC_LZ4 : MAGIC_ZSTD, MAGIC_SIZE);
    ZSTD_CCtx *zstd = container == CONTAINER_ZSTD ? ZSTD_createCCtx() : NULL;
    for (size_t done = 0; done < size; done += BLOCK_SIZE) {
        char packed[PACKED_BLOCK_LIMIT];
        ZSTD_inBuffer in = {(const char *)content + done,
                            size - done < BLOCK_SIZE ? size - done : BLOCK_SIZE};
        ZSTD_outBuffer out = {packed, sizeof packed};
        if (zstd)
            ZSTD_compressStream2(zstd, &out, &in, ZSTD_e_flush);
        else
            out.pos = (size_t)LZ4_compress_default(in.src, packed, (int)in.size, sizeof packed);
        buffer_add(file, &(uint32_t){(uint32_t)out.pos}, sizeof(uint32_t));
        buffer_add(file, packed, out.pos);
    }
    ZSTD_freeCCtx(zstd);
}
