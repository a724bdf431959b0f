/* Reads a file as a stream of UTF-8 JSON text, whether it is plain or gzipped, and whatever
 * byte-order mark it has. Its memory belongs to the budget it is given. No locking. */
#ifndef IMPORT_TEXT_SOURCE_H
#define IMPORT_TEXT_SOURCE_H

#include "base/buffer.h"
#include "base/progress.h"

typedef struct TextSource TextSource;

/* Whether a file that starts so is gzipped, or else seems to hold a JSON object or array. */
bool text_source_probe(const uint8_t *head, size_t size);

/* `fd` is borrowed. Reading the whole file takes `progress` to four fifths. NULL on failure. */
TextSource *text_source_open(int fd, Budget *budget, Progress *progress, Error *error);

/* Appends to `text` until it has at least `size` bytes, or the file ends. */
bool text_source_read(TextSource *source, Buffer *text, size_t size, Error *error);

/* What was wrong with the gzip stream, if that is why the text ended; else NULL. */
const char *text_source_fault(const TextSource *source);

#endif
