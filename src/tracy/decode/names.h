/* Texts and sites, which a client first names by their address and sends only when it is asked.
 * The rules of core.h apply. */
#ifndef TRACY_DECODE_NAMES_H
#define TRACY_DECODE_NAMES_H

#include "tracy/decode/queries.h"

/* Where a text goes once the program has sent it. */
typedef enum {
    FOR_SITE_NAME,
    FOR_SITE_FUNCTION,
    FOR_SITE_FILE,
    FOR_MESSAGE,
    FOR_POOL,
    FOR_PLOT,
    FOR_CRASH
} Purpose;

typedef struct {
    Purpose purpose;
    uint64_t index; /* of the site, row, pool or plot */
    size_t next;    /* 1 + the next that waits for the same text */
} Waiter;

typedef struct {
    Core *core;
    Queries *queries;
    Map texts, waiting; /* by address: a StringId; a Waiter */
    VEC(Waiter) waiters;
    Map static_sites, dynamic_sites;
    uint64_t staged_site; /* 1 + its index */
} Names;

/* Fills the text in now, or when it comes. An address of 0 is none. */
void want_text(Names *names, uint64_t address, Purpose purpose, uint64_t index);
/* Adds the site and asks for it, if it is new. */
uint32_t static_site(Names *names, uint64_t address);
/* The site that was staged for this event. */
uint32_t take_dynamic_site(Names *names);

void on_string(Names *names, const Event *event);
void on_site(Names *names, const Event *event);
void on_staged_site(Names *names, const Event *event);

#endif
