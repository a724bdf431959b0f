/* The lines of a saved file's app info that hold what Tracy's format has no field for. The anchor
 * line tells of the file as one process: its clock anchor, ending, oddities and so on. A file of
 * several processes also has a member line for each. Both are a prefix and then words of the form
 * KEY=VALUE. Tracy shows these lines, and keeps them when it saves. No locking. */
#ifndef TRACY_FILE_ANCHOR_H
#define TRACY_FILE_ANCHOR_H

#include "base/buffer.h"
#include "store/builder.h"

#include <inttypes.h>

#define MEMBER_PREFIX "tracyd-member 2"
#define LANE_END "): " /* ends the text that a member puts before the names of its things */
#define UNNAMED_THREAD "thread %" PRIu64 /* what follows that for a thread with no name */

void anchor_format(Buffer *out, const Trace *trace, const Process *process);

/* Returns whether `text` is an anchor line, and if so sets what it tells of `process`. */
bool anchor_parse(const char *text, Builder *builder, Process *process);

/* The parts that member lines use too. */

void anchor_add_process(Buffer *out, const Trace *trace, const Process *process);
/* Adds nothing for a NULL text. */
void anchor_add_text(Buffer *out, const char *key, const char *text);

typedef struct {
    const char *text;
    size_t size;
} Word;

typedef struct {
    Word key, value;
} Field;

/* `*at` begins just after the prefix. */
bool anchor_next_field(const char **at, Field *field);
bool word_is(Word word, const char *text);
/* False unless all of the word is a number. */
bool word_number(Word word, int64_t *number);
/* The text that anchor_add_text wrote; 0 if memory is refused. */
StringId word_string(Word word, Builder *builder);
void anchor_set_field(Builder *builder, Process *process, Field field);

#endif
