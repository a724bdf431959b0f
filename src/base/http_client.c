#include "base/http_client.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/library.h"
#include "base/text.h"

#include <ctype.h>
#include <curl/curl.h>
#include <errno.h>
#include <string.h>

enum { CONNECT_TIMEOUT_S = 10 };

/* clang-format off */
#define FUNCTIONS(X) \
    X(curl_global_init) X(curl_easy_init) X(curl_easy_reset) X(curl_easy_setopt) \
    X(curl_easy_perform) X(curl_easy_getinfo) X(curl_easy_strerror) X(curl_easy_cleanup) \
    X(curl_slist_append) X(curl_slist_free_all)
/* clang-format on */
DEFINE_LIBRARY(curl, "libcurl.so.4", "reaching another server needs libcurl", FUNCTIONS);

/* The parentheses keep out the macro that curl.h defines under the same name. */
#define SET(option, value) ((curl.curl_easy_setopt)(handle, CURLOPT_##option, value) == CURLE_OK)

typedef struct {
    HttpClient *client;
    const HttpRequest *request;
    HttpResponse *response;
    Error *error;
    bool failed; /* one of our callbacks has set the error */
    uint64_t sent;
    size_t refusal_size;
    curl_off_t moved;
    int64_t moved_at;
    char cause[CURL_ERROR_SIZE];
} Transfer;

static void start_curl(void)
{
    curl.curl_global_init(CURL_GLOBAL_DEFAULT);
}

static bool open_handle(HttpClient *client, Error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!library_load(&curl_library, error))
        return false;
    pthread_once(&once, start_curl);
    client->handle = curl.curl_easy_init();
    return client->handle || fail(error, ERROR_OUT_OF_MEMORY, "libcurl did not start");
}

void http_client_close(HttpClient *client)
{
    if (client->handle)
        curl.curl_easy_cleanup(client->handle);
    client->handle = NULL;
}

static void read_status(const Transfer *transfer)
{
    (curl.curl_easy_getinfo)(transfer->client->handle, CURLINFO_RESPONSE_CODE,
                             &transfer->response->status);
    const char *type = NULL;
    (curl.curl_easy_getinfo)(transfer->client->handle, CURLINFO_CONTENT_TYPE, &type);
    transfer->response->is_event_stream = text_after(type, "text/event-stream") != NULL;
}

static size_t on_receive(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    Transfer *transfer = context;
    const HttpRequest *request = transfer->request;
    HttpResponse *response = transfer->response;
    read_status(transfer);
    if (!http_succeeded(response) && !request->receives_refusals) {
        size_t room = sizeof response->refusal - 1 - transfer->refusal_size;
        size_t kept = size < room ? size : room;
        memcpy(response->refusal + transfer->refusal_size, data, kept);
        transfer->refusal_size += kept;
    } else if (request->receive) {
        transfer->failed = !request->receive(request->context, data, size, transfer->error);
    }
    return transfer->failed ? 0 : size;
}

static size_t on_send(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    Transfer *transfer = context;
    const HttpRequest *request = transfer->request;
    if (size > request->body_size - transfer->sent)
        size = request->body_size - transfer->sent;
    ssize_t got = (ssize_t)size;
    if (request->body)
        memcpy(data, (const char *)request->body + transfer->sent, size);
    else
        got = read_at(request->body_fd, data, size, transfer->sent);
    if (got != (ssize_t)size) {
        error_set_errno(transfer->error, got < 0 ? errno : ENODATA, "cannot read the file to send");
        transfer->failed = true;
        return CURL_READFUNC_ABORT;
    }
    transfer->sent += size;
    return size;
}

/* libcurl sends the body again if a connection that it had kept open turns out to be closed. */
static int on_seek(void *context, curl_off_t offset, int origin)
{
    ((Transfer *)context)->sent = (uint64_t)offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

/* The URL's host and port. */
static const char *authority_of(const char *url, int *size)
{
    const char *scheme_end = strstr(url, "://"), *start = scheme_end ? scheme_end + 3 : url;
    const char *end = start + strcspn(start, "/?#");
    const char *user_end = memrchr(start, '@', (size_t)(end - start));
    if (user_end)
        start = user_end + 1;
    *size = (int)(end - start);
    return start;
}

static int on_progress(void *context, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)to_send;
    Transfer *transfer = context;
    int patience_s = transfer->request->patience_s, size;
    if (received + sent != transfer->moved) {
        transfer->moved = received + sent;
        transfer->moved_at = clock_now();
    } else if (patience_s && clock_now() - transfer->moved_at > patience_s * NS_PER_S) {
        const char *host = authority_of(transfer->request->url, &size);
        error_set(transfer->error, ERROR_TIMEOUT, "%.*s was silent for %d s", size, host,
                  patience_s);
        transfer->failed = true;
    }
    if (!transfer->failed)
        transfer->failed = !progress_check(transfer->client->progress, transfer->error);
    return transfer->failed;
}

static bool set_access(CURL *handle, const HttpClient *client, const HttpRequest *request)
{
    char signing[128];
    snprintf(signing, sizeof signing, "aws:amz:%s:s3",
             request->s3_region ? request->s3_region : "");
    return SET(PROTOCOLS_STR, "http,https") && SET(SSL_VERIFYPEER, 1L) && SET(SSL_VERIFYHOST, 2L) &&
           (!client->shuns_proxies || SET(PROXY, "")) &&
           (!client->ca_file || (SET(CAINFO, client->ca_file) && SET(CAPATH, NULL))) &&
           (!request->credentials || (SET(USERPWD, request->credentials) &&
                                      (!request->s3_region || SET(AWS_SIGV4, signing))));
}

static bool set_options(Transfer *transfer, struct curl_slist *headers)
{
    CURL *handle = transfer->client->handle;
    const HttpRequest *request = transfer->request;
    bool has_body = strcmp(request->method, "POST") == 0 || strcmp(request->method, "PUT") == 0;
    return SET(URL, request->url) && SET(CUSTOMREQUEST, request->method) &&
           SET(HTTPHEADER, headers) && SET(USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION) &&
           SET(NOSIGNAL, 1L) && SET(CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S) &&
           SET(TCP_KEEPALIVE, 1L) && SET(ERRORBUFFER, transfer->cause) &&
           SET(WRITEFUNCTION, on_receive) && SET(WRITEDATA, transfer) &&
           SET(XFERINFOFUNCTION, on_progress) && SET(XFERINFODATA, transfer) &&
           SET(NOPROGRESS, 0L) && set_access(handle, transfer->client, request) &&
           (!has_body ||
            (SET(UPLOAD, 1L) && SET(INFILESIZE_LARGE, (curl_off_t)request->body_size) &&
             SET(READFUNCTION, on_send) && SET(READDATA, transfer) && SET(SEEKFUNCTION, on_seek) &&
             SET(SEEKDATA, transfer)));
}

static bool add_header(struct curl_slist **list, const char *header)
{
    struct curl_slist *longer = curl.curl_slist_append(*list, header);
    if (longer)
        *list = longer;
    return longer != NULL;
}

static bool list_headers(const HttpRequest *request, struct curl_slist **list)
{
    *list = NULL;
    for (size_t i = 0; request->headers && request->headers[i]; i++)
        if (!add_header(list, request->headers[i]))
            return false;
    /* Else libcurl waits up to a second for a go-ahead that not every server sends. S3 does send
     * it, and libcurl 7.88 would sign this header although it leaves it out. */
    return request->s3_region || add_header(list, "Expect:");
}

static bool explain(const Transfer *transfer, CURLcode code)
{
    int size;
    const char *host = authority_of(transfer->request->url, &size);
    ErrorCode kind = code == CURLE_OPERATION_TIMEDOUT ? ERROR_TIMEOUT
                     : code == CURLE_COULDNT_CONNECT  ? ERROR_NOTHING_LISTENING
                                                      : ERROR_IO;
    return fail(transfer->error, kind, "the request to %.*s failed: %s", size, host,
                transfer->cause[0] ? transfer->cause : curl.curl_easy_strerror(code));
}

bool http_send(HttpClient *client, const HttpRequest *request, HttpResponse *response, Error *error)
{
    *response = (HttpResponse){0};
    if (!client->handle && !open_handle(client, error))
        return false;
    Transfer transfer = {client, request, response, error, .moved_at = clock_now()};
    struct curl_slist *headers;
    CURLcode code = list_headers(request, &headers) && set_options(&transfer, headers)
                        ? curl.curl_easy_perform(client->handle)
                        : CURLE_FAILED_INIT;
    read_status(&transfer);
    curl.curl_easy_reset(client->handle);
    curl.curl_slist_free_all(headers);
    return !transfer.failed && (code == CURLE_OK || explain(&transfer, code));
}

void http_add_escaped(Buffer *url, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_printf(url, isalnum(*at) || strchr("-._~", *at) ? "%c" : "%%%02X", *at);
}
