/* Writing the container: blocks go in, and reach the file compressed and in order. Helper threads
 * compress, and the caller joins in when it would otherwise wait. One thread calls. */
#ifndef TRACY_FILE_OUTPUT_H
#define TRACY_FILE_OUTPUT_H

#include "base/budget.h"

typedef struct Output Output;

typedef struct {
    bool lz4;    /* else zstd */
    int level;   /* of zstd, from 1 to 22 */
    int streams; /* from 1 to 255 */
} Compression;

/* `fd` stays the caller's. The memory belongs to `budget`, and goes when that does. */
Output *output_open(int fd, Compression compression, Budget *budget, Error *error);
/* The BLOCK_SIZE bytes to fill next. */
uint8_t *output_block(Output *output);
/* Takes the block. One that is not full is the last: then all is written when this returns. */
bool output_submit(Output *output, size_t size, Error *error);
uint64_t output_file_size(const Output *output);
void output_close(Output *output); /* accepts NULL */

#endif
