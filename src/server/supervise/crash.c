/* All but crash_handler_install runs in signal handlers: no allocation, no locks, no stdio. */
#include "server/supervise/crash.h"

#include "base/budget.h"
#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "server/supervise/symbols.h"

#include <dirent.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* Asks a thread for its backtrace. By default it is ignored, so a stray one does no harm. */
#define REPORT_SIGNAL SIGURG

enum {
    MAX_FRAMES = 64,
    HANDLER_FRAMES = 3, /* collect_frames, the handler and the kernel's trampoline */
    THREAD_PATIENCE_MS = 1000,
    REPORT_PATIENCE_S = 20,
    RESERVED_DESCRIPTORS = 4
};

static const struct {
    int number;
    const char *name;
} fatal_signals[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGILL, "SIGILL"},
                     {SIGFPE, "SIGFPE"},   {SIGABRT, "SIGABRT"}, {SIGSYS, "SIGSYS"},
                     {SIGTRAP, "SIGTRAP"}, {SIGQUIT, "SIGQUIT"}};

typedef struct {
    void *frames[MAX_FRAMES]; /* ends early with NULL */
} Backtrace;

static char report_path[PATH_MAX];
static int reserve[RESERVED_DESCRIPTORS]; /* given up for the report, in case none is left */
static atomic_int report_fd = STDERR_FILENO;
static atomic_int fatal_signal;
static atomic_int asked_thread; /* that thread resets it when it has reported */
static _Thread_local sigjmp_buf *volatile recovery;

static void put(const char *text)
{
    write_all(report_fd, text, strlen(text));
}

static void put_number(const char *prefix, uint64_t value, unsigned base)
{
    char digits[24], *at = digits + sizeof digits;
    *--at = '\0';
    do {
        *--at = "0123456789abcdef"[value % base];
        value /= base;
    } while (value);
    put(prefix);
    put(at);
}

/* Unwinding a damaged stack may fault. The frames found until then are kept. */
static __attribute__((noinline)) void collect_frames(Backtrace *trace)
{
    sigjmp_buf here;
    *trace = (Backtrace){0};
    if (sigsetjmp(here, true) == 0) {
        recovery = &here;
        backtrace(trace->frames, MAX_FRAMES);
    }
    recovery = NULL;
}

static void put_frame(size_t depth, uintptr_t address)
{
    /* An outer frame holds a return address, which may be past the end of the caller. */
    Symbol symbol;
    symbol_find(address - (depth > 0), &symbol);
    put_number("  #", depth, 10);
    put(" ");
    put(symbol.function[0] ? symbol.function : "??");
    put(" (");
    put(symbol.file);
    put_number("+0x", symbol.address_in_file, 16);
    put(")\n");
}

static void put_this_thread(const Backtrace *trace, const char *remark)
{
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    put_number("\nthread ", (uint64_t)gettid(), 10);
    put(" \"");
    put(name);
    put("\"");
    put(remark);
    if (*thread_activity()) {
        put(", running ");
        put(thread_activity());
    }
    put("\n");
    for (size_t i = HANDLER_FRAMES; i < MAX_FRAMES; i++)
        if (trace->frames[i])
            put_frame(i - HANDLER_FRAMES, (uintptr_t)trace->frames[i]);
    if (trace->frames[MAX_FRAMES - 1])
        put("  (outer frames left out)\n");
}

static void on_report_signal(int number)
{
    (void)number;
    if (asked_thread != gettid())
        return;
    int saved_errno = errno, self = gettid();
    Backtrace trace;
    collect_frames(&trace);
    put_this_thread(&trace, "");
    atomic_compare_exchange_strong(&asked_thread, &self, 0);
    errno = saved_errno;
}

static void ask_thread(pid_t thread)
{
    asked_thread = thread;
    for (int waited = 0; asked_thread && waited < THREAD_PATIENCE_MS; waited++) {
        if (tgkill(getpid(), thread, waited ? 0 : REPORT_SIGNAL) != 0)
            return; /* it has ended */
        poll(NULL, 0, 1);
    }
    if (atomic_exchange(&asked_thread, 0)) {
        put_number("\nthread ", (uint64_t)thread, 10);
        put(" did not answer\n");
    }
}

static void ask_other_threads(void)
{
    _Alignas(struct dirent64) char entries[4096];
    int fd = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (ssize_t size; fd >= 0 && (size = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const struct dirent64 *)(entries + at);
            pid_t thread = 0;
            for (const char *digit = entry->d_name; *digit >= '0' && *digit <= '9'; digit++)
                thread = thread * 10 + (*digit - '0');
            if (thread && thread != gettid())
                ask_thread(thread);
            at += entry->d_reclen;
        }
    }
}

static void put_heading(const siginfo_t *info)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    put("=== tracyd " PACKAGE_VERSION " got ");
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (fatal_signals[i].number == info->si_signo)
            put(fatal_signals[i].name);
    if (info->si_code > 0)
        put_number(" at address 0x", (uintptr_t)info->si_addr, 16);
    else
        put_number(" from pid ", (uint64_t)info->si_pid, 10);
    put_number("; pid ", (uint64_t)getpid(), 10);
    put_number(", Unix time ", (uint64_t)now.tv_sec, 10);
    put("\n");
}

static void die(int unused)
{
    (void)unused;
    sigaction(fatal_signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t fatal; /* a sanitizer runs handlers with every signal blocked */
    sigemptyset(&fatal);
    sigaddset(&fatal, fatal_signal);
    pthread_sigmask(SIG_UNBLOCK, &fatal, NULL);
    raise(fatal_signal);
    _exit(128 + fatal_signal);
}

static void open_report(void)
{
    for (size_t i = 0; i < RESERVED_DESCRIPTORS; i++)
        close(reserve[i]);
    int fd = open(report_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd >= 0)
        report_fd = fd;
}

static void on_fatal_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (recovery)
        siglongjmp(*recovery, 1);
    if (!atomic_compare_exchange_strong(&fatal_signal, &(int){0}, number))
        for (;;)
            pause(); /* the first thread to crash reports on this one too, and ends the process */

    /* Whatever goes wrong with the report, the process dies of the first signal. */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = die, .sa_flags = SA_ONSTACK}, NULL);
    alarm(REPORT_PATIENCE_S);

    open_report();
    put_heading(info);
    Backtrace trace;
    collect_frames(&trace);
    put_this_thread(&trace, " got the signal");
    ask_other_threads();
    put("=== end of report\n\n");

    report_fd = STDERR_FILENO;
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1) {
        put("tracyd: fatal signal; see ");
        put(report_path);
        put("\n");
    }
    die(number);
}

bool crash_is_under_way(void)
{
    return fatal_signal != 0;
}

void crash_handler_install(const char *path)
{
    text_copy(report_path, sizeof report_path, path);
    for (size_t i = 0; i < RESERVED_DESCRIPTORS; i++)
        reserve[i] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    thread_prepare();
    /* The first backtrace loads the unwinder, which allocates. */
    Backtrace unused;
    collect_frames(&unused);

    struct sigaction report = {.sa_handler = on_report_signal, .sa_flags = SA_ONSTACK | SA_RESTART};
    sigaction(REPORT_SIGNAL, &report, NULL);
    struct sigaction fatal = {.sa_sigaction = on_fatal_signal,
                              .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i].number, &fatal, NULL);
}
