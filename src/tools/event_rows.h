/* Rows that more than one tool writes: messages, and who blocked whom. */
#ifndef TOOLS_EVENT_ROWS_H
#define TOOLS_EVENT_ROWS_H

#include "analysis/messages.h"
#include "analysis/waits/locks.h"
#include "tools/call.h"

/* Each writes a side table of at most `limit` rows, as an object. */
void json_message_table(Call *call, const char *key, const Trace *trace,
                        const MessageRefs *messages, uint64_t limit);
void json_blocking_table(Call *call, const char *key, const Trace *trace, const LockReport *report,
                         uint64_t limit);

#endif
