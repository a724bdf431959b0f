/* The text of source lines: from the files that a capture embeds, or else from under a folder that
 * the caller chose. A path in a capture is only a hint of where in that folder to look. A
 * SourceText belongs to one call, and lives in the budget of its scope. */
#ifndef ANALYSIS_CODE_SOURCE_TEXT_H
#define ANALYSIS_CODE_SOURCE_TEXT_H

#include "analysis/code/code_index.h"

typedef struct {
    const char *path;  /* where it was read; NULL if it is the capture's, or was not found */
    bool is_newer;     /* than the program, so its lines may have moved */
    VEC(char *) lines; /* empty if it was not found */
} SourceFile;

typedef struct {
    const Scope *scope;
    const char *root;
    VEC(SourceFile) files;
    Map embedded; /* the hash of a process and a name, to the file's blob */
    Map opened;   /* the same, to 1 + its index in `files` */
} SourceText;

/* `root` is an absolute path with no links in it, or NULL to read nothing from disk. */
bool source_text_open(const Scope *scope, const char *root, SourceText *source);

/* Sets `*found` to the frame's file, which lasts until the next call; NULL if it names no line. */
bool source_text_file(SourceText *source, const CodeFrame *frame, const SourceFile **found);

/* Sets `*text` to the frame's line without its indentation, or to NULL if that cannot be had. */
bool source_text_line(SourceText *source, const CodeFrame *frame, const char **text);

#endif
