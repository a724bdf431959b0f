#include "server/http/access.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static bool set_token(Token *token, const char *text, const char *source, Error *error)
{
    text += strspn(text, " \t\r\n");
    size_t size = 0;
    while (text[size] > ' ' && text[size] <= '~')
        size++;
    if (size == 0 || size >= sizeof token->text || text[size + strspn(text + size, " \t\r\n")])
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "the token in %s must be one word of 1 to %zu printable ASCII characters",
                    source, sizeof token->text - 1);
    memcpy(token->text, text, size);
    return true;
}

bool token_read(Token *token, const Settings *settings, Error *error)
{
    *token = (Token){0};
    if (!settings->token_file)
        return !settings->token || set_token(token, settings->token, "TRACYD_TOKEN", error);

    char text[2 * sizeof token->text];
    if (!read_short_file(settings->token_file, text, sizeof text))
        return fail_errno(error, errno, "cannot read the token file %s", settings->token_file);
    return set_token(token, text + utf8_mark_size(text, strlen(text)), settings->token_file, error);
}

bool access_init(Access *access, const Settings *settings, Error *error)
{
    if (!address_parse(&access->address, settings->bind, strlen(settings->bind)))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "--bind (TRACYD_BIND) must be a numeric address such as 127.0.0.1 or ::1, not "
                    "\"%.100s\"",
                    settings->bind);
    address_set_port(&access->address, (unsigned)settings->port);
    if (!token_read(&access->token, settings, error))
        return false;
    if (!address_is_loopback(&access->address) && !access->token.text[0])
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "listening on %s reaches beyond loopback, which needs a token: pass "
                    "--token-file or set TRACYD_TOKEN",
                    settings->bind);
    return true;
}

/* Takes the same time wherever the first difference is, and however long the token is. */
static bool token_matches(const Token *token, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    const char *text = authorization + strlen(scheme);
    text += strspn(text, " ");
    Token given = {0};
    memcpy(given.text, text, strnlen(text, sizeof given.text));
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < sizeof given.text; i++)
        difference |= (unsigned char)(given.text[i] ^ token->text[i]);
    return difference == 0;
}

static bool names_loopback(const char *authority, Address *address)
{
    return address_parse_with_port(address, authority) && address_is_loopback(address);
}

/* Another port of this machine is another site. Another spelling of loopback is not. */
static bool is_own_origin(const char *origin, const char *host)
{
    const char *separator = strstr(origin, "://");
    if (!host || !separator || !text_after(origin, "http"))
        return false;
    const char *authority = separator + 3;
    Address from, to;
    return strcasecmp(authority, host) == 0 ||
           (names_loopback(authority, &from) && names_loopback(host, &to) &&
            address_port(&from) == address_port(&to));
}

bool access_check(const Access *access, const Caller *caller, bool open, Error *error)
{
    bool has_token = access->token.text[0], offers_token = has_token && caller->authorization;
    Address named;
    /* A page that has pointed its own name at this machine comes from the owner's browser. So
     * under a foreign name, which only a server beyond loopback has, the token alone counts. */
    bool local_name = !caller->host || names_loopback(caller->host, &named);
    if (!local_name && address_is_loopback(&access->address))
        return fail(error, ERROR_PERMISSION_DENIED,
                    "the Host \"%.100s\" is foreign. Call this server as 127.0.0.1 or localhost",
                    caller->host);
    if (caller->origin && !is_own_origin(caller->origin, caller->host))
        return fail(error, ERROR_PERMISSION_DENIED,
                    "the Origin \"%.100s\" is foreign. Only this server's own page may call it "
                    "from a browser",
                    caller->origin);
    if (open)
        return true;
    if (offers_token)
        return token_matches(&access->token, caller->authorization) ||
               fail(error, ERROR_UNAUTHORIZED,
                    "the token is wrong. Send the server's as \"Authorization: Bearer TOKEN\"");
    if (caller->from_owner && local_name)
        return true;
    if (has_token)
        return fail(error, ERROR_UNAUTHORIZED,
                    "other users and hosts need the token. Send \"Authorization: Bearer TOKEN\"");
    return fail(error, ERROR_PERMISSION_DENIED,
                "this server belongs to another user. Start your own with `tracyd serve`, or have "
                "its owner set a token (TRACYD_TOKEN or --token-file)");
}
