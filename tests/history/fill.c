/* For the benchmark: fill FIRST END adds those of a series of made-up runs to the project "bench",
 * in the history that the environment names. They have summaries and no captures.
 *
 * Each has 2,000 zones, which vary by 3% from run to run and are up to twice as slow in one run of
 * a hundred. Every hundredth zone gets 25% slower once in each thousand runs. */
#include "base/clock.h"
#include "base/text.h"
#include "history/summaries.h"
#include "service/settings.h"

#include <stdio.h>

enum { ZONES = 2000, RUNS_AT_ONCE = 50 };

static char names[ZONES][16];
static const char *histograms[ZONES];

static RunItem make_item(size_t zone, size_t run)
{
    double noise = 0.06 * (drand48() + drand48() + drand48() - 1.5);
    size_t steps = zone % 100 ? 0 : (run + 50 + zone * 9 / 20) / 1000;
    double ns = (double)(1000 + zone * 50) * exp(noise) * pow(1.25, (double)steps);
    ns = round(ns * (drand48() < 0.01 ? 1 + drand48() : 1));
    double count = (double)(100 + zone), reach = round(ns / 100);
    CallTimes times = {ns * count * 1.2, ns * 9, reach,      ns * 1.1,  ns * 1.1 - reach,
                       ns * 1.1 + reach, ns,     ns - reach, ns + reach};
    return (RunItem){
        SUBJECT_ZONES,          names[zone],       names[zone],          NULL,
        .count = count,         .peak_bytes = NAN, .unfreed_bytes = NAN, .threads = NAN,
        .times = {times, times}};
}

static bool make_run(Budget *budget, size_t number, Run *run)
{
    Buffer labels = {budget}, file = {budget};
    buffer_printf(&labels, "branch=main\ncommit=%040zx\ntestbed=bench", number);
    *run = (Run){.captured_ns = (1767225600 + (int64_t)number * 3600) * NS_PER_S,
                 .project = "bench",
                 .labels = labels.data,
                 .program = "bench",
                 .host = "runner",
                 .machine = "",
                 .summary = {.frames = 100, .has_switches = 1},
                 .histograms = histograms};
    snprintf(run->digest.checksum, CHECKSUM_SIZE, "%032zx", number);
    run_make_id(run);
    buffer_printf(&file, "%s.tracy", run->id);
    run->file = file.data;
    for (size_t zone = 0; zone < ZONES; zone++)
        if (!vec_push(budget, &run->summary.items, make_item(zone, number)))
            return false;
    return !labels.failed && !file.failed;
}

static bool add_runs(const Settings *settings, size_t first, size_t count, Error *error)
{
    Budget *budget = budget_new(NULL, 0);
    Run runs[RUNS_AT_ONCE];
    History history;
    bool going = budget != NULL;
    for (size_t i = 0; going && i < count; i++)
        going = make_run(budget, first + i, &runs[i]);
    going = (going || fail_memory(error, budget)) &&
            history_open(&history, &(EngineOptions){&settings->history, true, budget}, error);
    if (going) {
        going = summaries_write(&history, runs, count) && runs_append(&history, runs, count);
        history_close(&history);
    }
    budget_release(budget);
    return going;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return fputs("usage: fill FIRST END\n", stderr), 2;
    size_t first = strtoul(argv[1], NULL, 10), end = strtoul(argv[2], NULL, 10);
    srand48((long)first);
    for (size_t zone = 0; zone < ZONES; zone++) {
        snprintf(names[zone], sizeof names[zone], "zone %04zu", zone);
        histograms[zone] = "8192:12 10240:830 12288:112 14336:21 16384:9 20480:3 28672:1 81920:1";
    }
    static Settings settings;
    static const bool given[256];
    static Error error;
    settings_init(&settings);
    bool going =
        settings_read_environment(&settings, given, &error) && settings_finish(&settings, &error);
    for (; going && first < end; first += RUNS_AT_ONCE)
        going = add_runs(&settings, first, end - first < RUNS_AT_ONCE ? end - first : RUNS_AT_ONCE,
                         &error);
    if (!going)
        error_print(stderr, "fill", &error);
    return !going;
}
