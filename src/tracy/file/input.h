/* Reading the container: the decompressed blocks of a .tracy file, in order. Helper threads work a
 * bounded distance ahead, and the caller joins in when it would otherwise wait. One thread calls.
 */
#ifndef TRACY_FILE_INPUT_H
#define TRACY_FILE_INPUT_H

#include "base/budget.h"

typedef struct Input Input;

typedef enum {
    BLOCK_READY,
    BLOCK_END,     /* the file ended between two blocks */
    BLOCK_CUT,     /* or inside one */
    BLOCK_CORRUPT, /* it does not decompress */
    BLOCK_UNREADABLE,
    BLOCK_NO_MEMORY
} BlockStatus;

typedef struct {
    BlockStatus status;
    uint64_t offset; /* where it begins in the file */
    const uint8_t *data;
    size_t size;
} Block;

bool input_probe(const uint8_t *head, size_t size);

/* `fd` stays the caller's. The memory belongs to `budget`, and goes when that does. */
Input *input_open(int fd, Budget *budget, Error *error);
uint64_t input_file_size(const Input *input);
/* The block lasts until the next call. After one that is not ready, it is that one again. */
const Block *input_next(Input *input);
void input_close(Input *input); /* accepts NULL */

#endif
