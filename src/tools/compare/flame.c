#include "tools/compare/flame.h"

#include "analysis/compare/summarise.h"

/* The same as compare's default. */
#define THRESHOLD 0.1

bool call_write_flame_diff(Call *call, TreeOptions options, FlameDiffFormat *format, int fd)
{
    Subject subject = flame_diff_subject(&options);
    ComparedSide sides[SIDE_COUNT];
    CompareQuestion question = {.threshold = THRESHOLD};
    if (!call_base_side(call, &sides[BASE_SIDE]) || !call_new_side(call, &sides[NEW_SIDE]))
        return false;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        SummaryOptions wanted = {1U << subject, options.by != TREE_BY_SITE,
                                 options.by == TREE_BY_TEXT, sides[side].run_of_process};
        RunSummaries *runs = side == BASE_SIDE ? &question.base : &question.later;
        if (!runs_summarise(&sides[side].scope, &wanted, runs))
            return false;
        size_t items = 0;
        for (size_t i = 0; i < runs->count; i++)
            items += runs->items[i].items.count;
        if (!items)
            return fail(call->error, ERROR_NOT_FOUND,
                        "the %s side has no %s to draw: check source and the filters",
                        side == BASE_SIDE ? "base" : "new", subject_name(subject));
    }
    bool has_switches =
        runs_all_have_switches(&question.base) && runs_all_have_switches(&question.later);
    question.clock = has_switches ? CPU_CLOCK : WALL_CLOCK;
    Comparison comparison;
    if (!compare_runs(call->budget, &question, &comparison))
        return call_out_of_memory(call);
    json_string(call->reply, "source", options.source == TREE_OF_ZONES ? "zones" : "samples");
    json_rounded(call->reply, "work_ratio", comparison.matching.work_ratio, 3);
    return format(
        &(FlameDiff){&sides[BASE_SIDE].scope, &sides[NEW_SIDE].scope, options, &comparison}, fd);
}
