/* How a trace's values are written in replies. No locking. */
#ifndef TOOLS_VALUES_H
#define TOOLS_VALUES_H

#include "base/json.h"
#include "store/trace.h"

/* Writes ABSENT as null. */
void json_int_or_null(Json *json, const char *key, int64_t value);

/* An array of texts such as "load (src/assets.cpp:96)", innermost first, without the profiler's
 * frames at that end. Past `limit` frames, a last text says how many more there are. Writes null
 * for call stack 0. */
void json_callstack(Json *json, const char *key, const Trace *trace, uint32_t callstack,
                    size_t limit);
/* The same from the user's first frame on, and without the frames of libraries. */
void json_user_callstack(Json *json, const char *key, const Trace *trace, uint32_t callstack,
                         size_t limit);

/* Writes at most `limit` bytes of a text, and if there is more, says how long it is. Writes null
 * for NULL. */
void json_excerpt(Json *json, const char *key, const char *text, size_t limit);

#endif
