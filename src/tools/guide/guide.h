/* What tracyd tells an agent that has never seen it: instructions, a guide and prompts. The guide
 * is put together from the tables of tools, SQL tables and settings, so it cannot drift from them.
 * All is constant and thread-safe; callers check the `failed` flag of their buffer. */
#ifndef TOOLS_GUIDE_GUIDE_H
#define TOOLS_GUIDE_GUIDE_H

#include "service/service.h"

#include <cJSON.h>

#define GUIDE_URI "tracy://guide"

extern const char server_instructions[];

/* Appends the guide, in Markdown. */
void guide_write(const Service *service, Buffer *out);

typedef struct {
    const char *name, *description;
    bool required;
} PromptArg;

typedef struct {
    const char *name, *title, *description;
    const PromptArg *args; /* ends with one that has no name */
    const char *steps;
} Prompt;

extern const Prompt prompt_table[];
extern const size_t prompt_count;

/* NULL, with near matches in the error, if there is none. */
const Prompt *prompt_find(const char *name, Error *error);

/* Appends the prompt's one user message. `args` is an object of strings, or NULL for none. */
bool prompt_render(const Prompt *prompt, const cJSON *args, Buffer *out, Error *error);

#endif
