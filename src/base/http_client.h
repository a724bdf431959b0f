/* Requests to other servers over HTTP and HTTPS, by way of libcurl, which is loaded at the first
 * use. Certificates are always verified, redirects are never followed, and no error quotes a
 * header, a password or more of a URL than its host and port. A client belongs to one thread, and
 * keeps its connections open between requests. */
#ifndef BASE_HTTP_CLIENT_H
#define BASE_HTTP_CLIENT_H

#include "base/buffer.h"
#include "base/progress.h"

/* Takes the next piece of a response's body. Returning false ends the request with that error. */
typedef bool HttpReceiver(void *context, const void *data, size_t size, Error *error);

typedef struct {
    const char *method, *url;
    const char *const *headers; /* such as "Accept: text/plain"; ends with NULL, or is NULL */
    const char *credentials;    /* USER:PASSWORD, or NULL */
    const char *s3_region;      /* if set, the credentials sign the request as S3 wants it */

    /* The body is `body_size` bytes: of `body` if that is set, else from the start of `body_fd`. */
    const void *body;
    int body_fd;
    uint64_t body_size;

    HttpReceiver *receive; /* gets the body of a 2xx response; NULL drops it */
    void *context;
    int patience_s;         /* how long the server may send and take nothing; 0 for no limit */
    bool receives_refusals; /* `receive` gets the body of any other response too */
} HttpRequest;

typedef struct {
    long status;
    bool is_event_stream;
    char refusal[4096]; /* the start of the body, unless `receive` was to get that */
} HttpResponse;

/* Start one with the fields that are needed, and the rest zeroed. */
typedef struct {
    const char *ca_file; /* the authorities to trust instead of the system's, or NULL */
    Progress *progress;  /* through which a request is cancelled, or NULL */
    bool shuns_proxies;  /* whatever http_proxy and its like say */
    void *handle;
} HttpClient;

/* Returns whether a whole response came, whatever its status. */
bool http_send(HttpClient *client, const HttpRequest *request, HttpResponse *response,
               Error *error);
void http_client_close(HttpClient *client);

static inline bool http_succeeded(const HttpResponse *response)
{
    return response->status / 100 == 2;
}

/* Appends text for a URL's path segment or query value. */
void http_add_escaped(Buffer *url, const char *text);

#endif
