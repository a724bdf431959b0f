/* A group's manifest, and whether the group could be loaded again from it. */
#include "base/clock.h"
#include "base/text.h"
#include "capture/recording.h"
#include "group/state.h"
#include "service/registry.h"
#include "state/catalog.h"
#include "state/storage.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Work that grows with the members is done less often as they grow, so that its sum stays linear.
 */
#define WRITE_PAUSE_PER_MEMBER NS_PER_MS
#define CHECK_PAUSE_PER_MEMBER (NS_PER_MS / 10)

static bool choose_path(Group *group, Error *error)
{
    static atomic_uint count;
    const char *folder = storage_recordings_dir(group->service->storage);
    if (group->own_manifest[0])
        return true;
    char name[64];
    snprintf(name, sizeof name, "group-%u" MANIFEST_SUFFIX, ++count);
    return path_join(group->own_manifest, folder, name, error);
}

static bool write_text(Group *group, const Buffer *text, struct stat *status, Error *error)
{
    AtomicFile file;
    if (text->failed)
        return fail_memory(error, group->budget);
    if (!choose_path(group, error) || !atomic_file_open(&file, group->own_manifest, true, error))
        return false;
    if (!write_all(file.fd, text->data, text->size)) {
        error_set_errno(error, errno, "cannot write %s", file.path);
        atomic_file_discard(&file);
        return false;
    }
    return atomic_file_commit(&file, error) &&
           (stat(group->own_manifest, status) == 0 ||
            fail_errno(error, errno, "cannot find %s", group->own_manifest));
}

/* Leaves `text` empty if nothing has changed. */
static void describe_group(Group *group, Buffer *text)
{
    pthread_mutex_lock(&group->lock);
    if (group->manifest_is_stale) {
        manifest_add_header(text, group->status.align_on);
        for (size_t i = 0; i < group->members.count; i++)
            manifest_add_member(text, &group->members.items[i].plan);
        group->next_manifest_write =
            clock_now() + NS_PER_S / 2 + (int64_t)group->members.count * WRITE_PAUSE_PER_MEMBER;
    }
    group->manifest_is_stale = false;
    pthread_mutex_unlock(&group->lock);
}

static void publish(Group *group, const Buffer *text)
{
    Error error;
    struct stat status;
    bool written = write_text(group, text, &status, &error);
    pthread_mutex_lock(&group->status_lock);
    group->manifest_is_current = written;
    group->next_disk_check = 0;
    if (written) {
        text_copy(group->manifest, sizeof group->manifest, group->own_manifest);
        group->manifest_identity = file_identity(&status);
    }
    pthread_mutex_unlock(&group->status_lock);
    if (written)
        catalog_note(group->service->catalog,
                     &(CatalogEntry){"group", NULL, group->own_manifest, group->id,
                                     .size_bytes = status.st_size});
    else
        group_note_problem(group, error.message);
}

void group_write_manifest(Group *group)
{
    if (!group->service->storage)
        return;
    Buffer text = {.budget = group->budget};
    describe_group(group, &text);
    if (text.size || text.failed)
        publish(group, &text);
    buffer_free(&text);
}

/* The disk quota may have deleted a recording. Other files go only when their owner says so. */
static bool is_only_in_memory(const PlannedMember *member)
{
    return member->only_in_memory || !member->path ||
           (text_ends_with(member->path, RECORDING_SUFFIX) && access(member->path, F_OK) != 0);
}

/* The members no longer change once the group has ended, so they are read without its lock. */
bool group_is_on_disk(Group *group)
{
    int64_t now = clock_now();
    if (now < group->next_disk_check)
        return group->is_on_disk;
    group->next_disk_check = now + (int64_t)group->members.count * CHECK_PAUSE_PER_MEMBER;
    group->is_on_disk = true;
    for (size_t i = 0; i < group->members.count && group->is_on_disk; i++) {
        const Member *member = &group->members.items[i];
        group->is_on_disk =
            !member->in_memory || (group->manifest_is_current && !is_only_in_memory(&member->plan));
    }
    return group->is_on_disk;
}

typedef struct {
    const char *manifest, *alias;
    const FileIdentity *identity;
} Request;

static bool has_manifest(const Instance *instance, const void *context)
{
    const Request *request = context;
    if (instance->kind != &group_source_kind ||
        (request->alias && strcmp(request->alias, instance->id) != 0))
        return false;
    Group *group = instance->source;
    pthread_mutex_lock(&group->status_lock);
    bool same = group->state != STATE_FAILED && !state_is_connected(group->state) &&
                !group->status.left_memory && strcmp(group->manifest, request->manifest) == 0 &&
                memcmp(&group->manifest_identity, request->identity, sizeof(FileIdentity)) == 0;
    pthread_mutex_unlock(&group->status_lock);
    return same;
}

Instance *group_find_by_manifest(Service *service, const char *manifest,
                                 const FileIdentity *identity, const char *alias)
{
    return registry_search(service->registry, has_manifest, &(Request){manifest, alias, identity});
}
