#include "cli/command.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SETTINGS = 64, KEEP_GOING = -1 };

const Command *const command_table[] = {
#define COMMAND(name) &name##_command,
#include "cli/list.h"
#undef COMMAND
    NULL,
};

const Command *command_find(const char *name, Error *error)
{
    NearMatches near = {.wanted = name};
    for (const Command *const *command = command_table; *command; command++) {
        if (strcmp((*command)->name, name) == 0)
            return *command;
        near_consider(&near, (*command)->name);
    }
    error_set(error, ERROR_INVALID_ARGUMENT, "unknown command \"%.100s\".", name);
    near_suggest(&near, error);
    return NULL;
}

void command_print_list(FILE *out)
{
    fprintf(out, "Usage: tracyd COMMAND [OPTION...]\n\n"
                 "Holds Tracy profiler captures and answers questions about them.\n\nCommands:\n");
    for (const Command *const *command = command_table; *command; command++)
        fprintf(out, "  %-12s %s\n", (*command)->name, (*command)->summary);
    fprintf(out, "\nSee 'tracyd COMMAND --help' and 'tracyd --version'.\n");
}

int report_error(const Error *error, int status)
{
    error_print(stderr, "tracyd", error);
    return status;
}

int usage_error(const Command *command, const char *format, ...)
{
    Error error;
    va_list args;
    va_start(args, format);
    vsnprintf(error.message, sizeof error.message, format, args);
    va_end(args);
    report_error(&error, EXIT_USAGE);
    fprintf(stderr, "Try 'tracyd %s%s--help'.\n", command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

bool command_takes_setting(const Command *command, const Setting *setting)
{
    if (!command->settings || !setting->flag)
        return false;
    char list[256], word[64];
    snprintf(list, sizeof list, " %s ", command->settings);
    snprintf(word, sizeof word, " %s ", setting->flag);
    return strcmp(command->settings, "*") == 0 || strstr(list, word);
}

void command_print_help(const Command *command)
{
    printf("Usage: tracyd %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    if (command->details)
        printf("%s\n", command->details);
    printf("\nOptions:\n");
    for (const Flag *flag = command->flags; flag && flag->name; flag++) {
        if (flag->letter)
            printf("  -%c,", flag->letter);
        printf("%s--%s%s%s\n        %s\n", flag->letter ? " " : "  ", flag->name,
               flag->value ? " " : "", flag->value ? flag->value : "", flag->help);
    }
    for (const Setting *setting = setting_table; setting < setting_table + setting_count; setting++)
        if (command_takes_setting(command, setting))
            printf("  --%s %s  (%s%s%s)\n        %s\n", setting->flag,
                   setting->type == SETTING_TEXT ? "TEXT" : "N", setting->variable,
                   setting->fallback ? ", default " : "",
                   setting->fallback ? setting->fallback : "", setting->help);
    printf("  -h, --help\n        Show this text\n");
}

typedef struct {
    CommandLine line;
    bool given[MAX_SETTINGS];
    char **rest; /* the arguments still to read, ending with NULL */
} Parser;

static bool names_flag(const char *word, const char *name, char letter)
{
    size_t size = strcspn(word, "=");
    if (word[1] != '-')
        return letter && word[1] == letter && size == 2;
    return size == strlen(name) + 2 && strncmp(word + 2, name, size - 2) == 0;
}

static const char *take_value(Parser *parser, const char *word)
{
    const char *equals = strchr(word, '=');
    return equals ? equals + 1 : *parser->rest ? *parser->rest++ : NULL;
}

static int parse_flag(Parser *parser, const char *word)
{
    const Command *command = parser->line.command;
    for (const Flag *flag = command->flags; flag && flag->name; flag++) {
        if (!names_flag(word, flag->name, flag->letter))
            continue;
        if (!flag->value && strchr(word, '='))
            return usage_error(command, "--%s takes no value", flag->name);
        const char *value = flag->value ? take_value(parser, word) : "";
        parser->line.values[flag - command->flags] = value;
        return value ? KEEP_GOING : usage_error(command, "%s needs a value", word);
    }
    for (size_t i = 0; i < setting_count; i++) {
        const Setting *setting = &setting_table[i];
        if (!command_takes_setting(command, setting) || !names_flag(word, setting->flag, 0))
            continue;
        const char *value = take_value(parser, word);
        if (!value)
            return usage_error(command, "%s needs a value", word);
        char source[64];
        snprintf(source, sizeof source, "--%s", setting->flag);
        Error error;
        parser->given[i] = true;
        return settings_parse(&parser->line.settings, setting, source, value, &error)
                   ? KEEP_GOING
                   : usage_error(command, "%s", error.message);
    }
    if (names_flag(word, "help", 'h')) {
        command_print_help(command);
        return EXIT_SUCCESS;
    }
    return usage_error(command, "unknown option %s", word);
}

/* An SQL comment starts with dashes too. */
static bool looks_like_flag(const char *word)
{
    return word[0] == '-' && word[1] && strcspn(word, " \n") >= strcspn(word, "=");
}

int command_run(const Command *command, int argc, char **argv)
{
    Parser parser = {.line = {.command = command, .words = argv}, .rest = argv};
    CommandLine *line = &parser.line;
    settings_init(&line->settings);
    bool reads_flags = true;
    while (parser.rest < argv + argc && *parser.rest) {
        char *word = *parser.rest++;
        if (reads_flags && strcmp(word, "--") == 0) {
            reads_flags = false;
        } else if (reads_flags && looks_like_flag(word)) {
            int status = parse_flag(&parser, word);
            if (status != KEEP_GOING)
                return status;
        } else {
            line->words[line->word_count++] = word;
            reads_flags &= !command->words_end_flags;
        }
    }
    line->words[line->word_count] = NULL;
    if (line->word_count < command->min_words)
        return usage_error(command, "usage: tracyd %s %s", command->name, command->usage);
    if (command->max_words >= 0 && line->word_count > command->max_words)
        return usage_error(command, "unexpected argument %s", line->words[command->max_words]);

    Error error;
    if (!settings_read_environment(&line->settings, parser.given, &error) ||
        !settings_finish(&line->settings, &error))
        return report_error(&error, EXIT_USAGE);
    return command->run(line);
}

const char *flag_value(const CommandLine *line, const char *name)
{
    for (const Flag *flag = line->command->flags; flag && flag->name; flag++)
        if (strcmp(flag->name, name) == 0)
            return line->values[flag - line->command->flags];
    return NULL;
}
