/* Random traces with every kind of event, as well-formed as those that Tracy itself records. */
#ifndef SUPPORT_RANDOM_TRACE_H
#define SUPPORT_RANDOM_TRACE_H

#include "store/trace.h"

/* One process in test_budget, with about `rows` rows in each table. The same seed gives the same
 * trace, less what the .tracy format of `version` cannot hold. */
Trace *random_trace(uint64_t seed, uint32_t version, int rows);

#endif
