/* Requests to a tracyd server: the one of a state folder, or the one at a URL. Each request has its
 * own connection, and the server takes its closing as a cancellation. A Client is read-only once
 * it is set up. */
#ifndef CLIENT_CLIENT_H
#define CLIENT_CLIENT_H

#include "base/http_client.h"
#include "server/http/access.h"
#include "server/supervise/ping.h"
#include "tools/tool.h"

typedef struct {
    char url[URL_SIZE]; /* with no slash at its end */
    bool is_remote;     /* it was named by its URL, so it may not see our files */
    pid_t pid;          /* 0 if that is not known */
    Token token;
    const char *ca_file;
} Client;

/* Finds the server of the state folder and pings it. Unless it is healthy, the error says why,
 * with the pid. The client has no token yet. */
ServerState client_probe(Client *client, const char *state_dir, Error *error);
/* Checks the URL and reads the token, without contacting the server. */
bool client_at_url(Client *client, const char *url, const Settings *settings, Error *error);
/* Pings that server. */
ServerState client_probe_url(Client *client, Error *error);

enum { MOST_CLIENT_HEADERS = 8 };

/* Sends a request whose `url` is only a path. Its receiver gets the body whatever the status.
 * `progress`, which may be NULL, cancels it within a second. False if no whole answer came. */
bool client_send(const Client *client, HttpRequest request, Progress *progress,
                 HttpResponse *response, Error *error);
/* A receiver whose context is a Buffer. */
bool client_keep_body(void *buffer, const void *data, size_t size, Error *error);
/* Sets the error from a body of the form {"error": ...}, or from the status alone. */
void client_read_refusal(long status, const Buffer *body, Error *error);

/* Calls a tool with a JSON object and waits for as long as it takes. `reply` gets the body: with a
 * `status` other than 200 that is {"error": ...}. False only if there was no whole answer. */
bool client_call(const Client *client, const Tool *tool, const char *arguments, Buffer *reply,
                 long *status, Error *error);

#endif
