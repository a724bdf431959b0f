#include "capture/output_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>

enum { NAME_TRIES = 100 };

/* The program chooses its own name, so only plain characters are kept. */
static void make_stem(OutputName name, char *stem, size_t capacity)
{
    char program[128], stamp[sizeof(TimeText)] = "";
    text_copy(program, sizeof program, name.program[0] ? name.program : "unnamed");
    for (char *at = program; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == program || !strchr("-.+", *at)))
            *at = '_';
    TimeText time = format_wall(name.wall_ns);
    for (size_t i = 0, size = 0; time.text[i]; i++)
        if (isalnum((unsigned char)time.text[i]))
            stamp[size++] = time.text[i];
    snprintf(stem, capacity, "%s-%llu-%s%s", program, (unsigned long long)name.pid, stamp,
             name.ending);
}

bool output_file_save(const Trace *trace, OutputName name, const SaveOptions *options,
                      Budget *parent, char path[PATH_MAX], SaveReport *report, Error *error)
{
    if (!trace_check(trace, error))
        return false;
    char stem[220], file[256];
    make_stem(name, stem, sizeof stem);
    /* Two hosts can have the same pid in the same second. */
    bool saved = false;
    error->code = ERROR_ALREADY_EXISTS;
    for (int n = 1; !saved && error->code == ERROR_ALREADY_EXISTS && n <= NAME_TRIES; n++) {
        if (n == 1)
            snprintf(file, sizeof file, "%s.tracy", stem);
        else
            snprintf(file, sizeof file, "%s-%d.tracy", stem, n);
        saved = path_join(path, name.folder, file, error) &&
                tracyfile_save(trace, path, options, parent, NULL, report, error);
    }
    return saved;
}
