#include "group/identity.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Where a label comes from, in order: the user's own, and the ranks that launchers hand out. */
static const struct {
    const char *variable, *lead;
} label_sources[] = {
    {"TRACYD_LABEL=", ""},   {"RANK=", "rank "},     {"OMPI_COMM_WORLD_RANK=", "rank "},
    {"PMIX_RANK=", "rank "}, {"PMI_RANK=", "rank "}, {"SLURM_PROCID=", "rank "},
};

typedef struct {
    const char *text;
    size_t size;
} FileName;

typedef struct {
    char text[64];
} ProcPath;

static ProcPath proc_path(pid_t pid, const char *name)
{
    ProcPath path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", pid, name);
    return path;
}

static void read_environment(pid_t pid, ProcessFacts *facts)
{
    FILE *file = fopen(proc_path(pid, "environ").text, "re");
    char *entry = NULL;
    size_t capacity = 0, best = COUNT_OF(label_sources);
    while (file && getdelim(&entry, &capacity, '\0', file) > 0) {
        if (text_after(entry, "PWD=/"))
            text_copy(facts->start_folder, sizeof facts->start_folder, text_after(entry, "PWD="));
        for (size_t i = 0; i < best; i++) {
            const char *value = text_after(entry, label_sources[i].variable);
            if (!value || !*value)
                continue;
            size_t lead = strlen(label_sources[i].lead);
            memcpy(facts->label, label_sources[i].lead, lead);
            text_copy(facts->label + lead, sizeof facts->label - lead, value);
            best = i;
        }
    }
    free(entry);
    if (file)
        fclose(file);
}

/* Linux marks a file that has been deleted or replaced, as in a rebuild. */
static void read_link(pid_t pid, const char *name, char target[PATH_MAX])
{
    static const char mark[] = " (deleted)";
    ssize_t size = readlink(proc_path(pid, name).text, target, PATH_MAX - 1);
    target[MAX(size, 0)] = '\0';
    if (text_ends_with(target, mark))
        target[strlen(target) - strlen(mark)] = '\0';
}

static void read_arguments(pid_t pid, ProcessFacts *facts)
{
    FILE *file = fopen(proc_path(pid, "cmdline").text, "re");
    char *argument = NULL;
    size_t capacity = 0;
    for (int i = 0; file && getdelim(&argument, &capacity, '\0', file) > 0; i++)
        if (i > 0)
            buffer_add(&facts->arguments, argument, strlen(argument) + 1);
    free(argument);
    if (file)
        fclose(file);
}

static uint64_t read_parent(pid_t pid)
{
    static const char field[] = "\nPPid:";
    char status[1024];
    read_short_file(proc_path(pid, "status").text, status, sizeof status);
    const char *line = strstr(status, field);
    return line ? strtoull(line + strlen(field), NULL, 10) : 0;
}

static bool is_file_in(const char *root, const char *folder, FileName name)
{
    char path[PATH_MAX];
    struct stat status;
    int size = snprintf(path, sizeof path, "%s%s/%.*s", root, folder, (int)name.size, name.text);
    return size < (int)sizeof path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* A program may have left the folder in which its arguments were meant. */
static bool is_file(const ProcessFacts *facts, const char *root, FileName name)
{
    if (*name.text == '/')
        return is_file_in(root, "", name);
    return is_file_in(root, facts->folder, name) ||
           (*facts->start_folder && is_file_in(root, facts->start_folder, name));
}

static bool may_begin_name(const char *argument, const char *at)
{
    static const char *const leads[] = {"@", "-o", "-T", "-MF", "-include"};
    for (size_t i = 0; i < COUNT_OF(leads); i++)
        if (text_after(argument, leads[i]) == at)
            return true;
    return at == argument || at[-1] == '=' || at[-1] == ',';
}

/* Marks each name of a file in an argument: a.c, --config=a.json, @flags, -oa.o, -Wl,-T,a.ld. */
static void mark_files(const ProcessFacts *facts, const char *root, const char *argument,
                       uint16_t *sizes)
{
    for (const char *at = argument; *at; at++) {
        uint16_t *size = &sizes[at - argument];
        if (!*size && may_begin_name(argument, at)) {
            FileName rest = {at, strnlen(at, PATH_MAX)};
            FileName piece = {at, MIN(strcspn(at, ","), rest.size)};
            if (is_file(facts, root, rest))
                *size = (uint16_t)rest.size;
            else if (piece.size < rest.size && is_file(facts, root, piece))
                *size = (uint16_t)piece.size;
        }
        at += *size ? *size - 1 : 0;
    }
}

/* Returns whether there is room for more. */
static bool add_word(ProcessFacts *facts, const char *word, size_t size)
{
    size_t used = strlen(facts->command);
    bool fits = used + 1 + size <= LONGEST_COMMAND;
    snprintf(facts->command + used, sizeof facts->command - used, "%s%.*s", used ? " " : "",
             fits ? (int)size : 3, fits ? word : "...");
    return fits;
}

static bool add_argument(ProcessFacts *facts, const char *root, const char *argument)
{
    if (facts->keeps_arguments)
        return add_word(facts, argument, strlen(argument));
    uint16_t *sizes = facts->name_sizes + (argument - facts->arguments.data);
    mark_files(facts, root, argument, sizes);
    for (size_t i = 0; argument[i]; i += MAX(sizes[i], 1))
        if (sizes[i] && !add_word(facts, argument + i, sizes[i]))
            return false;
    return true;
}

/* `root` is where the process's / is. */
static Identity describe(ProcessFacts *facts, const char *root)
{
    const Buffer *all = &facts->arguments;
    bool has_room = facts->name_sizes != NULL;
    text_copy(facts->command, sizeof facts->command, has_room ? facts->program : "");
    for (size_t at = 0; has_room && at < all->size; at += strlen(all->data + at) + 1)
        has_room = add_argument(facts, root, all->data + at);
    return (Identity){*facts->label ? facts->label : NULL, *facts->command ? facts->command : NULL,
                      facts->parent_pid};
}

Identity identity_of_process(pid_t pid, bool keeps_arguments, Budget *budget, ProcessFacts *facts)
{
    *facts = (ProcessFacts){keeps_arguments, .arguments = {.budget = budget}};
    if (!pid)
        return (Identity){0};
    /* The program's name is that of its file, since a process may write anything over argv[0]. */
    char program[PATH_MAX];
    read_link(pid, "exe", program);
    text_copy(facts->program, sizeof facts->program, path_base_name(program));
    read_link(pid, "cwd", facts->folder);
    read_environment(pid, facts);
    read_arguments(pid, facts);
    facts->parent_pid = read_parent(pid);
    if (*program && !facts->arguments.failed)
        facts->name_sizes = mem_zeroed(budget, facts->arguments.size + 1, sizeof(uint16_t));
    return describe(facts, proc_path(pid, "root").text);
}

Identity identity_after_end(ProcessFacts *facts)
{
    return describe(facts, "");
}

void process_facts_free(ProcessFacts *facts)
{
    buffer_free(&facts->arguments);
    mem_free(facts->name_sizes);
}

static bool copy_text(const char **text, Budget *budget)
{
    return !*text || (*text = mem_string(budget, *text));
}

bool identity_copy(Identity *identity, Budget *budget)
{
    return copy_text(&identity->label, budget) && copy_text(&identity->command, budget);
}

bool identity_apply(const Identity *identity, StringWriter *writer, Budget *budget,
                    Process *process)
{
    const char *label = identity->label, *command = identity->command;
    if (identity->parent_pid)
        process->parent_pid = identity->parent_pid;
    return (!label ||
            (process->label = strings_add_text(budget, writer, label, strlen(label), INT64_MAX))) &&
           (!command || (process->command = strings_add_text(budget, writer, command,
                                                             strlen(command), INT64_MAX)));
}
