#include "base/thread.h"

#include "base/text.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define SIGNAL_STACK_SIZE ((size_t)128 * 1024)

typedef struct {
    const char *name;
    void (*run)(void *);
    void *context;
} Launch;

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t stack_key;
static _Thread_local bool prepared;
static _Thread_local char activity[160];

static void drop_signal_stack(void *stack)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(stack, SIGNAL_STACK_SIZE);
}

static void create_key(void)
{
    pthread_key_create(&stack_key, drop_signal_stack);
}

void thread_prepare(void)
{
    if (prepared)
        return;
    prepared = true;
    /* A sanitizer may have installed its own. */
    stack_t current;
    if (sigaltstack(NULL, &current) != 0 || !(current.ss_flags & SS_DISABLE))
        return;
    void *stack =
        mmap(NULL, SIGNAL_STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED)
        return;
    pthread_once(&key_once, create_key);
    pthread_setspecific(stack_key, stack);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}

static void *enter(void *argument)
{
    Launch launch = *(Launch *)argument;
    free(argument);
    pthread_setname_np(pthread_self(), launch.name);
    thread_prepare();
    launch.run(launch.context);
    return NULL;
}

bool thread_start(pthread_t *thread, const char *name, void (*run)(void *), void *context,
                  Error *error)
{
    Launch *launch = malloc(sizeof *launch);
    int failure = ENOMEM;
    if (launch) {
        *launch = (Launch){name, run, context};
        failure = pthread_create(thread, NULL, enter, launch);
    }
    if (!failure)
        return true;
    free(launch);
    return fail_errno(error, failure, "cannot start a %s thread", name);
}

void helper_threads_start(HelperThreads *helpers, const char *name, size_t count,
                          void (*run)(void *), void *contexts, size_t context_size)
{
    Error unused;
    helpers->count = 0;
    while (helpers->count < count && helpers->count < MOST_HELPER_THREADS &&
           thread_start(&helpers->threads[helpers->count], name, run,
                        (char *)contexts + helpers->count * context_size, &unused))
        helpers->count++;
}

void helper_threads_join(HelperThreads *helpers)
{
    while (helpers->count > 0)
        pthread_join(helpers->threads[--helpers->count], NULL);
}

void thread_set_activity(const char *what, const char *subject)
{
    char text[sizeof activity];
    snprintf(text, sizeof text, "%s%s%s", what ? what : "", subject ? " " : "",
             subject ? subject : "");
    text_printable(activity, sizeof activity, text);
}

const char *thread_activity(void)
{
    return activity;
}

unsigned thread_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}
