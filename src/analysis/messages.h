/* Finding messages, across processes, in order of time. Read-only on the trace; results live in
 * the scope's budget. */
#ifndef ANALYSIS_MESSAGES_H
#define ANALYSIS_MESSAGES_H

#include "analysis/scope.h"

typedef struct {
    int64_t ts;
    uint64_t row; /* in the process's TABLE_MESSAGES */
    size_t process;
} MessageRef;

typedef VEC(MessageRef) MessageRefs;

/* Those in the scope that are at least that severe and contain `text`, in any case. `text` may be
 * NULL. */
bool messages_find(const Scope *scope, const char *text, Severity least, MessageRefs *found);

int64_t message_get(const Trace *trace, const MessageRef *message, int column);

#endif
