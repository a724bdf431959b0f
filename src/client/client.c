#include "client/client.h"

#include "base/text.h"
#include "server/http/body.h"

#include <string.h>

static const char *authority_of(const char *url)
{
    const char *secure = text_after(url, "https://");
    return secure ? secure : text_after(url, "http://");
}

/* A proxy could not reach our loopback, and has no business with a local server's token. */
static bool is_on_this_host(const Client *client)
{
    char authority[URL_SIZE];
    text_copy(authority, sizeof authority, authority_of(client->url));
    authority[strcspn(authority, "/")] = '\0';
    Address address;
    return !client->is_remote ||
           (address_parse_with_port(&address, authority) && address_is_loopback(&address));
}

bool client_send(const Client *client, HttpRequest request, Progress *progress,
                 HttpResponse *response, Error *error)
{
    char url[URL_SIZE + PATH_MAX], authorization[sizeof client->token + 32];
    snprintf(url, sizeof url, "%s%s", client->url, request.url);
    snprintf(authorization, sizeof authorization, "Authorization: Bearer %s", client->token.text);
    const char *headers[MOST_CLIENT_HEADERS + 2] = {0};
    size_t count = 0;
    for (; request.headers && request.headers[count] && count < MOST_CLIENT_HEADERS; count++)
        headers[count] = request.headers[count];
    if (client->token.text[0])
        headers[count] = authorization;
    request.url = url;
    request.headers = headers;
    request.receives_refusals = true;

    HttpClient http = {client->ca_file, progress, .shuns_proxies = is_on_this_host(client)};
    bool answered = http_send(&http, &request, response, error);
    http_client_close(&http);
    if (!answered && error->code == ERROR_IO && !client->is_remote)
        error_append(error,
                     ". See `tracyd status`, and tracyd.log and crash.log in the state folder");
    return answered;
}

bool client_keep_body(void *buffer, const void *data, size_t size, Error *error)
{
    Buffer *body = buffer;
    buffer_add(body, data, size);
    return !body->failed || fail_memory(error, body->budget);
}

void client_read_refusal(long status, const Buffer *body, Error *error)
{
    cJSON *reply = cJSON_Parse(buffer_text(body));
    const cJSON *refusal = body_member(reply, "error");
    const char *code = member_text(refusal, "code"), *message = member_text(refusal, "message");
    if (!message)
        error_set(error, ERROR_IO, "the server answered with HTTP status %ld", status);
    else
        error_set(error, ERROR_IO, "%s", message);
#define X(constant, name, http_status) \
    if (code && strcmp(code, name) == 0) \
        error->code = constant;
    ERROR_CODES(X)
#undef X
    cJSON_Delete(reply);
}

bool client_call(const Client *client, const Tool *tool, const char *arguments, Buffer *reply,
                 long *status, Error *error)
{
    char path[128];
    snprintf(path, sizeof path, "/tools/%s", tool->name);
    HttpRequest request = {"POST",
                           path,
                           (const char *const[]){"Content-Type: application/json", NULL},
                           .body = arguments,
                           .body_size = strlen(arguments),
                           .receive = client_keep_body,
                           .context = reply};
    HttpResponse response;
    bool answered = client_send(client, request, NULL, &response, error);
    *status = response.status;
    return answered;
}

/* Learns the server's pid, unless the client expects a certain one. */
static bool check_health(Client *client, long status, const Buffer *body, Error *error)
{
    cJSON *health = cJSON_Parse(buffer_text(body));
    const cJSON *pid = body_member(health, "pid");
    bool is_ours = cJSON_IsNumber(pid) && (!client->pid || pid->valueint == client->pid);
    if (is_ours)
        client->pid = pid->valueint;
    if (status != 200)
        client_read_refusal(status, body, error);
    else if (!is_ours)
        error_set(error, ERROR_NOT_READY, "another program answers on its port");
    cJSON_Delete(health);
    return is_ours && status == 200;
}

static bool ping(Client *client, Error *error)
{
    Buffer body = {.budget = budget_new(NULL, MIB)};
    if (!body.budget)
        return fail_memory(error, NULL);
    HttpRequest request = {"GET", "/healthz", .receive = client_keep_body, .context = &body,
                           .patience_s = client->is_remote ? 3 * PING_TIMEOUT_S : PING_TIMEOUT_S};
    HttpResponse response;
    bool healthy = client_send(client, request, NULL, &response, error) &&
                   check_health(client, response.status, &body, error);
    budget_release(body.budget);
    return healthy;
}

static Client local_client(const LocalServer *server)
{
    Client client = {.pid = server->pid};
    snprintf(client.url, sizeof client.url, "http://%s", address_format(&server->address).text);
    return client;
}

static bool ping_local(const LocalServer *server, Error *error)
{
    Client client = local_client(server);
    return ping(&client, error);
}

ServerState client_probe(Client *client, const char *state_dir, Error *error)
{
    LocalServer server;
    ServerState state = ping_recorded_server(state_dir, ping_local, &server, error);
    *client = state == SERVER_NOT_RUNNING ? (Client){0} : local_client(&server);
    return state;
}

bool client_at_url(Client *client, const char *url, const Settings *settings, Error *error)
{
    *client = (Client){.is_remote = true, .ca_file = settings->history.ca_file};
    const char *authority = authority_of(url);
    /* The URL is not quoted, as it may hold a password. */
    if (!authority || !*authority || *authority == '/' || strpbrk(url, "@?# \t\r\n") ||
        !text_copy(client->url, sizeof client->url, url))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "--url (TRACYD_URL) must be like http://HOST:47380, with no user, ? or #. Give "
                    "the token with --token-file or TRACYD_TOKEN");
    size_t size = strlen(client->url);
    while (client->url[size - 1] == '/')
        client->url[--size] = '\0';
    /* People copy the address that they gave to an MCP host. */
    if (text_ends_with(authority_of(client->url), "/mcp"))
        client->url[size - strlen("/mcp")] = '\0';
    return token_read(&client->token, settings, error);
}

ServerState client_probe_url(Client *client, Error *error)
{
    Error cause;
    if (ping(client, &cause))
        return SERVER_HEALTHY;
    error_set(error, cause.code, "no healthy tracyd answers at %s (%s)", client->url,
              cause.message);
    return client->pid || cause.code == ERROR_TIMEOUT ? SERVER_HUNG : SERVER_NOT_RUNNING;
}
