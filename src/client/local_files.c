#include "client/local_files.h"

#include "base/file.h"
#include "base/text.h"
#include "group/manifest.h"
#include "import/open/formats.h"
#include "server/http/body.h"
#include "state/upload.h"
#include "tools/call.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Long enough for the server to write a large file through to its disk. */
enum { UPLOAD_PATIENCE_S = 600 };

/* A manifest only names other files, so it makes sense on the server's host alone. */
static bool find_local_file(const char *typed, char path[PATH_MAX])
{
    char absolute[PATH_MAX];
    struct stat status;
    Error unused;
    return path_make_absolute(NULL, typed, absolute, &unused) && realpath(absolute, path) &&
           stat(path, &status) == 0 && S_ISREG(status.st_mode) && !manifest_probe(path);
}

static bool take_stored_path(const Buffer *body, cJSON *value, Error *error)
{
    cJSON *reply = cJSON_Parse(buffer_text(body));
    const char *path = member_text(reply, "path");
    bool done = path ? cJSON_SetValuestring(value, path) || fail_memory(error, NULL)
                     : fail(error, ERROR_IO, "the server's answer to the upload has no path");
    cJSON_Delete(reply);
    return done;
}

static bool send_file(Uploader *uploader, int fd, uint64_t size, const char *path, cJSON *value,
                      Error *error)
{
    char name[LONGEST_UPLOAD_NAME + 1];
    text_copy(name, sizeof name, path_base_name(path));
    for (char *at = name; (at = strchr(at, '\\'));)
        *at = '_';
    Buffer route = {.budget = uploader->budget}, body = {.budget = uploader->budget};
    buffer_add_text(&route, "/captures/");
    http_add_escaped(&route, name);
    if (route.failed)
        return fail_memory(error, uploader->budget);
    HttpRequest request = {"PUT",
                           route.data,
                           .body_fd = fd,
                           .body_size = size,
                           .receive = client_keep_body,
                           .context = &body,
                           .patience_s = UPLOAD_PATIENCE_S};
    HttpResponse response;
    if (!client_send(uploader->client, request, uploader->progress, &response, error))
        return false;
    if (http_succeeded(&response))
        return take_stored_path(&body, value, error);
    Error cause;
    client_read_refusal(response.status, &body, &cause);
    return fail(error, cause.code, "cannot upload %.200s: %s", path, cause.message);
}

static bool upload_if_local(Uploader *uploader, cJSON *value, Error *error)
{
    char path[PATH_MAX];
    if (!cJSON_IsString(value) || !find_local_file(value->valuestring, path))
        return true;
    if (uploader->allowed_dirs && !path_is_in_any(path, uploader->allowed_dirs))
        return fail(error, ERROR_PERMISSION_DENIED,
                    "%.300s is outside the folders that may be uploaded (TRACYD_ALLOWED_DIRS: "
                    "%.500s)",
                    value->valuestring, uploader->allowed_dirs);
    struct stat status;
    int fd = file_open_regular(path, &status, error);
    if (fd < 0)
        return false;
    bool done = check_format(fd, path, error) &&
                send_file(uploader, fd, (uint64_t)status.st_size, path, value, error);
    close(fd);
    uploader->count += done;
    return done;
}

bool upload_local_files(Uploader *uploader, const Tool *tool, cJSON *args, Error *error)
{
    if (!(tool->flags & TOOL_OPENS_CAPTURES) || !cJSON_IsObject(args))
        return true;
    for (const Arg *arg = tool->args; arg->name; arg++) {
        cJSON *value = cJSON_GetObjectItemCaseSensitive(args, arg->name), *item;
        if (!arg->is_path || !value)
            continue;
        if (!upload_if_local(uploader, value, error))
            return false;
        cJSON_ArrayForEach (item, value)
            if (!upload_if_local(uploader, item, error))
                return false;
    }
    return true;
}
