#include "analysis/name_match.h"

#include <ctype.h>

/* Edit distances are slow, and there may be millions of run-time names. */
enum { MOST_NEAR_CANDIDATES = 100000 };

MatchKind name_compare(const char *typed, const char *name)
{
    if (!name)
        return MATCH_NONE;
    if (strcmp(name, typed) == 0)
        return MATCH_EXACT;
    return strcasestr(name, typed) ? MATCH_PART : MATCH_NONE;
}

MatchKind name_offer(NameMatch *match, const char *name)
{
    MatchKind kind = name_compare(match->near.wanted, name);
    if (kind > match->best)
        match->best = kind;
    if (match->best == MATCH_NONE && match->offered++ < MOST_NEAR_CANDIDATES)
        near_consider(&match->near, name);
    return kind;
}

bool name_was_found(const NameMatch *match, const char *what, Error *error)
{
    if (match->best != MATCH_NONE)
        return true;
    const char *typed = match->near.wanted;
    error_set(error, ERROR_NOT_FOUND, "no %s has a name that is or contains \"%.*s\".", what,
              (int)utf8_prefix(typed, strlen(typed), 200), typed);
    if (match->near.count == 0)
        error_append(error, " This capture has none at all; overview tells what it holds.");
    near_suggest(&match->near, error);
    return false;
}

static bool name_has_word(const char *name, const char *const *beginnings)
{
    for (const char *at = name; *at; at++) {
        if (at > name && isalpha((unsigned char)at[-1]) && !isupper((unsigned char)*at))
            continue;
        for (const char *const *word = beginnings; *word; word++)
            if (strncasecmp(at, *word, strlen(*word)) == 0)
                return true;
    }
    return false;
}

bool name_suggests_wait(const char *name)
{
    static const char *const words[] = {
        "wait",  "await",   "barrier",     "sync", "vsync",     "fence",      "idle",
        "sleep", "present", "swapbuffers", "recv", "allreduce", "all_reduce", NULL};
    return name_has_word(name, words);
}

bool name_suggests_rest(const char *name)
{
    static const char *const words[] = {"idle",     "sleep", "pace",  "pacing", "pause",
                                        "throttle", "think", "limit", NULL};
    return name_has_word(name, words);
}
