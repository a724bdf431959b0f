/* Turns a request's body into a JSON tree, or into an error that names what is wrong with it.
 * It refuses whatever cJSON would misread in silence. The caller deletes the tree. No locking. */
#ifndef SERVER_HTTP_BODY_H
#define SERVER_HTTP_BODY_H

#include "base/buffer.h"

#include <cJSON.h>

#define MAX_BODY_BYTES MIB

/* Exactly one JSON value in UTF-8, after an optional byte-order mark. NULL on failure. */
cJSON *body_parse_json(const Buffer *body, Error *error);

/* A tool's arguments, whatever the content type claims: JSON, form fields, or nothing at all. */
cJSON *body_parse_arguments(const Buffer *body, Error *error);

void body_refuse_size(Error *error);

/* Both accept any `object`, NULL included, and return NULL if there is no such member. */
const cJSON *body_member(const cJSON *object, const char *name);
const char *member_text(const cJSON *object, const char *name);

#endif
