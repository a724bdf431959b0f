/* The command that describes the tools, for a terminal or as the reference page. */
#include "cli/print.h"
#include "tools/args.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Prints what the argument may be, and what it is if left out. */
static void print_values(const Arg *arg, const char *quote)
{
    for (const char *choice = arg->choices; choice && *choice; choice += *choice == '|') {
        int size = (int)strcspn(choice, "|");
        printf("%s%s%.*s%s", choice == arg->choices ? "" : ", ", quote, size, choice, quote);
        choice += size;
    }
    if (!arg->choices)
        fputs(args_type_name(arg->type), stdout);
    if (arg->max >= 1e9)
        printf(" from %.15g", arg->min);
    else if (arg->min != 0 || arg->max != 0)
        printf(" from %.15g to %.15g", arg->min, arg->max);
    if (arg->required)
        fputs("; required", stdout);
    else if (arg->fallback)
        printf("; default %s%s%s", quote, arg->fallback, quote);
}

static void print_page_section(const Tool *tool)
{
    printf("\n## %s\n\n", tool->name);
    print_markdown(tool->description);
    printf("\n\n%s\n", tool->flags & TOOL_DESTRUCTIVE     ? "It can discard or replace data."
                       : tool->flags & TOOL_CHANGES_STATE ? "It changes state."
                                                          : "It only reads.");
    if (tool->args && tool->args->name)
        printf("\n| Argument | Value | Meaning |\n|---|---|---|\n");
    for (const Arg *arg = tool->args; arg && arg->name; arg++) {
        printf("| `%s` | ", arg->name);
        print_values(arg, "`");
        fputs(" | ", stdout);
        print_markdown(arg->help);
        fputs(" |\n", stdout);
    }
}

static void print_page(void)
{
    printf("# Tools\n\n"
           "<!-- Generated from the table of tools by `make docs`. -->\n\n"
           "Each tool is served at `POST /tools/NAME`, over MCP, and by `tracyd call NAME`. Times "
           "are integer\nnanoseconds from the start of the capture.\n\n"
           "| Tool | Purpose |\n|---|---|\n");
    for (size_t i = 0; i < tool_count; i++)
        printf("| [`%s`](#%s) | %s |\n", tool_table[i]->name, tool_table[i]->name,
               tool_table[i]->title);
    for (size_t i = 0; i < tool_count; i++)
        print_page_section(tool_table[i]);
}

static void print_tool(const Tool *tool)
{
    printf("%s: %s\n\n", tool->name, tool->title);
    print_paragraph(tool->description, 0);
    if (tool->args && tool->args->name)
        printf("\nArguments:\n");
    for (const Arg *arg = tool->args; arg && arg->name; arg++) {
        printf("  %s=  (", arg->name);
        print_values(arg, "");
        printf(")\n");
        print_paragraph(arg->help, 8);
    }
}

static int run_tools(CommandLine *line)
{
    Error error;
    const Tool *tool = line->word_count ? tool_find(line->words[0], &error) : NULL;
    if (line->word_count && !tool)
        return usage_error(line->command, "%s", error.message);
    if (tool)
        (flag_value(line, "markdown") ? print_page_section : print_tool)(tool);
    else if (flag_value(line, "markdown"))
        print_page();
    else
        for (size_t i = 0; i < tool_count; i++)
            printf("%-20s %s\n", tool_table[i]->name, tool_table[i]->title);
    return print_finish(&error) ? EXIT_SUCCESS : report_error(&error, EXIT_FAILURE);
}

const Command tools_command = {
    .name = "tools",
    .usage = "[TOOL] [OPTION...]",
    .summary = "List the tools, or describe one and its arguments",
    .flags = (const Flag[]){{"markdown", .help = "Print the reference page"}, {0}},
    .max_words = 1,
    .run = run_tools,
};
