#include "group/identity.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Where a label comes from, in order: the user's own, and the ranks that launchers hand out. */
static const struct {
    const char *variable, *lead;
} label_sources[] = {
    {"TRACYD_LABEL=", ""},   {"RANK=", "rank "},     {"OMPI_COMM_WORLD_RANK=", "rank "},
    {"PMIX_RANK=", "rank "}, {"PMI_RANK=", "rank "}, {"SLURM_PROCID=", "rank "},
};

typedef struct {
    char text[PATH_MAX + 32];
} ProcPath;

static ProcPath proc_path(pid_t pid, const char *name, const char *rest)
{
    ProcPath path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s%s", pid, name, rest);
    return path;
}

static void read_label(pid_t pid, IdentityTexts *texts)
{
    FILE *file = fopen(proc_path(pid, "environ", "").text, "re");
    char *entry = NULL;
    size_t capacity = 0, best = COUNT_OF(label_sources);
    while (file && getdelim(&entry, &capacity, '\0', file) > 0) {
        for (size_t i = 0; i < best; i++) {
            const char *value = text_after(entry, label_sources[i].variable);
            if (!value || !*value)
                continue;
            size_t lead = strlen(label_sources[i].lead);
            memcpy(texts->label, label_sources[i].lead, lead);
            text_copy(texts->label + lead, sizeof texts->label - lead, value);
            best = i;
        }
    }
    free(entry);
    if (file)
        fclose(file);
}

static bool is_file(pid_t pid, const char *path)
{
    struct stat status;
    return stat(proc_path(pid, *path == '/' ? "root" : "cwd/", path).text, &status) == 0 &&
           S_ISREG(status.st_mode);
}

/* The file that an argument names, as in a.c or --config=a.json; or NULL. */
static const char *file_in(pid_t pid, const char *argument)
{
    const char *equals = strchr(argument, '=');
    if (is_file(pid, argument))
        return argument;
    return equals && is_file(pid, equals + 1) ? equals + 1 : NULL;
}

/* Returns whether there is room for more. */
static bool add_word(IdentityTexts *texts, const char *word)
{
    size_t size = strlen(texts->command);
    bool fits = size + 1 + strlen(word) <= LONGEST_COMMAND;
    snprintf(texts->command + size, sizeof texts->command - size, "%s%s", size ? " " : "",
             fits ? word : "...");
    return fits;
}

/* The program's name is that of its file, since a process may write anything over its argv[0]. */
static void read_command(pid_t pid, bool keeps_arguments, IdentityTexts *texts)
{
    char program[PATH_MAX] = "";
    if (readlink(proc_path(pid, "exe", "").text, program, sizeof program - 1) <= 0)
        return;
    add_word(texts, path_base_name(program));
    FILE *file = fopen(proc_path(pid, "cmdline", "").text, "re");
    char *argument = NULL;
    size_t capacity = 0;
    for (int i = 0; file && getdelim(&argument, &capacity, '\0', file) > 0; i++) {
        const char *kept = i == 0 ? NULL : keeps_arguments ? argument : file_in(pid, argument);
        if (kept && !add_word(texts, kept))
            break;
    }
    free(argument);
    if (file)
        fclose(file);
}

static uint64_t read_parent(pid_t pid)
{
    static const char field[] = "\nPPid:";
    char status[1024];
    read_short_file(proc_path(pid, "status", "").text, status, sizeof status);
    const char *line = strstr(status, field);
    return line ? strtoull(line + strlen(field), NULL, 10) : 0;
}

Identity identity_of_process(pid_t pid, bool keeps_arguments, IdentityTexts *texts)
{
    if (!pid)
        return (Identity){0};
    *texts = (IdentityTexts){0};
    read_label(pid, texts);
    read_command(pid, keeps_arguments, texts);
    return (Identity){*texts->label ? texts->label : NULL, *texts->command ? texts->command : NULL,
                      read_parent(pid)};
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
