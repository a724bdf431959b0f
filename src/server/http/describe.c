#include "server/http/describe.h"

bool tool_only_reads(const Tool *tool)
{
    return !(tool->flags & (TOOL_CHANGES_STATE | TOOL_DESTRUCTIVE));
}

/* The brief list leaves out what MCP assumes, and what means nothing for a tool that only reads. */
static void write_annotations(const Tool *tool, bool is_brief, Json *json)
{
    bool read_only = tool_only_reads(tool);
    const struct {
        const char *name;
        bool value, is_implied;
    } hints[] = {
        {"readOnlyHint", read_only, !read_only},
        {"destructiveHint", tool->flags & TOOL_DESTRUCTIVE, read_only},
        {"idempotentHint", read_only || tool->flags & TOOL_IDEMPOTENT,
         read_only || !(tool->flags & TOOL_IDEMPOTENT)},
        {"openWorldHint", tool->flags & TOOL_OPEN_WORLD},
    };
    json_object(json, "annotations");
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (!is_brief || !hints[i].is_implied)
            json_bool(json, hints[i].name, hints[i].value);
    json_end_object(json);
}

void tools_describe(Json *json, bool is_brief)
{
    json_array(json, "tools");
    for (size_t i = 0; i < tool_count; i++) {
        const Tool *tool = tool_table[i];
        if (is_brief && tool->flags & TOOL_FOR_PAGE)
            continue;
        json_object(json, NULL);
        json_string(json, "name", tool->name);
        json_string(json, "description", tool->description);
        if (!is_brief) {
            json_string(json, "title", tool->title);
            json_string(json, "view", tool->view);
        }
        tool_write_schema(tool, is_brief, json, "inputSchema");
        write_annotations(tool, is_brief, json);
        json_end_object(json);
    }
    json_end_array(json);
}

void write_error_body(Json *json, const Error *error)
{
    json_object(json, NULL);
    error_write_json(error, json, "error");
    json_end_object(json);
}
