#include "server/supervise/health.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "server/supervise/crash.h"
#include "sql/guard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REGISTRY_PATIENCE (2 * NS_PER_S)
#define SWEEP_PATIENCE (30 * NS_PER_S)

bool health_check(const Health *health, Service *service, int64_t now, ServiceStatus *status,
                  Error *error)
{
    if (!service_status(service, REGISTRY_PATIENCE, status)) {
        *status = (ServiceStatus){0};
        return fail(error, ERROR_NOT_READY,
                    "the registry has been locked for over %s. Restart the server",
                    format_duration(REGISTRY_PATIENCE).text);
    }
    if (crash_is_under_way())
        return fail(error, ERROR_NOT_READY, "the server is dying of a fatal signal. See crash.log");
    if (health->stopping)
        return fail(error, ERROR_NOT_READY, "the server is stopping");
    int64_t overdue = now - health->sweep_due;
    return overdue < SWEEP_PATIENCE ||
           fail(error, ERROR_NOT_READY, "the sweeper is stuck, %s overdue. Restart the server",
                format_duration(overdue).text);
}

static double resident_bytes(void)
{
    char line[128];
    read_short_file("/proc/self/statm", line, sizeof line);
    const char *second = strchr(line, ' ');
    return second ? strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

void health_log_heartbeat(const Health *health, Service *service)
{
    ServiceStatus status;
    Error error;
    int64_t now = clock_now();
    bool healthy = health_check(health, service, now, &status, &error);
    log_line("heartbeat uptime_s=%.1f instances=%zu connected=%zu tasks=%zu memory_mb=%.1f "
             "rss_mb=%.1f evictions=%llu calls=%llu self_ping=%s%s%s",
             ns_to_seconds(now - service->started), status.instances, status.connected,
             status.tasks, (double)status.memory_bytes / MIB, resident_bytes() / MIB,
             (unsigned long long)status.evictions, (unsigned long long)status.calls,
             health->self_ping_failed ? "failed" : "ok",
             healthy ? "" : " unhealthy: ", healthy ? "" : error.message);
}

void metric_write(Buffer *out, const char *name, const char *help, double value)
{
    const char *suffix = strrchr(name, '_');
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n%s %.16g\n", name, help, name,
                  suffix && strcmp(suffix, "_total") == 0 ? "counter" : "gauge", name, value);
}

void health_write_metrics(const Health *health, Service *service, Buffer *out)
{
    ServiceStatus status;
    Error unused;
    int64_t now = clock_now();
    bool healthy = health_check(health, service, now, &status, &unused);
    const struct {
        const char *name, *help;
        double value;
    } metrics[] = {
        {"tracyd_healthy", "1 while /healthz answers 200.", healthy},
        {"tracyd_self_ping_ok", "1 if the latest self-ping succeeded.", !health->self_ping_failed},
        {"tracyd_uptime_seconds", "Time since start-up.", ns_to_seconds(now - service->started)},
        {"tracyd_instances", "Instances held.", (double)status.instances},
        {"tracyd_connected_instances", "Instances with a live target.", (double)status.connected},
        {"tracyd_loading_instances", "Instances being loaded.", (double)status.loading},
        {"tracyd_tasks", "Background tasks.", (double)status.tasks},
        {"tracyd_memory_bytes", "Memory charged to the budget.", (double)status.memory_bytes},
        {"tracyd_memory_limit_bytes", "The memory budget.", (double)status.memory_limit},
        {"tracyd_disk_bytes", "Disk space used under the quota.", (double)status.disk_bytes},
        {"tracyd_spilled_bytes", "Data that has moved from memory to disk.",
         (double)status.spilled_bytes},
        {"tracyd_scratch_bytes", "Scratch files of queries.", (double)guard_scratch_bytes()},
        {"tracyd_only_copies", "Instances with no copy on disk.", (double)status.only_copies},
        {"tracyd_unkeepable_captures", "Only copies that the disk could not take.",
         (double)status.unkeepable},
        {"tracyd_evictions_total", "Instances evicted.", (double)status.evictions},
        {"tracyd_calls_total", "Tool calls.", (double)status.calls},
        {"tracyd_failed_calls_total", "Tool calls that failed.", (double)status.failed_calls},
        {"process_resident_memory_bytes", "Resident memory.", resident_bytes()},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        metric_write(out, metrics[i].name, metrics[i].help, metrics[i].value);
}
