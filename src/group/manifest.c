#include "group/manifest.h"

#include "base/text.h"
#include "tracy/file/anchor.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define MAGIC "tracyd-group "
#define UTF8_MARK "\xef\xbb\xbf"
/* An editor may add any of these. Within a value they are always escaped. */
#define BLANKS " \t\r"
enum { MANIFEST_VERSION = 1 };

void manifest_add_header(Buffer *out, const char *align_on)
{
    buffer_printf(out, MAGIC "%d\n", MANIFEST_VERSION);
    if (!*align_on)
        return;
    buffer_add_text(out, "align");
    anchor_add_text(out, "on", align_on);
    buffer_add_text(out, "\n");
}

void manifest_add_member(Buffer *out, const PlannedMember *member)
{
    const Outcome *outcome = &member->outcome;
    buffer_add_text(out, "member");
    anchor_add_text(out, "path", member->path);
    if (member->stamp)
        buffer_printf(out, " stamp=%" PRIx64, member->stamp);
    if (outcome->end_reason != END_NONE)
        buffer_printf(out, " end_reason=%s", end_reason_name(outcome->end_reason));
    if (outcome->exit.kind != EXIT_UNKNOWN)
        buffer_printf(out, " %s=%u", outcome->exit.kind == EXIT_WITH_CODE ? "exit_code" : "signal",
                      outcome->exit.number);
    if (member->given_offset != ABSENT)
        buffer_printf(out, " offset_ns=%" PRId64, member->given_offset);
    anchor_add_text(out, "label", member->identity.label);
    anchor_add_text(out, "command", member->identity.command);
    if (member->identity.parent_pid)
        buffer_printf(out, " parent_pid=%" PRIu64, member->identity.parent_pid);
    buffer_add_text(out, "\n");
}

bool manifest_probe(const char *path)
{
    struct stat status;
    Error unused;
    char head[sizeof UTF8_MARK MAGIC] = "";
    int fd = file_open_regular(path, &status, &unused);
    if (fd < 0)
        return false;
    bool matches = read_at(fd, head, sizeof head - 1, 0) > 0 &&
                   text_after(head + utf8_mark_size(head, strlen(head)), MAGIC);
    close(fd);
    return matches;
}

static bool read_number(const char *text, int64_t min, int64_t max, int64_t *number)
{
    char *end;
    *number = strtoll(text, &end, 10);
    return end != text && !end[strspn(end, BLANKS)] && *number >= min && *number <= max;
}

/* Unknown keys are passed over, so that later versions can add some. */
static bool set_field(PlannedMember *member, const char *key, const char *value)
{
    if (strcmp(key, "path") == 0)
        member->path = value;
    if (strcmp(key, "label") == 0)
        member->identity.label = value;
    if (strcmp(key, "command") == 0)
        member->identity.command = value;
    if (strcmp(key, "parent_pid") == 0)
        member->identity.parent_pid = strtoull(value, NULL, 10);
    if (strcmp(key, "stamp") == 0)
        member->stamp = strtoull(value, NULL, 16);
    for (EndReason reason = END_EXITED; reason <= END_PROTOCOL_ERROR; reason++)
        if (strcmp(key, "end_reason") == 0 && strcmp(value, end_reason_name(reason)) == 0)
            member->outcome.end_reason = reason;
    if (strcmp(key, "offset_ns") == 0)
        return read_number(value, -TIME_LIMIT, TIME_LIMIT, &member->given_offset);
    bool is_signal = strcmp(key, "signal") == 0;
    if (!is_signal && strcmp(key, "exit_code") != 0)
        return true;
    int64_t number;
    bool valid = read_number(value, 0, UINT8_MAX, &number);
    member->outcome.exit =
        (ExitStatus){is_signal ? EXIT_BY_SIGNAL : EXIT_WITH_CODE, (uint8_t)number};
    return valid;
}

static bool read_line(char *line, GroupPlan *plan, PlannedMember *member, bool *is_member)
{
    char *rest;
    const char *kind = strtok_r(line, BLANKS, &rest);
    *is_member = kind && strcmp(kind, "member") == 0;
    for (char *value; kind && (value = strtok_r(NULL, BLANKS, &rest));) {
        const char *key = strsep(&value, "=");
        if (!value)
            return false;
        text_percent_decode(value);
        if (*is_member && !set_field(member, key, value))
            return false;
        if (strcmp(kind, "align") == 0 && strcmp(key, "on") == 0 &&
            !text_copy(plan->align_on, sizeof plan->align_on, value))
            return false;
    }
    return true;
}

static bool parse(char *text, const char *path, Budget *budget, GroupPlan *plan, Error *error)
{
    text += utf8_mark_size(text, strlen(text));
    const char *first_line = strsep(&text, "\n");
    int64_t version;
    if (!text_after(first_line, MAGIC) ||
        !read_number(first_line + strlen(MAGIC), 1, INT64_MAX, &version))
        return fail(error, ERROR_DAMAGED,
                    "%s begins with \"%.40s\", and a manifest begins with \"" MAGIC "%d\"", path,
                    first_line, MANIFEST_VERSION);
    if (version > MANIFEST_VERSION)
        return fail(error, ERROR_UNSUPPORTED_VERSION,
                    "%s has version %" PRId64 ", and this tracyd reads version %d; use a newer one",
                    path, version, MANIFEST_VERSION);
    size_t number = 2;
    for (char *line; (line = strsep(&text, "\n")); number++) {
        PlannedMember member = {.given_offset = ABSENT};
        bool is_member;
        if (!read_line(line, plan, &member, &is_member) || plan->members.count > MAX_MEMBERS)
            return fail(error, ERROR_DAMAGED,
                        "line %zu of %s cannot be read; call group on the members' files instead",
                        number, path);
        Buffer absolute = {.budget = budget};
        if (member.path && member.path[0] != '/') {
            buffer_printf(&absolute, "%.*s%s", (int)(path_base_name(path) - path), path,
                          member.path);
            member.path = absolute.data;
        }
        if (absolute.failed || (is_member && !vec_push(budget, &plan->members, member)))
            return fail_memory(error, budget);
    }
    return true;
}

bool manifest_read(const char *path, Budget *budget, GroupPlan *plan, FileIdentity *identity,
                   Error *error)
{
    struct stat status;
    int fd = file_open_regular(path, &status, error);
    if (fd < 0)
        return false;
    *identity = file_identity(&status);
    char *text = mem_zeroed(budget, (size_t)status.st_size + 1, 1);
    bool done = (text || fail_memory(error, budget)) &&
                (read_at(fd, text, (size_t)status.st_size, 0) >= 0 ||
                 fail_errno(error, errno, "cannot read %s", path));
    close(fd);
    return done && parse(text, path, budget, plan, error);
}
