/* A small HTTP client for the server of a state folder. Each request has its own connection, and
 * the server takes its closing as a cancellation. A Client is read-only once found. */
#ifndef CLIENT_CLIENT_H
#define CLIENT_CLIENT_H

#include "server/http/access.h"

#include <stdio.h>

typedef struct {
    Address address;
    pid_t pid;
    Token token;
} Client;

/* The values are the exit statuses of `tracyd status`. */
typedef enum { SERVER_HEALTHY = 0, SERVER_HUNG = 1, SERVER_NOT_RUNNING = 3 } ServerState;

/* Finds the recorded server and pings it. Unless it is healthy, the error says why, with the pid.
 * The client has no token yet. */
ServerState client_probe(Client *client, const char *state_dir, Error *error);
/* Finds a healthy server, and reads the token of the settings "state-dir token-file". */
bool client_find(Client *client, const Settings *settings, Error *error);

/* Whether /healthz answers 200 within a few seconds, and with the client's pid. */
bool client_ping(const Client *client, Error *error);

/* Calls a tool with a JSON object and waits for as long as it takes. `reply` gets the body: with a
 * `status` other than 200 that is {"error": ...}. False only if there was no whole answer. */
bool client_call(const Client *client, const char *tool, const char *arguments, Buffer *reply,
                 unsigned *status, Error *error);

/* The steps of a request, for a caller that reads the body as it comes. */
typedef struct {
    const char *method, *path;
    const char *headers; /* whole lines that end in \r\n, or NULL */
    const char *body;
    size_t size;
    int timeout_s; /* for each step; 0 for none */
} ClientRequest;

typedef struct {
    unsigned status;
    int64_t length; /* -1 if the body ends with the connection */
    bool is_event_stream;
} ClientHead;

/* Returns the connection, to read from and then fclose, or NULL. */
FILE *client_send(const Client *client, const ClientRequest *request, Error *error);
bool client_read_head(FILE *connection, ClientHead *head, Error *error);
bool client_read_body(FILE *connection, const ClientHead *head, Buffer *body, Error *error);
/* Says why the connection has no more to read. Returns false. */
bool client_fail_to_read(FILE *connection, Error *error);

#endif
