#include "group/disk.h"

#include "base/clock.h"
#include "base/text.h"
#include "service/custody.h"

/* The more members there are, the less often the manifest is written, so that the work of all the
 * writes stays linear in their number. */
#define WRITE_PAUSE_PER_MEMBER NS_PER_MS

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

/* Leaves `text` empty if nothing has changed. */
static void describe_group(Group *group, Buffer *text)
{
    pthread_mutex_lock(&group->lock);
    if (group->manifest_is_stale) {
        manifest_add_header(text, group->status.align_on);
        for (size_t i = 0; i < group->members.count; i++) {
            /* tracyd's own files never change, and must still load from a backup. */
            PlannedMember plan = group->members.items[i].plan;
            if (plan.path && storage_kind_of(group->service->storage, plan.path) != STORED_OTHER)
                plan.stamp = 0;
            manifest_add_member(text, &plan);
        }
        group->next_manifest_write =
            clock_now() + NS_PER_S / 2 + (int64_t)group->members.count * WRITE_PAUSE_PER_MEMBER;
    }
    group->manifest_is_stale = false;
    pthread_mutex_unlock(&group->lock);
}

static bool publish(Group *group, const Buffer *text, Error *error)
{
    const char *path = group->own_manifest;
    bool written = (!text->failed || fail_memory(error, NULL)) && choose_path(group, error) &&
                   file_replace(path, text->data, text->size, error);
    uint64_t stamp = written ? path_stamp(path) : 0;
    pthread_mutex_lock(&group->status_lock);
    group->manifest_is_current = written;
    if (written) {
        text_copy(group->manifest, sizeof group->manifest, path);
        group->manifest_stamp = stamp;
    }
    pthread_mutex_unlock(&group->status_lock);
    return written;
}

/* The text has a budget of its own, as this may run because the server's is full. */
static bool write_manifest(Group *group, size_t *size, Error *error)
{
    Buffer text = {.budget = budget_new(NULL, 0)};
    if (!text.budget)
        return fail_memory(error, NULL);
    describe_group(group, &text);
    *size = text.size;
    bool done = (!text.size && !text.failed) || publish(group, &text, error);
    budget_release(text.budget);
    return done;
}

bool group_write_manifest(Group *group, Error *error)
{
    size_t size;
    if (!group->service->storage)
        return true;
    if (!write_manifest(group, &size, error))
        return false;
    if (size)
        catalog_note(group->service->catalog,
                     &(CatalogEntry){"group", NULL, group->own_manifest, group->id,
                                     .size_bytes = (int64_t)size});
    if (size && !group->abandoned)
        catalog_note_copy(group->service->catalog, group->id, group->own_manifest, 0);
    return true;
}

/* The result stays valid without the lock: an ended group frees no member's trace or path. */
static PlannedMember member_at(Group *group, size_t index)
{
    pthread_mutex_lock(&group->lock);
    const Member *member = &group->members.items[index];
    PlannedMember plan = member->plan;
    if (!member->in_memory)
        plan.trace = NULL;
    pthread_mutex_unlock(&group->lock);
    return plan;
}

static bool is_only_copy(const PlannedMember *plan)
{
    return plan->trace && (plan->only_in_memory || !copy_find(plan->path, plan->stamp, NULL));
}

bool group_members_have_copies(void *source)
{
    Group *group = source;
    for (size_t i = 0; i < group->members.count; i++) {
        PlannedMember plan = member_at(group, i);
        if (is_only_copy(&plan))
            return false;
    }
    return true;
}

static bool keep_member(Group *group, size_t index, Error *error)
{
    PlannedMember plan = member_at(group, index);
    Copy copy;
    if (!is_only_copy(&plan))
        return true;
    if (!custody_keep_trace(group->service->storage, plan.trace, group->id,
                            plan.only_in_memory ? plan.path : NULL, &copy, error))
        return false;
    const char *path = mem_string(group->path_budget, copy.path);
    if (!path)
        return fail_memory(error, NULL);
    pthread_mutex_lock(&group->lock);
    PlannedMember *kept = &group->members.items[index].plan;
    kept->path = path;
    kept->stamp = copy.stamp;
    kept->only_in_memory = false;
    pthread_mutex_unlock(&group->lock);
    return true;
}

bool group_keep_members(void *source, Error *error)
{
    Group *group = source;
    if (!group->service->storage)
        return fail(error, ERROR_DISK_FULL, "there is no state folder to keep it in");
    /* Until the manifest names the new files, it is no copy of the group. */
    pthread_mutex_lock(&group->lock);
    pthread_mutex_lock(&group->status_lock);
    group->manifest_is_stale = true;
    group->manifest_is_current = false;
    pthread_mutex_unlock(&group->status_lock);
    pthread_mutex_unlock(&group->lock);
    for (size_t i = 0; i < group->members.count; i++)
        if (!keep_member(group, i, error))
            return false;
    size_t size;
    return write_manifest(group, &size, error);
}
