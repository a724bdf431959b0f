#include "client/client.h"

#include "server/http/body.h"
#include "server/supervise/pidfile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { PING_TIMEOUT_S = 3 };

static bool send_all(int fd, const char *data, size_t size)
{
    while (size > 0) {
        ssize_t sent = send(fd, data, size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        if (sent > 0) {
            data += sent;
            size -= (size_t)sent;
        }
    }
    return true;
}

/* HTTP/1.0, so that the answer is never in chunks. */
static bool send_request(int fd, const Client *client, const ClientRequest *request)
{
    const char *token = client->token.text;
    char head[4096];
    int size = snprintf(head, sizeof head,
                        "%s %s HTTP/1.0\r\nHost: %s\r\nContent-Type: application/json\r\n"
                        "Content-Length: %zu\r\n%s%s%s%s\r\n",
                        request->method, request->path, address_format(&client->address).text,
                        request->size, *token ? "Authorization: Bearer " : "", token,
                        *token ? "\r\n" : "", request->headers ? request->headers : "");
    errno = EMSGSIZE;
    return (size_t)size < sizeof head && send_all(fd, head, (size_t)size) &&
           send_all(fd, request->body, request->size);
}

FILE *client_send(const Client *client, const ClientRequest *request, Error *error)
{
    const Address *address = &client->address;
    struct timeval timeout = {.tv_sec = request->timeout_s};
    FILE *connection = NULL;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
        connect(fd, &address->any, address_size(address)) == 0 && send_request(fd, client, request))
        connection = fdopen(fd, "r");
    if (connection)
        return connection;
    error_set_errno(error, errno == EINPROGRESS ? ETIMEDOUT : errno, "cannot reach %s",
                    address_format(address).text);
    if (fd >= 0)
        close(fd);
    return NULL;
}

bool client_fail_to_read(FILE *connection, Error *error)
{
    if (ferror(connection) && errno == EAGAIN)
        return fail(error, ERROR_TIMEOUT, "no answer in time");
    return fail(error, ERROR_IO,
                "the server closed the connection before it had answered. See `tracyd status`, and "
                "tracyd.log and crash.log in the state folder");
}

static const char *after(const char *line, const char *prefix)
{
    return strncasecmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

bool client_read_head(FILE *connection, ClientHead *head, Error *error)
{
    *head = (ClientHead){.length = -1};
    char line[1024];
    while (fgets(line, sizeof line, connection)) {
        const char *length = after(line, "Content-Length:");
        if (!head->status) {
            const char *space = after(line, "HTTP/") ? strchr(line, ' ') : NULL;
            head->status = space ? (unsigned)strtoul(space, NULL, 10) : 0;
            if (!head->status)
                return fail(error, ERROR_IO, "the answer is not HTTP");
        } else if (length) {
            head->length = strtoll(length, NULL, 10);
        } else if (after(line, "Content-Type: text/event-stream")) {
            head->is_event_stream = true;
        } else if (strcmp(line, "\r\n") == 0) {
            return true;
        }
    }
    return client_fail_to_read(connection, error);
}

bool client_read_body(FILE *connection, const ClientHead *head, Buffer *body, Error *error)
{
    char block[16384];
    int64_t total = 0;
    while (!feof(connection) && !ferror(connection) && !body->failed) {
        size_t size = fread(block, 1, sizeof block, connection);
        buffer_add(body, block, size);
        total += (int64_t)size;
    }
    if (body->failed)
        return fail_memory(error, body->budget);
    return total == head->length || (head->length < 0 && !ferror(connection)) ||
           client_fail_to_read(connection, error);
}

static bool fetch(const Client *client, const ClientRequest *request, Buffer *body,
                  unsigned *status, Error *error)
{
    FILE *connection = client_send(client, request, error);
    if (!connection)
        return false;
    ClientHead head;
    bool ok = client_read_head(connection, &head, error) &&
              client_read_body(connection, &head, body, error);
    fclose(connection);
    *status = head.status;
    return ok;
}

bool client_call(const Client *client, const char *tool, const char *arguments, Buffer *reply,
                 unsigned *status, Error *error)
{
    char path[128];
    if (tool[strspn(tool, "abcdefghijklmnopqrstuvwxyz0123456789_")] ||
        (size_t)snprintf(path, sizeof path, "/tools/%s", tool) >= sizeof path)
        return fail(error, ERROR_NOT_FOUND, "\"%.100s\" is not the name of a tool", tool);
    ClientRequest request = {"POST", path, .body = arguments, .size = strlen(arguments)};
    return fetch(client, &request, reply, status, error);
}

static bool check_health(const Client *client, unsigned status, const Buffer *body, Error *error)
{
    cJSON *health = body_parse_json(body, error);
    const cJSON *pid = body_member(health, "pid");
    const char *cause = member_text(body_member(health, "error"), "message");
    bool healthy = true;
    if (!cJSON_IsNumber(pid) || pid->valueint != client->pid)
        healthy = fail(error, ERROR_NOT_READY, "another program answers on its port");
    else if (status != 200)
        healthy = fail(error, ERROR_NOT_READY, "%s", cause ? cause : "it says it is unhealthy");
    cJSON_Delete(health);
    return healthy;
}

bool client_ping(const Client *client, Error *error)
{
    Buffer body = {.budget = budget_new(NULL, MIB)};
    if (!body.budget)
        return fail_memory(error, NULL);
    ClientRequest request = {"GET", "/healthz", .timeout_s = PING_TIMEOUT_S};
    unsigned status;
    bool healthy = fetch(client, &request, &body, &status, error) &&
                   check_health(client, status, &body, error);
    budget_release(body.budget);
    return healthy;
}

ServerState client_probe(Client *client, const char *state_dir, Error *error)
{
    *client = (Client){0};
    Error cause;
    while (pidfile_read(state_dir, &client->pid, &client->address)) {
        if (client_ping(client, &cause))
            return SERVER_HEALTHY;
        /* It may have stopped, or been replaced, while we waited. */
        Client now = {0};
        if (pidfile_read(state_dir, &now.pid, &now.address) && now.pid == client->pid) {
            error_set(error, ERROR_NOT_READY,
                      "the server with pid %d at http://%s is alive but not answering (%s)",
                      client->pid, address_format(&client->address).text, cause.message);
            return SERVER_HUNG;
        }
    }
    error_set(error, ERROR_NOTHING_LISTENING, "no server is running on the state folder %s",
              state_dir);
    return SERVER_NOT_RUNNING;
}

bool client_find(Client *client, const Settings *settings, Error *error)
{
    if (client_probe(client, settings->state_dir, error) == SERVER_HEALTHY)
        return token_read(&client->token, settings, error);
    error_append(error, ". Start one with `tracyd serve`");
    return false;
}
