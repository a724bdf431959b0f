#include "analysis/compare/summarise.h"
#include "analysis/zones/keys.h"
#include "import/open/open_trace.h"
#include "tools/compare/reply.h"
#include "tools/compare/sides.h"
#include "tools/history/history_call.h"
#include "tools/path_patterns.h"

typedef enum { CHOICE_AUTO, CHOICE_CPU, CHOICE_WALL } ClockChoice;

static bool read_options(Call *call, SummaryOptions *options)
{
    Grouping by = {0};
    const cJSON *item;
    cJSON_ArrayForEach (item, arg_strings(call, "group_by"))
        if (!grouping_parse(&by, item->valuestring, call->error))
            return false;
    for (size_t i = 0; i < by.count; i++)
        if (by.keys[i] != BY_SITE && by.keys[i] != BY_NAME && by.keys[i] != BY_TEXT)
            return fail(call->error, ERROR_INVALID_ARGUMENT,
                        "compare groups by site, name or text; narrow it with thread, process_id "
                        "or a time range instead");
    *options = (SummaryOptions){.by_name = grouping_has(&by, BY_NAME),
                                .by_text = grouping_has(&by, BY_TEXT)};
    cJSON_ArrayForEach (item, arg_strings(call, "subjects"))
        for (Subject subject = 0; subject < SUBJECT_COUNT; subject++)
            if (strcmp(item->valuestring, subject_name(subject)) == 0)
                options->subjects |= 1U << subject;
    /* Frames belong to no thread. */
    if (!options->subjects)
        options->subjects = ALL_SUBJECTS & ~(arg_given(call, "thread") ? 1U << SUBJECT_FRAMES : 0);
    return true;
}

static bool summarise_side(const ComparedSide *side, SummaryOptions options, RunSummaries *runs)
{
    options.run_of_process = side->run_of_process;
    return runs_summarise(&side->scope, &options, runs);
}

static bool copy_text(Budget *budget, const char **text)
{
    return !*text || (*text = mem_string(budget, *text));
}

/* The summary gets names of its own, so that only one file at a time is in memory. A partial trace
 * stays with the call, which then says so in its reply. */
static bool summarise_file(Call *call, const char *path, SummaryOptions options, RunSummaries *runs)
{
    if (!vec_reserve(call->budget, &call->held_traces, 1))
        return call_out_of_memory(call);
    Trace *trace = open_trace(NULL, path, call->budget, call->progress, call->error).trace;
    ComparedSide side = {0};
    size_t first = runs->count;
    bool done =
        trace && call_base_scope(call, trace, &side.scope) && summarise_side(&side, options, runs);
    for (size_t i = 0; done && runs->count > first && i < vec_last(runs)->items.count; i++) {
        RunItem *item = &vec_last(runs)->items.items[i];
        done = (copy_text(call->budget, &item->name) && copy_text(call->budget, &item->function) &&
                copy_text(call->budget, &item->text)) ||
               call_out_of_memory(call);
    }
    if (trace && trace->partial)
        call->held_traces.items[call->held_traces.count++] = trace;
    else
        trace_release(trace);
    return done;
}

static bool summarise_files(Call *call, SummaryOptions options, RunSummaries *runs)
{
    if (arg_given(call, "base_instance_id") || call_has_history_base(call))
        return fail(call->error, ERROR_INVALID_ARGUMENT,
                    "give only one of base_instance_id, base_paths and base_project");
    Paths paths = {0};
    const cJSON *typed;
    cJSON_ArrayForEach (typed, arg_strings(call, "base_paths"))
        if (!call_expand_path(call, typed->valuestring, &paths))
            return false;
    for (size_t i = 0; i < paths.count; i++) {
        progress_phase(call->progress, 1 / (double)(paths.count + 1 - i));
        if (!summarise_file(call, paths.items[i], options, runs))
            return false;
    }
    return true;
}

static bool summarise_base(Call *call, SummaryOptions options, RunSummaries *runs)
{
    if (arg_given(call, "base_paths"))
        return summarise_files(call, options, runs);
    progress_phase(call->progress, 0.5);
    if (call_has_history_base(call))
        return call_history_base(call, options.subjects, runs);
    ComparedSide base;
    return call_base_side(call, &base) && summarise_side(&base, options, runs);
}

static bool choose_clock(Call *call, CompareQuestion *question)
{
    bool in_base = runs_all_have_switches(&question->base),
         in_new = runs_all_have_switches(&question->later);
    ClockChoice choice = (ClockChoice)arg_choice(call, "clock");
    question->clock = in_base && in_new && choice != CHOICE_WALL ? CPU_CLOCK : WALL_CLOCK;
    return choice != CHOICE_CPU || question->clock == CPU_CLOCK ||
           fail(call->error, ERROR_INVALID_ARGUMENT,
                "clock=cpu needs context switches with times in every run, and the %s side lacks "
                "them. Use clock=auto, or record as root or administrator",
                in_base ? "new" : "base");
}

static bool refuse_side(Call *call, bool is_base, const char *what)
{
    return fail(call->error, ERROR_INVALID_ARGUMENT,
                "the %s side has %s to compare: check its capture, subjects and the filters",
                is_base ? "base" : "new", what);
}

/* Else a gate would pass on a capture that recorded nothing. */
static bool check_both_have_data(Call *call, const Comparison *comparison)
{
    const bool *has_zones = comparison->subjects[SUBJECT_ZONES].is_on;
    if (has_zones[BASE_SIDE] != has_zones[NEW_SIDE])
        return refuse_side(call, has_zones[NEW_SIDE], "no finished zone");
    for (Side side = 0; side < SIDE_COUNT; side++) {
        bool has_any = false;
        for (Subject subject = 0; subject < SUBJECT_COUNT; subject++)
            has_any |= comparison->subjects[subject].is_on[side];
        if (!has_any)
            return refuse_side(call, side == BASE_SIDE, "nothing");
    }
    return true;
}

static bool run(Call *call)
{
    CompareQuestion question = {.threshold = arg_number(call, "threshold_percent") / 100};
    SummaryOptions options;
    ComparedSide later;
    if (!read_options(call, &options) || !call_new_side(call, &later))
        return false;
    if (!summarise_base(call, options, &question.base))
        return false;
    progress_phase(call->progress, 1);
    if (!summarise_side(&later, options, &question.later))
        return false;
    if (!question.base.count || !question.later.count)
        return refuse_side(call, !question.base.count, "no process");
    Comparison comparison;
    return choose_clock(call, &question) &&
           (compare_runs(call->budget, &question, &comparison) || call_out_of_memory(call)) &&
           check_both_have_data(call, &comparison) &&
           reply_comparison(call, &comparison, options.by_text);
}

const Tool compare_tool = {
    .name = "compare",
    .title = "Compare runs",
    .description =
        "What regressed or improved against a base: another instance, process or time range. "
        "Either side may be a group of runs. Judges zones (self time per call, and calls), frames, "
        "GPU zones, sampled functions and memory. Slower or faster means above the threshold, "
        "clear of noise and of a busy machine, and at least 1% of the time.",
    .flags = TOOL_READS_TRACE | TOOL_CAN_BE_TASK,
    .args =
        (const Arg[]){
            ARG_INSTANCE,
            ARGS_BASE(BRIEF_NAME_ONLY),
            {"base_paths", ARG_STRINGS, "Earlier runs: files, folders or patterns",
             .is_path = true},
            ARGS_HISTORY_BASE,
            {"threshold_percent", ARG_NUMBER, "The least change that counts", .fallback = "10",
             .max = 1e6},
            {"clock", ARG_STRING, "cpu leaves out waiting for a CPU, and needs context switches",
             .fallback = "auto", .choices = "auto|cpu|wall"},
            {"subjects", ARG_STRINGS, "Of zones, gpu_zones, functions, frames, memory",
             .choices = SUBJECT_CHOICES},
            {"group_by", ARG_STRINGS, .help = "site (the default), name, text"},
            ARGS_FILTER,
            ARGS_PAGE,
            ARG_ASYNC("false"),
            {0},
        },
    .run = run,
    .view = "compare",
};
