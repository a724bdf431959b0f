/* Taking the compression off a .tracy file and putting it back, to change what lies behind it. */
#ifndef SUPPORT_CONTAINER_H
#define SUPPORT_CONTAINER_H

#include "base/buffer.h"

/* Appends the content of a file's sound blocks. */
void container_unpack(const void *file, size_t size, Buffer *content);

typedef enum { CONTAINER_LZ4, CONTAINER_ZSTD } Container;
/* Appends a file in one of the two containers that Tracy wrote before 0.11. */
void container_pack(Container container, const void *content, size_t size, Buffer *file);

#endif
