/* The server's settings. One table gives each its flag, variable, default and description, and
 * drives parsing, --help and the guide. Filled in at start-up and read-only afterwards. */
#ifndef SERVICE_SETTINGS_H
#define SERVICE_SETTINGS_H

#include "history/settings.h"

/* Texts are borrowed from the arguments or the environment, and NULL when not set. */
typedef struct {
    int64_t port;
    const char *bind;
    const char *state_dir_setting;
    int64_t max_instances;
    double disconnected_ttl_s, file_idle_ttl_s, sweep_interval_s;
    double live_memory_limit_mb, memory_limit_mb, disk_quota_mb, log_limit_mb;
    double delete_after_days, upload_limit_mb;
    const char *captures_dir, *allowed_dirs;
    const char *token, *token_file;
    const char *url; /* of the server that a command talks to, instead of the state folder's */
    HistorySettings history;

    char state_dir[PATH_MAX]; /* absolute */
} Settings;

typedef enum { SETTING_INTEGER, SETTING_NUMBER, SETTING_TEXT, SETTING_SECRET } SettingType;

typedef struct {
    const char *flag; /* NULL for a secret, which others could read from the process list */
    const char *variable;
    SettingType type;
    size_t offset;
    double min, max;
    const char *fallback; /* NULL for none, or for one that settings_finish works out */
    const char *help;
} Setting;

extern const Setting setting_table[];
extern const size_t setting_count;

/* The defaults alone. */
void settings_init(Settings *settings);
/* Then, in this order: flags, which mark their entries in `given`; variables; derived values. */
bool settings_parse(Settings *settings, const Setting *setting, const char *source,
                    const char *value, Error *error);
bool settings_read_environment(Settings *settings, const bool *given, Error *error);
bool settings_finish(Settings *settings, Error *error);

/* Appends the current value. A secret shows only whether it is set. */
void settings_format(const Settings *settings, const Setting *setting, Buffer *out);

#endif
