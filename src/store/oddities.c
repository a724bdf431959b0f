#include "store/oddities.h"

#define X(constant, name, meaning) {name, meaning},
static const struct {
    const char *name, *meaning;
} oddities[] = {ODDITIES(X)};
#undef X

const char *oddity_name(Oddity oddity)
{
    return oddities[oddity].name;
}

const char *oddity_meaning(Oddity oddity)
{
    return oddities[oddity].meaning;
}
