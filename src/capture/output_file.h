/* Saving into an output_dir, under names that tracyd chooses. Thread-safe. */
#ifndef CAPTURE_OUTPUT_FILE_H
#define CAPTURE_OUTPUT_FILE_H

#include "tracy/file/writer.h"

typedef struct {
    const char *folder, *program;
    uint64_t pid;
    int64_t wall_ns;
    const char *ending; /* may be empty */
} OutputName;

/* Saves as PROGRAM-PID-TIME and the ending, with a number after it if that name is taken. */
bool output_file_save(const Trace *trace, OutputName name, const SaveOptions *options,
                      Budget *parent, char path[PATH_MAX], SaveReport *report, Error *error);

#endif
