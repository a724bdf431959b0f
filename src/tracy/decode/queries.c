#include "tracy/decode/queries.h"

#include <sys/param.h>

/* A client queues 8,192 questions about code, and blocks for good if it gets more as it exits.
 * Those are slow to answer, so they leave room for names. Optional ones stay few, since the others
 * wait behind them. */
enum { MOST_IN_FLIGHT = 4096, MOST_IN_FLIGHT_FOR_CODE = 3072, MOST_IN_FLIGHT_FOR_OPTIONAL = 1024 };

void queries_ask(Queries *queries, QueryKind kind, uint64_t key, uint32_t extra)
{
    Core *core = queries->core;
    Query query = {query_number(core->protocol, kind), key, extra};
    require(core, kind < QUERY_LOCATION ? vec_push(core->scratch, &queries->for_names, query)
                                        : vec_push(core->scratch, &queries->for_code, query));
}

size_t queries_take(Queries *queries, Query *out, size_t capacity)
{
    /* The room is reserved here, because an answer must never find its query forgotten. */
    Core *core = queries->core;
    budget_allow_overdraft(core->scratch, true);
    if (!vec_reserve(core->scratch, &queries->sites_asked,
                     MIN(queue_length(&queries->for_names), capacity))) {
        core->status.out_of_memory = true;
        capacity = 0;
    }
    budget_allow_overdraft(core->scratch, core->status.stored != UINT64_MAX);

    size_t count = 0;
    while (count < capacity && queries->in_flight + count < MOST_IN_FLIGHT &&
           queue_length(&queries->for_names)) {
        out[count++] = queue_front(&queries->for_names);
        queue_pop(&queries->for_names);
    }
    while (count < capacity && queries->in_flight + count < MOST_IN_FLIGHT_FOR_CODE &&
           queue_length(&queries->for_code)) {
        out[count++] = queue_front(&queries->for_code);
        queue_pop(&queries->for_code);
    }
    return count;
}

size_t queries_spare_room(const Queries *queries, size_t taken)
{
    size_t used = MIN(queries->in_flight + taken, MOST_IN_FLIGHT_FOR_OPTIONAL);
    return queries_unsent(queries) ? 0 : MOST_IN_FLIGHT_FOR_OPTIONAL - used;
}

bool queries_note_sent(Queries *queries, Query query)
{
    queries->in_flight++;
    return query.number != query_number(queries->core->protocol, QUERY_SITE) ||
           vec_push(queries->core->scratch, &queries->sites_asked, query.key);
}

void queries_note_answer(Queries *queries)
{
    if (queries->in_flight > 0) {
        queries->in_flight--;
        queries->core->status.answered++;
    }
}
