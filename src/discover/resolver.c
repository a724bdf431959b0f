#include "discover/resolver.h"

#include "base/text.h"
#include "base/thread.h"

#include <netdb.h>
#include <stdatomic.h>
#include <stdlib.h>

struct Lookup {
    atomic_int references;
    atomic_bool done;
    char name[256], address[64];
};

void lookup_abandon(Lookup *lookup)
{
    if (lookup && atomic_fetch_sub(&lookup->references, 1) == 1)
        free(lookup);
}

static void look_up(void *context)
{
    Lookup *lookup = context;
    struct addrinfo *all = NULL;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    if (getaddrinfo(lookup->name, NULL, &hints, &all) == 0 && all) {
        const struct addrinfo *best = all;
        for (const struct addrinfo *one = all; one && best->ai_family != AF_INET;
             one = one->ai_next)
            best = one->ai_family == AF_INET ? one : best;
        getnameinfo(best->ai_addr, best->ai_addrlen, lookup->address, sizeof lookup->address, NULL,
                    0, NI_NUMERICHOST);
        freeaddrinfo(all);
    }
    lookup->done = true;
    lookup_abandon(lookup);
}

Lookup *lookup_start(const char *name)
{
    Lookup *lookup = calloc(1, sizeof *lookup);
    if (!lookup)
        return NULL;
    lookup->references = 2;
    text_copy(lookup->name, sizeof lookup->name, name);
    pthread_t thread;
    Error unused;
    if (!thread_start(&thread, "lookup", look_up, lookup, &unused)) {
        free(lookup);
        return NULL;
    }
    pthread_detach(thread);
    return lookup;
}

const char *lookup_result(Lookup *lookup)
{
    return lookup->done ? lookup->address : NULL;
}
