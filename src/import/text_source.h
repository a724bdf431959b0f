/* Reads a file as a stream of UTF-8 text. The file may be gzipped, and a byte-order mark may say
 * that it is UTF-16. One thread uses a source. */
#ifndef IMPORT_TEXT_SOURCE_H
#define IMPORT_TEXT_SOURCE_H

#include "base/buffer.h"
#include "base/progress.h"

typedef struct TextSource TextSource;

/* The first character of a text that starts so, white space aside, if it is ASCII. A space if
 * there is nothing else. */
char text_first_character(const uint8_t *head, size_t size);

/* See gzip_open for `fd` and `progress`. NULL on failure. */
TextSource *text_source_open(int fd, Budget *budget, Progress *progress, Error *error);
void text_source_close(TextSource *source);

/* Appends to `text` until it has at least `size` bytes, or the file ends. */
bool text_source_read(TextSource *source, Buffer *text, size_t size, Error *error);

/* What was wrong with the file's bytes, if that is why the text ended; else NULL. */
const char *text_source_fault(const TextSource *source);

#endif
