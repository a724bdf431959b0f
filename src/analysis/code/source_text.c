#include "analysis/code/source_text.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <unistd.h>

/* The largest amalgamated sources are about a third of this. */
#define LARGEST_SOURCE (32 * MIB)

static uint64_t file_key(size_t process, const char *name)
{
    return hash_bytes(name, strlen(name)) + process;
}

bool source_text_open(const Scope *scope, const char *root, SourceText *source)
{
    const Trace *trace = scope->trace;
    *source = (SourceText){scope, root};
    for (size_t process = 0; process < trace->processes.count; process++) {
        const Table *files = trace_process_table(trace, process, TABLE_SOURCE_FILES);
        for (uint64_t row = files->first; row < files->end; row++)
            if (!map_put(
                    scope->budget, &source->embedded,
                    file_key(process, trace_name(trace, table_get(files, row, SOURCE_FILE_NAME))),
                    (uint64_t)table_get(files, row, SOURCE_FILE_CONTENT)))
                return scope_out_of_memory(scope);
    }
    return true;
}

/* Cuts the text up in place; it has room for one more byte. What holds a NUL is not source. */
static bool split_lines(Budget *budget, char *text, size_t size, SourceFile *file)
{
    if (memchr(text, '\0', size))
        return true;
    for (char *line = text + utf8_mark_size(text, size), *end; line < text + size; line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + size - line));
        end = end ? end : text + size;
        *end = '\0';
        for (char *last = end; last > line && isspace((unsigned char)last[-1]);)
            *--last = '\0';
        if (!vec_push(budget, &file->lines, line))
            return false;
    }
    return true;
}

static bool read_embedded(const Scope *scope, StringId blob, SourceFile *file)
{
    size_t size;
    char *text = trace_blob(scope->trace, blob, scope->budget, &size);
    text = text ? mem_resize(scope->budget, text, size + 1) : NULL;
    return text && split_lines(scope->budget, text, size, file);
}

/* Writes the names of a path, each after a slash, with "." and ".." worked out. */
static void tidy_path(const char *name, char path[PATH_MAX])
{
    size_t size = 0;
    for (size_t part; *name; name += part + (name[part] != '\0')) {
        part = strcspn(name, "/\\");
        if (part == 2 && text_after(name, "..")) {
            while (size > 0 && path[--size] != '/')
                continue;
        } else if (part > (name[0] == '.') && size + part + 1 < PATH_MAX) {
            path[size++] = '/';
            memcpy(path + size, name, part);
            size += part;
        }
    }
    path[size] = '\0';
}

/* Opens root/ending, unless a link leads out of the root or the way passes a hidden name. */
static int open_under(const char *root, const char *ending, char real[PATH_MAX],
                      struct stat *status)
{
    char path[PATH_MAX];
    Error unused;
    size_t size = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (!path_join(path, root, ending + 1, &unused) || !realpath(path, real) ||
        strncmp(real, root, size) != 0 || real[size] != '/' || strstr(real + size, "/."))
        return -1;
    return file_open_regular(real, status, &unused);
}

/* The program was built elsewhere, so the longest ending of its path that exists here is taken. A
 * library's file is not taken by its last name alone, which the user's may share. */
static bool read_under_root(const SourceText *source, const CodeFrame *frame,
                            const Process *process, SourceFile *file)
{
    Budget *budget = source->scope->budget;
    char path[PATH_MAX], real[PATH_MAX];
    struct stat status;
    int fd = -1;
    tidy_path(frame->file, path);
    for (const char *at = strchr(path, '/'); at && fd < 0; at = strchr(at + 1, '/'))
        if (frame->owner == OWNER_USER || strchr(at + 1, '/'))
            fd = open_under(source->root, at, real, &status);
    if (fd < 0)
        return true;
    size_t size = (size_t)status.st_size <= LARGEST_SOURCE ? (size_t)status.st_size : 0;
    char *text = mem_alloc(budget, size + 1);
    ssize_t got = text ? read_at(fd, text, size, 0) : 0;
    close(fd);
    uint64_t built = process->executable_time ? process->executable_time : process->capture_time;
    file->is_newer = built && status.st_mtime > 0 && (uint64_t)status.st_mtime > built;
    file->path = mem_string(budget, real);
    return text && file->path && split_lines(budget, text, got > 0 ? (size_t)got : 0, file);
}

bool source_text_file(SourceText *source, const CodeFrame *frame, const SourceFile **found)
{
    const Scope *scope = source->scope;
    *found = NULL;
    if (!frame->file || !frame->line)
        return true;
    uint32_t process = scope->trace->locations.items[frame->location].process;
    uint64_t key = file_key(process, frame->file);
    uint64_t *number = map_slot(scope->budget, &source->opened, key);
    if (number && !*number) {
        SourceFile file = {0};
        const uint64_t *blob = map_find(&source->embedded, key);
        bool read =
            blob ? read_embedded(scope, (StringId)*blob, &file)
                 : !source->root || read_under_root(source, frame,
                                                    &scope->trace->processes.items[process], &file);
        if (read && vec_push(scope->budget, &source->files, file))
            *number = source->files.count;
    }
    if (!number || !*number)
        return scope_out_of_memory(scope);
    *found = &source->files.items[*number - 1];
    return true;
}

bool source_text_line(SourceText *source, const CodeFrame *frame, const char **text)
{
    const SourceFile *file;
    *text = NULL;
    if (!source_text_file(source, frame, &file))
        return false;
    if (file && frame->line <= file->lines.count) {
        const char *line = file->lines.items[frame->line - 1];
        *text = line + strspn(line, " \t");
    }
    return true;
}
