/* Writes events as a client would, for the cases that no real client can be made to send. A tick is
 * a nanosecond. One stream at a time, in test_budget. */
#ifndef SUPPORT_STREAM_H
#define SUPPORT_STREAM_H

#include "tracy/decode/decoder.h"

/* Starts a stream, and a decoder whose memory has that limit, on thread 1. */
Decoder *stream_open(uint32_t protocol, size_t limit);
Decoder *stream_open_with(uint32_t protocol, size_t limit, uint8_t welcome_flags);

/* `fields` holds at least the event's size. */
void stream_event(EventType type, const void *fields);
#define STREAM(type, ...) stream_event(type, (const int64_t[4]){__VA_ARGS__})

void stream_thread(uint32_t tid);
/* The site's name becomes "site N", and its address is N. */
void stream_begin(int64_t ts, uint64_t site);
void stream_end(int64_t ts);
void stream_text(const char *text); /* for the next event */
void stream_second_text(const char *text);
void stream_stack(const uint64_t *addresses, size_t count);        /* likewise */
void stream_staged(EventType type, const void *data, size_t size); /* such as a run-time site */
void stream_message(int64_t ts, const char *text);
void stream_frame(int64_t ts);

/* Decodes what was written, and answers every query that follows. */
void stream_feed(void);
/* Sees each query first, and returns whether it has written the answer. */
typedef bool StreamAnswerer(Query query);
void stream_answer_with(StreamAnswerer *answerer);
/* An answer with machine code or source code. */
void stream_answer(EventType type, uint64_t key, const void *data, uint32_t size);
/* While set, queries wait. */
void stream_withhold_answers(bool withholds);
/* Feeds the rest, and frees the decoder. */
Trace *stream_finish(TimeRange kept);

#endif
