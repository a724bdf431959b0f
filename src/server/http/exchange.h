/* One HTTP request and its response, apart from any library or socket code. An Exchange lives in
 * its own budget and belongs to the thread of its connection. */
#ifndef SERVER_HTTP_EXCHANGE_H
#define SERVER_HTTP_EXCHANGE_H

#include "server/http/access.h"
#include "server/supervise/health.h"
#include "tools/tool.h"

enum { MAX_RUNNING_CALLS = 128, MAX_RESPONSE_HEADERS = 4 };

/* What all requests share. */
typedef struct {
    Service *service;
    Access access;
    Health health;
    atomic_uint running_calls, connections;
} Server;

#define REQUEST_HEADERS(X) \
    X(HEADER_HOST, "Host") \
    X(HEADER_ORIGIN, "Origin") \
    X(HEADER_AUTHORIZATION, "Authorization") \
    X(HEADER_ACCEPT, "Accept") \
    X(HEADER_CONTENT_LENGTH, "Content-Length") \
    X(HEADER_CONTENT_TYPE, "Content-Type") \
    X(HEADER_FORWARDED_PROTO, "X-Forwarded-Proto") \
    X(HEADER_WATCH, "X-Tracyd-Watch") \
    X(HEADER_DIRECTORY, "X-Tracyd-Directory") \
    X(HEADER_MCP_VERSION, "MCP-Protocol-Version") \
    X(HEADER_MCP_SESSION, "Mcp-Session-Id") \
    X(HEADER_MCP_METHOD, "Mcp-Method") \
    X(HEADER_MCP_NAME, "Mcp-Name")

#define X(constant, name) constant,
typedef enum { REQUEST_HEADERS(X) HEADER_COUNT } Header;
#undef X

extern const char *const header_names[HEADER_COUNT];

/* Takes a body that is too large for memory, as it comes. */
typedef struct Sink {
    bool (*add)(struct Sink *sink, const void *data, size_t size); /* false once it has failed */
    void (*close)(struct Sink *sink);
} Sink;

/* The texts are borrowed, and last as long as the exchange. */
typedef struct {
    const char *method, *path;
    const char *headers[HEADER_COUNT]; /* NULL when absent */
    bool has_query, from_owner;
    int socket; /* watched for a caller that hangs up; -1 for none */
    Sink *sink; /* if set, it gets the body */
    Buffer body;
    bool too_large;
} Request;

/* A body that is made while it is sent. */
typedef struct Stream {
    /* Waits for more and appends it, perhaps nothing. Returns false with the last piece. */
    bool (*next)(struct Stream *stream, Buffer *out);
    void (*close)(struct Stream *stream);
} Stream;

typedef struct {
    unsigned status;
    const char *content_type;
    struct {
        const char *name, *value;
    } headers[MAX_RESPONSE_HEADERS];
    size_t header_count;
    /* The body is the first of these that is set. Any other text goes into json.out. */
    int file; /* the exchange closes it; -1 for none */
    Stream *stream;
    Reply reply;
    Json json;
} Response;

typedef struct {
    Server *server;
    Budget *budget;
    Request request;
    Response response; /* starts as an empty 200 in JSON */
} Exchange;

Exchange *exchange_new(Server *server); /* NULL when out of memory */
void exchange_free(Exchange *exchange);

/* `value` may be NULL. */
void exchange_set_header(Exchange *exchange, Header header, const char *value);
/* Returns whether a sink took the piece, which earns the client more time for the next. */
bool exchange_add_body(Exchange *exchange, const void *data, size_t size);

/* Adds to the response. Both texts must last as long as the exchange. */
void exchange_add_header(Exchange *exchange, const char *name, const char *value);
/* Replaces the response with {"error": ...} and its status. */
void exchange_fail(Exchange *exchange, const Error *error);
/* The body of a response that is no file or stream. */
const char *exchange_body(const Exchange *exchange, size_t *size);

/* A Progress that cancels its work when the server stops or, if asked, the caller hangs up. */
void exchange_watch(Exchange *exchange, Progress *progress, bool stop_on_hang_up);
/* Runs a tool, unless too many are running already. Any thread may call it. */
bool exchange_invoke(Exchange *exchange, Invocation invocation, Reply *reply, Error *error);

#endif
