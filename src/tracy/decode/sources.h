/* Asks the program for the source files that its sites and call stacks name. It sends those that it
 * can read, that are older than its executable, and that fit a frame. tracyd itself opens none.
 *
 * A file's name goes out in several queries, and the answer has only a number. The names are learnt
 * from the queries that were sent, so a recording gives the same files. The rules of core.h apply,
 * and only on_source_code jumps. */
#ifndef TRACY_DECODE_SOURCES_H
#define TRACY_DECODE_SOURCES_H

#include "tracy/decode/core.h"

typedef struct {
    Core *core;
    bool is_wanted;
    size_t sites_seen, frames_seen; /* how many of the trace's have been looked at */
    Map files_seen;                 /* by StringId */

    Buffer name_sent;
    Map asked; /* a query's number to the StringId of its file */
} Sources;

/* Whether there are sites or frames whose files have not been considered. */
bool sources_have_queries(const Sources *sources);
/* Gives all the queries about a file or none, as the client keeps a name that is left half sent. */
size_t sources_take_queries(Sources *sources, Query *out, size_t capacity);
/* Returns false when out of memory. */
bool sources_note_sent(Sources *sources, Query query);

void on_source_code(Sources *sources, const Event *event);

#endif
