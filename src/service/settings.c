#include "service/settings.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define AT(field) offsetof(Settings, field)

const Setting setting_table[] = {
    {"port", "TRACY_MCP_PORT", SETTING_INTEGER, AT(port), 0, 65535, "47380",
     "Preferred port; 0 takes any free one"},
    {"bind", "TRACYD_BIND", SETTING_TEXT, AT(bind), 0, 0, "127.0.0.1",
     "Address to listen on; any but loopback needs a token"},
    {"state-dir", "TRACYD_STATE_DIR", SETTING_TEXT, AT(state_dir_setting), 0, 0, NULL,
     "Folder for logs, the catalog and recordings; by default $XDG_STATE_HOME/tracyd"},
    {"max-instances", "TRACY_MCP_MAX_INSTANCES", SETTING_INTEGER, AT(max_instances), 1, 100000,
     "16", "Most instances at once; the least recently used makes room"},
    {"disconnected-ttl-s", "TRACY_MCP_DISCONNECTED_TTL_S", SETTING_NUMBER, AT(disconnected_ttl_s),
     0, 1e9, "1800", "An ended live instance goes this long after its end or last use"},
    {"file-idle-ttl-s", "TRACY_MCP_FILE_IDLE_TTL_S", SETTING_NUMBER, AT(file_idle_ttl_s), 0, 1e9,
     "1800", "A file instance goes this long after its last use"},
    {"sweep-interval-s", "TRACY_MCP_SWEEP_INTERVAL_S", SETTING_NUMBER, AT(sweep_interval_s), 0.01,
     86400, "30", "Time between sweeps and heartbeats"},
    {"live-memory-limit-mb", "TRACY_MCP_LIVE_MEMORY_LIMIT_MB", SETTING_NUMBER,
     AT(live_memory_limit_mb), 0, 1e9, "8192",
     "Default memory limit of each live instance, in MiB; 0 for none"},
    {"memory-limit-mb", "TRACYD_MEMORY_LIMIT_MB", SETTING_NUMBER, AT(memory_limit_mb), 1, 1e9, NULL,
     "Memory for all instances and calls, in MiB; by default half of RAM or of the cgroup's limit"},
    {"disk-quota-mb", "TRACYD_DISK_QUOTA_MB", SETTING_NUMBER, AT(disk_quota_mb), 0.001, 1e9,
     "10240",
     "Disk space for recordings, uploads, cached images and the catalog, in MiB. Spill files may "
     "take twice as much again"},
    {"upload-limit-mb", "TRACYD_UPLOAD_LIMIT_MB", SETTING_NUMBER, AT(upload_limit_mb), 0, 1e9,
     "4096", "Largest capture that a caller may upload, in MiB; 0 refuses all"},
    {"delete-after-days", "TRACYD_DELETE_AFTER_DAYS", SETTING_NUMBER, AT(delete_after_days), 0,
     36500, "0", "Delete stored captures at this age, even only copies; 0 for never"},
    {"log-limit-mb", "TRACYD_LOG_LIMIT_MB", SETTING_NUMBER, AT(log_limit_mb), 0.001, 1e6, "8",
     "Size at which the log is rotated, in MiB"},
    {"captures-dir", "TRACY_CAPTURES_DIR", SETTING_TEXT, AT(captures_dir), 0, 0, NULL,
     "Where bare file names resolve, and what list_captures lists"},
    {"allowed-dirs", "TRACYD_ALLOWED_DIRS", SETTING_TEXT, AT(allowed_dirs), 0, 0, NULL,
     "Colon-separated folders to which reads and writes are confined"},
    {"token-file", "TRACYD_TOKEN_FILE", SETTING_TEXT, AT(token_file), 0, 0, NULL,
     "File with the token that admits other users and hosts"},
    {NULL, "TRACYD_TOKEN", SETTING_SECRET, AT(token), 0, 0, NULL, "The token itself"},
    {"url", "TRACYD_URL", SETTING_TEXT, AT(url), 0, 0, NULL,
     "For call, mcp and status: the server to use instead of the state folder's"},
    {"history-dir", "TRACYD_HISTORY_DIR", SETTING_TEXT, AT(history.dir_setting), 0, 0, NULL,
     "Folder for archived runs, outside the quota; by default history in the state folder"},
    {"history-url", "TRACYD_HISTORY_URL", SETTING_TEXT, AT(history.url), 0, 0, NULL,
     "ClickHouse for the summaries of runs, as https://HOST:PORT/DATABASE"},
    {"history-cluster", "TRACYD_HISTORY_CLUSTER", SETTING_TEXT, AT(history.cluster), 0, 0, NULL,
     "ClickHouse cluster on which a new history is created"},
    {"history-credentials-file", "TRACYD_HISTORY_CREDENTIALS_FILE", SETTING_TEXT,
     AT(history.credentials_file), 0, 0, NULL, "File with USER:PASSWORD for ClickHouse"},
    {NULL, "TRACYD_HISTORY_CREDENTIALS", SETTING_SECRET, AT(history.credentials), 0, 0, NULL,
     "USER:PASSWORD itself"},
    {"store-url", "TRACYD_STORE_URL", SETTING_TEXT, AT(history.store_url), 0, 0, NULL,
     "S3 for the captures of runs, as https://HOST/BUCKET/PREFIX"},
    {"store-region", "AWS_REGION", SETTING_TEXT, AT(history.store_region), 0, 0, "us-east-1",
     "Region for which requests to S3 are signed"},
    {"store-credentials-file", "TRACYD_STORE_CREDENTIALS_FILE", SETTING_TEXT,
     AT(history.store_credentials_file), 0, 0, NULL, "File with KEY_ID:SECRET for S3"},
    {NULL, "AWS_ACCESS_KEY_ID", SETTING_SECRET, AT(history.store_key_id), 0, 0, NULL,
     "Without that file, the id of the key for S3"},
    {NULL, "AWS_SECRET_ACCESS_KEY", SETTING_SECRET, AT(history.store_secret), 0, 0, NULL,
     "That key's secret"},
    {NULL, "AWS_SESSION_TOKEN", SETTING_SECRET, AT(history.store_token), 0, 0, NULL,
     "That key's token, if it is temporary"},
    {"ca-file", "TRACYD_CA_FILE", SETTING_TEXT, AT(history.ca_file), 0, 0, NULL,
     "Authorities to trust for other servers' TLS, instead of the system's"},
};

const size_t setting_count = COUNT_OF(setting_table);

bool settings_parse(Settings *settings, const Setting *setting, const char *source,
                    const char *value, Error *error)
{
    void *field = (char *)settings + setting->offset;
    if (setting->type == SETTING_TEXT || setting->type == SETTING_SECRET) {
        *(const char **)field = *value ? value : setting->fallback;
        return true;
    }
    char *end;
    double number = strtod(value, &end);
    bool whole = setting->type == SETTING_INTEGER;
    if (end == value || *end || !(number >= setting->min && number <= setting->max) ||
        (whole && number != floor(number)))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "%s must be %s from %.10g to %.10g, not \"%.100s\"", source,
                    whole ? "a whole number" : "a number", setting->min, setting->max, value);
    if (whole)
        *(int64_t *)field = (int64_t)number;
    else
        *(double *)field = number;
    return true;
}

void settings_init(Settings *settings)
{
    *settings = (Settings){0};
    Error unused;
    for (size_t i = 0; i < setting_count; i++)
        if (setting_table[i].fallback)
            settings_parse(settings, &setting_table[i], "", setting_table[i].fallback, &unused);
}

bool settings_read_environment(Settings *settings, const bool *given, Error *error)
{
    for (size_t i = 0; i < setting_count; i++) {
        const char *variable = setting_table[i].variable, *value = getenv(variable);
        if (!given[i] && value && *value &&
            !settings_parse(settings, &setting_table[i], variable, value, error))
            return false;
    }
    return true;
}

static double lower_to_limit_in(double bytes, const char *folder, const char *name)
{
    char path[PATH_MAX], text[32];
    Error unused;
    if (!path_join(path, folder, name, &unused) || !read_short_file(path, text, sizeof text))
        return bytes;
    double limit = strtod(text, NULL);
    return limit > 0 && limit < bytes ? limit : bytes;
}

/* Any ancestor of our cgroup may hold the limit, in either version of the hierarchy. */
static double available_bytes(void)
{
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    char line[1024], folder[PATH_MAX];
    while (groups && fgets(line, sizeof line, groups)) {
        line[strcspn(line, "\n")] = '\0';
        bool unified = text_after(line, "0::");
        const char *group = strchr(line, '/');
        if (!group || (!unified && !strstr(line, ":memory:")))
            continue;
        snprintf(folder, sizeof folder, "/sys/fs/cgroup%s%s/", unified ? "" : "/memory", group);
        for (char *slash; (slash = strrchr(folder, '/'));) {
            *slash = '\0';
            bytes =
                lower_to_limit_in(bytes, folder, unified ? "memory.max" : "memory.limit_in_bytes");
        }
    }
    if (groups)
        fclose(groups);
    return bytes;
}

static bool find_state_dir(Settings *settings, Error *error)
{
    const char *given = settings->state_dir_setting, *xdg = getenv("XDG_STATE_HOME");
    char here[PATH_MAX];
    if (given && given[0] != '/' && getcwd(here, sizeof here))
        return path_join(settings->state_dir, here, given, error);
    if (given)
        return text_copy(settings->state_dir, PATH_MAX, given) ||
               fail(error, ERROR_INVALID_ARGUMENT, "the state folder's path is too long");
    if (xdg && xdg[0] == '/')
        return path_join(settings->state_dir, xdg, "tracyd", error);

    const char *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(getuid());
    if (user)
        home = user->pw_dir;
    if (!home || !*home)
        return fail(error, ERROR_INVALID_ARGUMENT, "there is no home folder; pass --state-dir");
    return path_join(settings->state_dir, home, ".local/state/tracyd", error);
}

bool settings_finish(Settings *settings, Error *error)
{
    if (settings->memory_limit_mb == 0)
        settings->memory_limit_mb = floor(available_bytes() / 2 / MIB);
    return find_state_dir(settings, error) &&
           history_settings_finish(&settings->history, settings->state_dir, error);
}

void settings_format(const Settings *settings, const Setting *setting, Buffer *out)
{
    const void *field = (const char *)settings + setting->offset;
    if (setting->type == SETTING_INTEGER)
        buffer_printf(out, "%lld", (long long)*(const int64_t *)field);
    else if (setting->type == SETTING_NUMBER)
        buffer_printf(out, "%.10g", *(const double *)field);
    else if (!*(const char *const *)field)
        buffer_add_text(out, "not set");
    else
        buffer_add_text(out, setting->type == SETTING_SECRET ? "set" : *(const char *const *)field);
}
