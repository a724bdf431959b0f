/* The queries that wait to be sent, and a count of those that wait for an answer. A client blocks
 * if it is sent more than it can queue. The rules of core.h apply. */
#ifndef TRACY_DECODE_QUERIES_H
#define TRACY_DECODE_QUERIES_H

#include "tracy/decode/core.h"

typedef struct {
    Core *core;
    QUEUE(Query) for_names, for_code;
    QUEUE(uint64_t) sites_asked; /* their answers have no key, and come in this order */
    size_t in_flight;
} Queries;

void queries_ask(Queries *queries, QueryKind kind, uint64_t key, uint32_t extra);

/* The functions below never jump. */

static inline size_t queries_unsent(const Queries *queries)
{
    return queue_length(&queries->for_names) + queue_length(&queries->for_code);
}

/* Takes up to `capacity` queries off the queues, those for names first. */
size_t queries_take(Queries *queries, Query *out, size_t capacity);
/* How many queries that the capture could do without may follow the `taken` ones. */
size_t queries_spare_room(const Queries *queries, size_t taken);
/* Returns false when out of memory. */
bool queries_note_sent(Queries *queries, Query query);
void queries_note_answer(Queries *queries);

#endif
