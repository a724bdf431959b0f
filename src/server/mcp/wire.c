#include "server/mcp/wire.h"

#include "base/text.h"
#include "server/http/body.h"
#include "server/mcp/rpc.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#define ENCODED_PREFIX "=?base64?"

static const char *const legacy_versions[] = {"2025-11-25", "2025-06-18", MCP_BATCH_VERSION,
                                              "2024-11-05"};

static const char *find_legacy_version(const char *version)
{
    for (size_t i = 0; version && i < COUNT_OF(legacy_versions); i++)
        if (strcmp(version, legacy_versions[i]) == 0)
            return legacy_versions[i];
    return NULL;
}

bool mcp_is_legacy_version(const char *version)
{
    return find_legacy_version(version);
}

void mcp_write_versions(Json *json, const char *key)
{
    json_array(json, key);
    json_string(json, NULL, MCP_MODERN_VERSION);
    for (size_t i = 0; i < COUNT_OF(legacy_versions); i++)
        json_string(json, NULL, legacy_versions[i]);
    json_end_array(json);
}

const char *mcp_negotiate(const cJSON *params)
{
    const char *known = find_legacy_version(member_text(params, "protocolVersion"));
    return known ? known : legacy_versions[0];
}

const char *mcp_meta_version(const cJSON *params)
{
    return member_text(body_member(params, "_meta"), META_PREFIX "protocolVersion");
}

const char *mcp_name_member(const char *method)
{
    if (strcmp(method, "tools/call") == 0 || strcmp(method, "prompts/get") == 0)
        return "name";
    return strcmp(method, "resources/read") == 0 ? "uri" : NULL;
}

static bool is_plain_header_value(const char *text)
{
    const char *at = text;
    while (*at >= ' ' && *at <= '~')
        at++;
    return !*at && at > text && *text != ' ' && at[-1] != ' ';
}

static void add_encoded(Buffer *out, const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    buffer_add_text(out, ENCODED_PREFIX);
    for (size_t taken; (taken = strnlen(text, 3)) > 0; text += taken) {
        uint32_t bits = 0;
        for (size_t i = 0; i < taken; i++)
            bits |= (uint32_t)(unsigned char)text[i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            buffer_add(out, i <= taken ? &digits[bits >> (18 - 6 * i) & 63] : "=", 1);
    }
    buffer_add_text(out, "?=");
}

static bool looks_encoded(const char *text)
{
    return text_after(text, ENCODED_PREFIX) && text_ends_with(text, "?=");
}

void mcp_encode_name(Buffer *out, const char *name)
{
    if (is_plain_header_value(name) && !looks_encoded(name))
        buffer_add_text(out, name);
    else
        add_encoded(out, name);
}

bool mcp_name_matches(Budget *budget, const char *header, const char *name)
{
    if (!looks_encoded(header))
        return strcmp(header, name) == 0;
    Buffer expected = {.budget = budget};
    add_encoded(&expected, name);
    bool matches = strcmp(header, buffer_text(&expected)) == 0;
    buffer_free(&expected);
    return matches;
}

SessionId mcp_new_session(void)
{
    /* Up to 256 bytes come whole, whatever signals arrive. */
    uint64_t bits[2] = {0};
    (void)!getrandom(bits, sizeof bits, 0);
    SessionId id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return id;
}
