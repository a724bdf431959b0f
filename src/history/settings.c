#include "history/settings.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { MOST_CREDENTIAL_BYTES = 4096 };

const char *url_path(const char *url)
{
    return strchrnul(strstr(url, "://") + 3, '/');
}

bool is_plain_name(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (!isalnum((unsigned char)text[i]) && text[i] != '_' && text[i] != '-')
            return false;
    return true;
}

static bool check_url(const char *url, const char *variable, const char *example, Error *error)
{
    if (!text_after(url, "http://") && !text_after(url, "https://"))
        return fail(error, ERROR_INVALID_ARGUMENT, "%s must be a URL such as %s", variable,
                    example);
    return !strpbrk(url, "@?# \t\r\n") ||
           fail(error, ERROR_INVALID_ARGUMENT,
                "%s must hold no user, password, query or space, as in %s. Credentials have "
                "settings of their own",
                variable, example);
}

static bool check_database(const HistorySettings *settings, Error *error)
{
    if (!check_url(settings->url, "TRACYD_HISTORY_URL", "https://host:8443/DATABASE", error))
        return false;
    const char *name = url_path(settings->url);
    name += *name == '/';
    size_t size = strlen(name) - text_ends_with(name, "/");
    if (!is_plain_name(name, size))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "the path of TRACYD_HISTORY_URL names a database: letters, digits, _ and -");
    if (settings->credentials && !strchr(settings->credentials, ':'))
        return fail(error, ERROR_INVALID_ARGUMENT, "TRACYD_HISTORY_CREDENTIALS is USER:PASSWORD");
    return !settings->cluster || is_plain_name(settings->cluster, strlen(settings->cluster)) ||
           fail(error, ERROR_INVALID_ARGUMENT,
                "TRACYD_HISTORY_CLUSTER is a name of letters, digits, _ and -");
}

static bool check_store(const HistorySettings *settings, Error *error)
{
    if (!check_url(settings->store_url, "TRACYD_STORE_URL", "https://host/BUCKET/PREFIX", error))
        return false;
    if (settings->store_token && strpbrk(settings->store_token, "\r\n"))
        return fail(error, ERROR_INVALID_ARGUMENT, "AWS_SESSION_TOKEN must be one line");
    return is_plain_name(settings->store_region, strlen(settings->store_region)) ||
           fail(error, ERROR_INVALID_ARGUMENT, "AWS_REGION is a name such as us-east-1");
}

bool history_settings_finish(HistorySettings *settings, const char *state_dir, Error *error)
{
    if ((settings->url && !check_database(settings, error)) ||
        (settings->store_url && !check_store(settings, error)))
        return false;
    const char *given = settings->dir_setting;
    char here[PATH_MAX] = "";
    if (!given)
        return path_join(settings->dir, state_dir, "history", error);
    if (given[0] != '/' && !getcwd(here, sizeof here))
        return fail_errno(error, errno, "cannot find the folder %s", given);
    return path_join(settings->dir, here, given + (given[0] == '/'), error);
}

const char *credentials_read(Budget *budget, const char *path, Error *error)
{
    char text[MOST_CREDENTIAL_BYTES];
    if (!read_short_file(path, text, sizeof text)) {
        error_set_errno(error, errno, "cannot read the credentials in %s", path);
        return NULL;
    }
    char *line = text + utf8_mark_size(text, strlen(text));
    line[strcspn(line, "\r\n")] = '\0';
    if (!strchr(line, ':')) {
        error_set(error, ERROR_INVALID_ARGUMENT, "%s must hold one line, NAME:SECRET, in UTF-8",
                  path);
        return NULL;
    }
    const char *copy = mem_string(budget, line);
    if (!copy)
        budget_explain(budget, error);
    return copy;
}
