/* Who may talk to the server: the checks of Host, Origin, the connection's owner and the token.
 * An Access is filled in at start-up and read-only afterwards. */
#ifndef SERVER_HTTP_ACCESS_H
#define SERVER_HTTP_ACCESS_H

#include "base/address.h"
#include "service/settings.h"

typedef struct {
    char text[256]; /* empty for none; padded with NULs */
} Token;

/* Takes it from the token file, or else from the variable. */
bool token_read(Token *token, const Settings *settings, Error *error);

typedef struct {
    Address address; /* to listen on */
    Token token;
} Access;

/* Fails if the address reaches beyond loopback and there is no token. */
bool access_init(Access *access, const Settings *settings, Error *error);

/* What a request says about itself. A header that is absent is NULL. */
typedef struct {
    const char *host, *origin, *authorization;
    bool from_owner; /* the connection belongs to our own user or to root */
} Caller;

/* A route that is `open` answers any user, though not any web page. */
bool access_check(const Access *access, const Caller *caller, bool open, Error *error);

#endif
