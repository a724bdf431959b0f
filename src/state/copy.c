#include "state/copy.h"

#include "base/log.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Then come the stamps of the stored file and of the saved one, and the latter's path. */
#define NOTE_MAGIC "tracyd-saved 1 "
enum { NOTE_SIZE = PATH_MAX + 64, MOST_NOTES_FOLLOWED = 8 };

static bool find_note(const char *stored, char note[PATH_MAX])
{
    return snprintf(note, PATH_MAX, "%s" SAVED_NOTE_SUFFIX, stored) < PATH_MAX;
}

void copy_note_saved(const char *stored, const Copy *saved)
{
    char note[PATH_MAX], text[NOTE_SIZE];
    int size = snprintf(text, sizeof text, NOTE_MAGIC "%" PRIx64 " %" PRIx64 " %s\n",
                        path_stamp(stored), saved->stamp, saved->path);
    Error error;
    if (strcmp(stored, saved->path) != 0 && find_note(stored, note) &&
        !file_replace(note, text, (size_t)size, &error))
        log_line("%s", error.message);
}

bool copy_read_note(const char *stored, Copy *saved)
{
    char note[PATH_MAX], text[NOTE_SIZE], *at;
    if (!find_note(stored, note) || !read_short_file(note, text, sizeof text) ||
        !text_after(text, NOTE_MAGIC) || !text_ends_with(text, "\n"))
        return false;
    text[strlen(text) - 1] = '\0';
    uint64_t noted = strtoull(text + strlen(NOTE_MAGIC), &at, 16), now = path_stamp(stored);
    saved->stamp = strtoull(at, &at, 16);
    return *at == ' ' && (!now || now == noted) &&
           text_copy(saved->path, sizeof saved->path, at + 1);
}

bool copy_find(const char *path, uint64_t stamp, Copy *found)
{
    Copy copy = {stamp};
    text_copy(copy.path, sizeof copy.path, path ? path : "");
    for (int notes = 0; copy.path[0] && notes <= MOST_NOTES_FOLLOWED; notes++) {
        uint64_t now = path_stamp(copy.path);
        if (now && (!copy.stamp || copy.stamp == now)) {
            if (found)
                *found = copy;
            return true;
        }
        Copy saved;
        if (now || !copy_read_note(copy.path, &saved))
            return false;
        copy = saved;
    }
    return false;
}
