#include "client/launch.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_PATIENCE (45 * NS_PER_S)

enum { POLL_PERIOD_MS = 20, EXIT_CANNOT_RUN = 127 };

static bool has_flag_value(const Settings *settings, const Setting *setting)
{
    const void *field = (const char *)settings + setting->offset;
    return setting->flag && (setting->type != SETTING_TEXT || *(const char *const *)field);
}

/* NULL when out of memory. */
static char **serve_arguments(Budget *budget, const char *program, const Settings *settings)
{
    char **words = mem_zeroed(budget, setting_count + 3, sizeof *words);
    if (!words)
        return NULL;
    size_t count = 0;
    words[count++] = (char *)program;
    words[count++] = "serve";
    for (const Setting *setting = setting_table; setting < setting_table + setting_count;
         setting++) {
        if (!has_flag_value(settings, setting))
            continue;
        Buffer word = {.budget = budget};
        buffer_printf(&word, "--%s=", setting->flag);
        settings_format(settings, setting, &word);
        if (word.failed)
            return NULL;
        words[count++] = word.data;
    }
    return words;
}

/* Runs after a fork. Forking again leaves the server outside the caller's session and its tree of
 * processes, both of which an MCP host ends. */
static _Noreturn void become_server(char **words, int complaints)
{
    if (setsid() < 0 || fork() != 0)
        _exit(0);
    int nothing = open("/dev/null", O_RDWR);
    dup2(complaints, STDERR_FILENO);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    execv(words[0], words);
    _exit(EXIT_CANNOT_RUN);
}

/* Returns a pipe from the server's stderr, or -1. */
static int spawn_server(char **words, Error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        error_set_errno(error, errno, "cannot start the server");
        return -1;
    }
    pid_t child = fork();
    if (child == 0)
        become_server(words, ends[1]);
    if (child < 0) {
        error_set_errno(error, errno, "cannot start the server");
        close(ends[0]);
    } else {
        waitpid(child, NULL, 0);
    }
    close(ends[1]);
    return child < 0 ? -1 : ends[0];
}

/* Returns false once the server has exited. */
static bool collect_output(int fd, Buffer *output)
{
    if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, POLL_PERIOD_MS) <= 0)
        return true;
    char block[512];
    ssize_t size = read(fd, block, sizeof block);
    if (size > 0)
        buffer_add(output, block, (size_t)size);
    return size > 0;
}

/* Ours may exit because it lost a race to another, which does as well. */
static bool wait_for_server(Client *client, const char *state_dir, int fd, Buffer *output,
                            Error *error)
{
    bool alive = true;
    for (int64_t deadline = clock_now() + START_PATIENCE; alive && clock_now() < deadline;) {
        alive = collect_output(fd, output);
        if (client_probe(client, state_dir, error) == SERVER_HEALTHY)
            return true;
    }
    return fail(error, ERROR_IO, "the server did not start. Run `tracyd serve` to see why. %.*s",
                (int)output->size - (output->size > 0), buffer_text(output));
}

static bool launch(Budget *budget, Client *client, const char *program, const Settings *settings,
                   Error *error)
{
    char **words = serve_arguments(budget, program, settings);
    if (!words)
        return fail_memory(error, budget);
    int fd = spawn_server(words, error);
    if (fd < 0)
        return false;
    Buffer output = {.budget = budget};
    bool started = wait_for_server(client, settings->state_dir, fd, &output, error);
    close(fd);
    return started;
}

bool launch_server_if_needed(Client *client, const char *program, const Settings *settings,
                             Error *error)
{
    if (client_probe(client, settings->state_dir, error) != SERVER_HEALTHY) {
        Budget *budget = budget_new(NULL, MIB);
        bool started =
            budget ? launch(budget, client, program, settings, error) : fail_memory(error, NULL);
        budget_release(budget);
        if (!started)
            return false;
    }
    return token_read(&client->token, settings, error);
}
