/* Where a history is kept, and the credentials for that. Texts are borrowed, and NULL when not set.
 * Read-only after start-up. */
#ifndef HISTORY_SETTINGS_H
#define HISTORY_SETTINGS_H

#include "base/buffer.h"

typedef struct {
    const char *dir_setting;
    const char *url, *cluster, *credentials, *credentials_file;
    const char *store_url, *store_credentials_file;
    const char *store_key_id, *store_secret, *store_token, *store_region;
    const char *ca_file;

    char dir[PATH_MAX]; /* absolute */
} HistorySettings;

/* Works out `dir`, and refuses values that cannot be right, without quoting any URL. */
bool history_settings_finish(HistorySettings *settings, const char *state_dir, Error *error);

/* Where the path of a checked URL begins: at a slash, or at the URL's end. */
const char *url_path(const char *url);

/* Whether ClickHouse can take it between backquotes as the name of a database or cluster. */
bool is_plain_name(const char *text, size_t size);

/* Reads NAME:SECRET from a file, as an editor or `echo` leaves it. It is read for each call, so a
 * secret can be replaced while a server runs. NULL on failure. */
const char *credentials_read(Budget *budget, const char *path, Error *error);

#endif
