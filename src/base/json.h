/* A JSON writer that keeps integers exact and always produces valid UTF-8. It writes straight into
 * its buffer, whose `failed` flag tells whether all went well. No locking.
 *
 * Every `key` is the member's name inside an object, and NULL inside an array or at the top. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/buffer.h"

#define EXACT_INTEGER_LIMIT 0x1p53 /* from here on a double, and so most readers, skip integers */

/* Start one as `Json json = {.out.budget = budget}`. A copy of it is a mark for json_rewind. */
typedef struct {
    Buffer out;
    bool needs_comma;
} Json;

void json_object(Json *json, const char *key);
void json_end_object(Json *json);
void json_array(Json *json, const char *key);
void json_end_array(Json *json);

void json_null(Json *json, const char *key);
void json_bool(Json *json, const char *key, bool value);
void json_int(Json *json, const char *key, int64_t value);
/* The shortest form that reads back the same; null for NaN and infinity. */
void json_number(Json *json, const char *key, double value);
void json_rounded(Json *json, const char *key, double value, int decimals);
void json_string(Json *json, const char *key, const char *text); /* null for NULL */
void json_text(Json *json, const char *key, const char *text, size_t size);
void json_printf(Json *json, const char *key, const char *format, ...) PRINTF_LIKE(3, 4);
void json_raw(Json *json, const char *key, const char *valid_json);

/* Takes back all that was written since `mark` was copied from `json`. */
void json_rewind(Json *json, const Json *mark);

#endif
