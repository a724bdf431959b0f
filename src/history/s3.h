/* Objects under TRACYD_STORE_URL, in any store that speaks S3. Names need no escaping. A client
 * belongs to one call's thread, and its memory is left in that call's budget. */
#ifndef HISTORY_S3_H
#define HISTORY_S3_H

#include "base/http_client.h"
#include "history/settings.h"

typedef struct {
    const HistorySettings *settings;
    Budget *budget;
    HttpClient client;
} S3;

/* The object appears whole or not at all. */
bool s3_put(S3 *s3, const char *name, int fd, uint64_t size, Error *error);
/* Appends the object to the file. A missing one is `not_found`. */
bool s3_get(S3 *s3, const char *name, int fd, Error *error);
/* Succeeds for a missing object too. */
bool s3_remove(S3 *s3, const char *name, Error *error);

#endif
