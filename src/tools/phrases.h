/* Pieces of the sentences in replies. A Phrase is returned by value, and cuts a long name short,
 * because names in a trace can run to kilobytes. No locking. */
#ifndef TOOLS_PHRASES_H
#define TOOLS_PHRASES_H

#include "analysis/frames/cause.h"
#include "base/buffer.h"

typedef struct {
    char text[160];
} Phrase;

Phrase phrase_quoted(const char *name);
Phrase phrase_count(int64_t count, const char *noun); /* 1 frame, 2 frames */
Phrase phrase_bytes(int64_t bytes);
Phrase phrase_share(int64_t part, int64_t whole); /* 25% */
Phrase phrase_thread(const Trace *trace, size_t thread);
/* ` in process 2 ('server')` in a group, and nothing otherwise. */
Phrase phrase_in_process(const Trace *trace, size_t process);

/* A thread that may be another program's, as `process` saw it. `who` is somebody. */
Phrase phrase_system_thread(const Waits *waits, size_t process, SystemThreadId who);
/* ` in flush (journal.cpp:92)`, or nothing if the wait's call stack does not show the caller. */
Phrase phrase_wait_call(const Waits *waits, uint32_t callstack);

/* ` ('ProfilerStep#7')` for a frame that is a training step, and nothing otherwise. */
Phrase phrase_step(const Trace *trace, size_t set, Frame frame);

/* Whether a zone's text is the args of PyTorch, whose ids mean nothing to a reader. */
bool text_is_bookkeeping(const char *text);

/* Appends sentences that name the cause, unless there is none. */
void describe_frame_cause(Buffer *out, const Trace *trace, const FrameCause *cause);

#endif
