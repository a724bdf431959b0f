#include "history/s3.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { PATIENCE_S = 120 };

/* S3's answer may quote the key and the signature, so only its code is passed on. */
static bool explain(const HttpResponse *response, const char *name, Error *error)
{
    char code[64] = "no S3 error code";
    const char *element = strstr(response->refusal, "<Code>");
    if (element)
        sscanf(element, "<Code>%63[A-Za-z]", code);
    if (strcmp(code, "NoSuchKey") == 0)
        return fail(error, ERROR_NOT_FOUND, "the store at TRACYD_STORE_URL has no %s", name);
    bool refused = response->status == 401 || response->status == 403;
    return fail(error, refused ? ERROR_PERMISSION_DENIED : ERROR_IO,
                "the store answered HTTP %ld (%s) for %s: check %s", response->status, code, name,
                refused ? "its credentials and AWS_REGION" : "it, and TRACYD_STORE_URL");
}

static bool find_credentials(S3 *s3, HttpRequest *request, Buffer *joined, Error *error)
{
    const HistorySettings *settings = s3->settings;
    if (settings->store_credentials_file)
        return (request->credentials =
                    credentials_read(s3->budget, settings->store_credentials_file, error));
    if (!settings->store_key_id != !settings->store_secret)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither");
    if (settings->store_key_id)
        buffer_printf(joined, "%s:%s", settings->store_key_id, settings->store_secret);
    request->credentials = joined->data;
    return true;
}

static bool send_request(S3 *s3, const char *name, HttpRequest request, Error *error)
{
    const HistorySettings *settings = s3->settings;
    Buffer url = {.budget = s3->budget}, credentials = url, token = url;
    buffer_printf(&url, "%s%s%s", settings->store_url,
                  text_ends_with(settings->store_url, "/") ? "" : "/", name);
    if (settings->store_token && !settings->store_credentials_file)
        buffer_printf(&token, "x-amz-security-token: %s", settings->store_token);
    if (!find_credentials(s3, &request, &credentials, error))
        return false;
    if (url.failed || credentials.failed || token.failed)
        return fail_memory(error, s3->budget);

    /* The body streams, so it is not signed. Whoever fetches it checks the run's own checksum. */
    const char *headers[] = {"x-amz-content-sha256: UNSIGNED-PAYLOAD", token.data, NULL};
    request.url = url.data;
    request.headers = headers;
    request.s3_region = settings->store_region;
    request.patience_s = PATIENCE_S;
    HttpResponse response;
    return http_send(&s3->client, &request, &response, error) &&
           (http_succeeded(&response) || explain(&response, name, error));
}

bool s3_put(S3 *s3, const char *name, int fd, uint64_t size, Error *error)
{
    return send_request(s3, name, (HttpRequest){"PUT", .body_fd = fd, .body_size = size}, error);
}

static bool write_piece(void *context, const void *data, size_t size, Error *error)
{
    return write_all(*(const int *)context, data, size) ||
           fail_errno(error, errno, "cannot keep the capture that was fetched");
}

bool s3_get(S3 *s3, const char *name, int fd, Error *error)
{
    return send_request(s3, name, (HttpRequest){"GET", .receive = write_piece, .context = &fd},
                        error);
}

bool s3_remove(S3 *s3, const char *name, Error *error)
{
    return send_request(s3, name, (HttpRequest){"DELETE"}, error) || error->code == ERROR_NOT_FOUND;
}
