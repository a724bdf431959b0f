#include "base/text.h"
#include "tools/tool.h"

#include <string.h>

const Tool *const tool_table[] = {
#define TOOL(name) &name##_tool,
#include "tools/list.h"
#undef TOOL
};

const size_t tool_count = COUNT_OF(tool_table);

const Tool *tool_find(const char *name, Error *error)
{
    for (size_t i = 0; i < tool_count; i++)
        if (strcmp(tool_table[i]->name, name) == 0)
            return tool_table[i];

    error_set(error, ERROR_NOT_FOUND, "there is no tool \"%.100s\".", name);
    if (strcmp(name, "eval") == 0) {
        error_append(error, " tracyd runs no Python: use overview, the other analyses, or query.");
        return NULL;
    }
    NearMatches near = {.wanted = name};
    for (size_t i = 0; i < tool_count; i++)
        near_consider(&near, tool_table[i]->name);
    near_suggest(&near, error);
    return NULL;
}
