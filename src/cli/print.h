/* Prints a tool's reply on stdout: for a person, as JSON or as CSV. Runs on the main thread. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include "cli/command.h"
#include "cli/render.h"

typedef enum { PRINT_TEXT, PRINT_JSON, PRINT_CSV } PrintStyle;

/* The entries for --json and --csv in a command's list of flags. */
/* clang-format off */
#define FLAG_JSON {"json", .help = "Print the reply as JSON, with exact integers"}
#define FLAG_CSV {"csv", .help = "Print the reply's table as CSV"}
/* clang-format on */

/* What --json and --csv ask for. It is a usage error to give both. */
bool print_style(const CommandLine *line, PrintStyle *style, Error *error);

/* A command's own way to lay out a reply as text. */
typedef void ReplyLayout(Page *page, yajl_val reply);
/* `json` is the reply. With PRINT_TEXT a `layout` other than NULL replaces the generic one. Fails
 * if stdout does not take it all. */
bool print_reply(const char *json, PrintStyle style, ReplyLayout *layout, Error *error);

/* Prints one of tracyd's own descriptions, escaped for a cell of a Markdown table. */
void print_markdown(const char *text);
/* Prints such a description broken into lines, which begin in column `indent`. */
void print_paragraph(const char *text, size_t indent);

/* Flushes stdout, and fails if any write to it did. */
bool print_finish(Error *error);

#endif
