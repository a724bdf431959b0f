#include "tools/history/history_call.h"

#include "base/clock.h"
#include "base/text.h"
#include "history/summaries.h"

enum { USUAL_BASE_RUNS = 10 };

bool call_open_history(Call *call, bool creates, History *history)
{
    EngineOptions options = {&call->service->settings.history, creates, call->budget,
                             call->progress};
    return history_open(history, &options, call->error);
}

bool call_labels(Call *call, const char *argument, const char **labels)
{
    *labels = "";
    const cJSON *label, *list = arg_strings(call, argument);
    cJSON_ArrayForEach (label, list)
        if (!labels_add(call->budget, labels, label->valuestring, call->error))
            return false;
    return true;
}

void json_labels(Json *json, const char *key, const char *labels)
{
    char label[LABEL_SIZE];
    json_array(json, key);
    while (labels_next(&labels, label))
        json_string(json, NULL, label);
    json_end_array(json);
}

/* Appends the rest of the line of a host's description that begins with `start`. */
static void add_host_line(Buffer *out, const char *host_info, const char *start, const char *before,
                          const char *after)
{
    const char *found = text_after(strstr(host_info, start), start);
    if (!found)
        return;
    found += strspn(found, " ");
    size_t size = strcspn(found, "\r\n");
    while (size && found[size - 1] == ' ')
        size--;
    buffer_add_text(out, out->size ? before : "");
    text_add_utf8(out, found, utf8_prefix(found, size, 200));
    buffer_add_text(out, after);
}

bool call_describe_run(Call *call, Run *run)
{
    const Trace *trace = call->trace;
    run->is_partial = trace->partial;
    run->program = run->host = run->machine = "";
    for (size_t i = 0; i < trace->processes.count; i++) {
        const Process *process = &trace->processes.items[i];
        /* A program that was captured on demand may have started long before. */
        int64_t began = process->anchor.wall_ns - process->clock_offset + process->first_time;
        if (process->anchor.wall_ns && (!run->captured_ns || began < run->captured_ns))
            run->captured_ns = began;
    }
    if (!trace->processes.count)
        return true;
    TimeRange extent = trace_extent(trace);
    run->duration_ns = extent.to - 1 - extent.from;
    const Process *first = trace->processes.items;
    char host[256];
    process_host(trace, first, host, sizeof host);
    Buffer machine = {.budget = call->budget};
    add_host_line(&machine, trace_name(trace, first->host_info), "\nCPU:", "", "");
    add_host_line(&machine, trace_name(trace, first->host_info), "\nCPU cores:", " with ",
                  " cores");
    if (trace_string(trace, first->program))
        run->program = trace_string(trace, first->program);
    run->machine = buffer_text(&machine);
    return (!machine.failed && (run->host = mem_string(call->budget, host))) ||
           call_out_of_memory(call);
}

/* A CI job may archive a run before it compares it, and a run must not be its own base. */
static bool is_same_run(const Run *stored, const Run *run)
{
    return (!run->captured_ns || stored->captured_ns == run->captured_ns) &&
           strcmp(stored->program, run->program) == 0 && strcmp(stored->host, run->host) == 0 &&
           stored->duration_ns == run->duration_ns;
}

/* Without a testbed label, the runs that count are those from the new run's kind of machine. */
static bool keep_comparable(Call *call, const RunChoice *choice, Runs *runs)
{
    Run later = {0};
    if (!call_describe_run(call, &later))
        return false;
    char testbed[LABEL_SIZE];
    bool is_chosen = labels_find(choice->labels, "testbed", testbed);
    const char *other_machine = NULL;
    size_t kept = 0;
    for (const Run *run = runs->items; run < runs->items + runs->count; run++) {
        if (!is_chosen && strcmp(run->machine, later.machine) != 0)
            other_machine = run->machine;
        else if (!run->is_partial && !is_same_run(run, &later))
            runs->items[kept++] = *run;
    }
    runs->count = kept;
    if (kept)
        return true;
    if (!other_machine)
        return fail(call->error, ERROR_NOT_FOUND,
                    "every such run is partial, or is this capture itself");
    return fail(
        call->error, ERROR_NOT_FOUND,
        "no such run is from this capture's kind of machine (%s); the latest is from \"%s\". "
        "To compare them anyway, name its testbed in base_labels",
        later.machine, other_machine);
}

static bool check_one_testbed(Call *call, const Runs *runs)
{
    char latest[LABEL_SIZE], other[LABEL_SIZE];
    run_testbed(vec_last(runs), latest);
    for (size_t i = 0; i < runs->count; i++) {
        run_testbed(&runs->items[i], other);
        if (strcmp(latest, other) != 0)
            return fail(call->error, ERROR_INVALID_ARGUMENT,
                        "those runs are from several testbeds, such as \"%.200s\" and \"%.200s\": "
                        "add testbed=NAME to base_labels",
                        latest, other);
    }
    return true;
}

static bool read_base(Call *call, History *history, Runs *runs)
{
    RunChoice choice = {arg_string(call, "base_project")};
    const char *ordered_by;
    if (!call_labels(call, "base_labels", &choice.labels) ||
        !runs_choose(history, &choice, runs, &ordered_by) || !keep_comparable(call, &choice, runs))
        return false;
    runs_keep_last(runs, arg_given(call, "base_last") ? (size_t)arg_integer(call, "base_last")
                                                      : USUAL_BASE_RUNS);
    SeriesList list;
    return check_one_testbed(call, runs) && series_read(history, choice.project, &list) &&
           summaries_read(history, &list, runs->items, runs->count);
}

static bool check_asks_for_whole_runs(Call *call)
{
    static const char *const others[] = {"base_instance_id", "base_process_id", "base_from_ns",
                                         "base_to_ns",       "thread",          "group_by"};
    if (!arg_given(call, "base_project"))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "base_labels and base_last need base_project");
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (arg_given(call, others[i]))
            return fail(call->error, ERROR_INVALID_ARGUMENT,
                        "base_project compares with summaries of whole runs, so it cannot go with "
                        "%s. For that, load the runs by their paths",
                        others[i]);
    return true;
}

bool call_has_history_base(const Call *call)
{
    return arg_given(call, "base_project") || arg_given(call, "base_labels") ||
           arg_given(call, "base_last");
}

bool call_history_base(Call *call, unsigned subjects, RunSummaries *base)
{
    History history;
    Runs runs;
    if (!check_asks_for_whole_runs(call) || !call_open_history(call, false, &history))
        return false;
    bool done = read_base(call, &history, &runs);
    history_close(&history);
    if (!done)
        return false;
    for (size_t i = 0; i < runs.count; i++) {
        RunSummary summary = runs.items[i].summary;
        size_t kept = 0;
        for (size_t j = 0; j < summary.items.count; j++)
            if (subjects & 1U << summary.items.items[j].subject)
                summary.items.items[kept++] = summary.items.items[j];
        summary.items.count = kept;
        if (!vec_push(call->budget, base, summary))
            return call_out_of_memory(call);
    }
    json_string(call->reply, "first_base_run_id", runs.items->id);
    json_string(call->reply, "last_base_run_id", vec_last(&runs)->id);
    return true;
}
