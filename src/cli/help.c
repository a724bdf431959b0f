/* The command that prints help, and the pages that come from the same tables. */
#include "cli/print.h"
#include "sql/tables.h"

#include <stdio.h>
#include <stdlib.h>

static void print_settings_page(void)
{
    printf("# Settings\n\n"
           "<!-- Generated from the table of settings by `make docs`. -->\n\n"
           "Each setting is a flag of `tracyd serve` and an environment variable; the flag wins. "
           "Seconds may be\nfractional. A bad value stops start-up with a message.\n\n"
           "| Flag | Variable | Default | Meaning |\n|---|---|---|---|\n");
    for (const Setting *setting = setting_table; setting < setting_table + setting_count;
         setting++) {
        if (setting->flag)
            printf("| `--%s` ", setting->flag);
        printf("%s| `%s` | %s | ", setting->flag ? "" : "| ", setting->variable,
               setting->fallback ? setting->fallback : "");
        print_markdown(setting->help);
        fputs(" |\n", stdout);
    }
}

static void print_sql_tables(void)
{
    printf("## Tables\n\n<!-- Generated from the tables' declarations by `make docs`. -->\n");
    for (size_t i = 0; i < sql_table_count; i++) {
        printf("\n### %s\n\n", sql_tables[i]->name);
        print_markdown(sql_tables[i]->help);
        printf(".\n\n| Column | Type | Meaning |\n|---|---|---|\n");
        for (const SqlColumn *column = sql_tables[i]->columns; column->name; column++) {
            printf("| `%s` | %s | ", column->name, sql_type_name(column->decoder->type));
            print_markdown(column->help);
            fputs(" |\n", stdout);
        }
    }
}

/* Prints a request, if any, and then a line of text that roff takes for nothing but text. */
static void print_roff(const char *request, const char *format, ...) PRINTF_LIKE(2, 3);
static void print_roff(const char *request, const char *format, ...)
{
    char text[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fputs(request, stdout);
    if (text[0] == '.')
        fputs("\\&", stdout);
    for (const char *at = text; *at; at++) {
        const char *escape = *at == '-'    ? "\\-"
                             : *at == '\\' ? "\\e"
                             : *at == '\'' ? "\\(aq"
                                           : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*at == '\n' ? ' ' : *at);
    }
    putchar('\n');
}

static void print_man_command(const Command *command)
{
    print_roff(".SS\n", "tracyd %s %s", command->name, command->usage);
    print_roff("", "%s.", command->summary);
    if (command->details)
        print_roff("", "%s", command->details);
    for (const Flag *flag = command->flags; flag && flag->name; flag++) {
        char letter[] = {'-', flag->letter, ',', ' ', '\0'};
        print_roff(".TP\n", "%s--%s%s%s", flag->letter ? letter : "", flag->name,
                   flag->value ? " " : "", flag->value ? flag->value : "");
        print_roff("", "%s", flag->help);
    }
    const char *lead = ".PP\nIt takes these settings as flags:\n";
    for (const Setting *setting = setting_table; setting < setting_table + setting_count;
         setting++) {
        if (command_takes_setting(command, setting)) {
            print_roff(lead, "--%s", setting->flag);
            lead = "";
        }
    }
}

static void print_man_page(void)
{
    printf(".\\\" Generated from the tables of commands and settings by make docs.\n"
           ".TH TRACYD 1 \"\" tracyd \"User Commands\"\n"
           ".nh\n.ad l\n"
           ".SH NAME\ntracyd \\- hold Tracy profiler captures and answer questions about them\n"
           ".SH SYNOPSIS\n.B tracyd\n.I COMMAND\n.RI [ OPTION ...]\n"
           ".br\n.B tracyd \\-\\-version\n"
           ".SH DESCRIPTION\n"
           "tracyd loads Tracy captures and Chrome traces, and records running programs.\n"
           "Its server offers tools to analyse them over HTTP and MCP.\n"
           "The commands that take a file need no server.\n"
           "Every command has \\-\\-help.\n"
           ".SH COMMANDS\n");
    for (const Command *const *command = command_table; *command; command++)
        print_man_command(*command);
    printf(".SH ENVIRONMENT\nThese are the settings. A flag wins over its variable.\n");
    for (const Setting *setting = setting_table; setting < setting_table + setting_count;
         setting++) {
        print_roff(".TP\n", "%s%s%s", setting->variable, setting->flag ? ", --" : "",
                   setting->flag ? setting->flag : "");
        print_roff("", "%s%s%s.", setting->help, setting->fallback ? ". The default is " : "",
                   setting->fallback ? setting->fallback : "");
    }
    printf(".SH FILES\n.TP\n.I $XDG_STATE_HOME/tracyd\n"
           "The state folder: tracyd.pid, tracyd.port, tracyd.log, crash.log, the catalog and the\n"
           "recordings.\n"
           ".SH EXIT STATUS\n"
           "0 on success, 1 on failure and 2 on a usage error, unless a command says otherwise.\n");
}

static int run_help(CommandLine *line)
{
    Error error;
    const Command *command = line->word_count ? command_find(line->words[0], &error) : NULL;
    if (line->word_count && !command)
        return usage_error(NULL, "%s", error.message);
    if (command)
        command_print_help(command);
    else if (flag_value(line, "man"))
        print_man_page();
    else if (flag_value(line, "settings"))
        print_settings_page();
    else if (flag_value(line, "sql"))
        print_sql_tables();
    else
        command_print_list(stdout);
    return print_finish(&error) ? EXIT_SUCCESS : report_error(&error, EXIT_FAILURE);
}

const Command help_command = {
    .name = "help",
    .usage = "[COMMAND] [OPTION...]",
    .summary = "List the commands, or describe one",
    .flags = (const Flag[]){{"man", .help = "Print the man page"},
                            {"settings", .help = "Print the page of settings, in Markdown"},
                            {"sql", .help = "Print the SQL tables and their columns, in Markdown"},
                            {0}},
    .max_words = 1,
    .run = run_help,
};
