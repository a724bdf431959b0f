#include "server/http/describe.h"

bool tool_only_reads(const Tool *tool)
{
    return !(tool->flags & (TOOL_CHANGES_STATE | TOOL_DESTRUCTIVE));
}

static void write_annotations(const Tool *tool, Json *json)
{
    bool read_only = tool_only_reads(tool);
    json_object(json, "annotations");
    json_bool(json, "readOnlyHint", read_only);
    json_bool(json, "destructiveHint", tool->flags & TOOL_DESTRUCTIVE);
    json_bool(json, "idempotentHint", read_only || tool->flags & TOOL_IDEMPOTENT);
    json_bool(json, "openWorldHint", tool->flags & TOOL_OPEN_WORLD);
    json_end_object(json);
}

void tools_describe(Json *json)
{
    json_array(json, "tools");
    for (size_t i = 0; i < tool_count; i++) {
        const Tool *tool = tool_table[i];
        json_object(json, NULL);
        json_string(json, "name", tool->name);
        json_string(json, "title", tool->title);
        json_string(json, "description", tool->description);
        tool_write_schema(tool, json, "inputSchema");
        write_annotations(tool, json);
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
