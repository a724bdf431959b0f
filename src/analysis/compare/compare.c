#include "analysis/compare/judge.h"

#include <math.h>

bool runs_all_have_switches(const RunSummaries *runs)
{
    for (size_t i = 0; i < runs->count; i++)
        if (!(runs->items[i].has_switches > 0))
            return false;
    return true;
}

size_t runs_count_disturbed(const RunSummaries *runs)
{
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++)
        count += run_is_disturbed(&runs->items[i]);
    return count;
}

static SideTotals add_up_side(const Judge *judge, const Match *match, Side side)
{
    const RunSummaries *runs = &judge->matching->sides[side];
    double count = 0, total = 0, quiet = 0;
    for (size_t run = 0; run < runs->count; run++) {
        const RunItem *item = match->of_run[side][run];
        if (!item)
            continue;
        count += item->count;
        total += item->times[item_clock(item, judge->clock)].total;
        quiet += item->count * item_quiet_mean(&runs->items[run], item, judge->clock);
    }
    return (SideTotals){count / (double)runs->count, total / (double)runs->count, quiet / count};
}

/* What the amount of work does to the item's time in the base. */
static double expected_ratio(const Matching *matching, const Match *match)
{
    double ratio = matching->work_ratio;
    if (!match_is_on_both_sides(match))
        return ratio;
    double seen = match_mean_amount(matching, match, NEW_SIDE) /
                  match_mean_amount(matching, match, BASE_SIDE);
    return fmin(fmax(seen, fmin(1, ratio)), fmax(1, ratio));
}

static double busiest_share(const RunSummaries *runs, Subject subject)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < runs->count; i++) {
        const RunSummary *run = &runs->items[i];
        double share = subject == SUBJECT_ZONES       ? run->zones_share
                       : subject == SUBJECT_GPU_ZONES ? run->gpu_share
                                                      : run->samples_share;
        sum += share > 0 ? share : 0;
        count += share > 0;
    }
    return count > 0 ? sum / count : 1;
}

/* Gives each match a row at the same place, and finds what the rows are weighed against. */
static void add_up(Judge *judge, Comparison *result)
{
    const Matching *matching = judge->matching;
    for (size_t i = 0; i < matching->matches.count; i++) {
        const Match *match = &matching->matches.items[i];
        Subject subject = match->item->subject;
        SubjectTotals *totals = &result->subjects[subject];
        ItemChange *row = &result->changes.items[i];
        row->item = match->item;
        for (Side side = 0; side < SIDE_COUNT; side++) {
            row->sides[side] = add_up_side(judge, match, side);
            totals->is_on[side] |= match->runs[side] > 0;
            totals->total_ns[side] += row->sides[side].total_ns;
        }
        totals->matched += match_is_on_both_sides(match);
        double new_ns = quiet_total(&row->sides[NEW_SIDE]);
        judge->reference_ns[subject] += new_ns;
        const SideTotals *base = &row->sides[BASE_SIDE];
        double ratio = expected_ratio(matching, match);
        judge->base_reference_ns[subject] += ratio * quiet_total(base);
        judge->growth_ns[subject] += new_ns - ratio * quiet_total(base);
        const Case *one = &(Case){judge, match};
        judge->raw_growth_ns[subject] += MEAN_OF(one, NEW_SIDE, times[WALL_CLOCK].total) -
                                         ratio * MEAN_OF(one, BASE_SIDE, times[WALL_CLOCK].total);
        if (subject == SUBJECT_MEMORY) {
            judge->all_peak_bytes +=
                fmax(MEAN_OF(one, BASE_SIDE, peak_bytes), MEAN_OF(one, NEW_SIDE, peak_bytes));
            judge->all_allocations += fmax(ratio * base->count, row->sides[NEW_SIDE].count);
        }
    }
    double all_threads_ns = judge->reference_ns[SUBJECT_ZONES];
    for (Subject subject = SUBJECT_ZONES; subject <= SUBJECT_FUNCTIONS; subject++) {
        judge->reference_ns[subject] *= busiest_share(&matching->sides[NEW_SIDE], subject);
        judge->base_reference_ns[subject] *= busiest_share(&matching->sides[BASE_SIDE], subject);
    }
    judge->other_threads_ns = all_threads_ns - judge->reference_ns[SUBJECT_ZONES];
}

static bool add_row(Budget *budget, ItemChanges *rows, ItemChange row, const Case *one,
                    Change change)
{
    row.change = change;
    row.impact_share = one->reference > 0 ? change.impact / one->reference : 0;
    row.order = rows->count;
    return vec_push(budget, rows, row);
}

static bool judge_pool(Budget *budget, Case *one, const ItemChange *row, ItemChanges *rows)
{
    static const Measure measures[] = {MEASURE_PEAK, MEASURE_GROWTH, MEASURE_ALLOCATIONS};
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        const Judge *judge = one->judge;
        one->reference =
            measures[i] == MEASURE_ALLOCATIONS ? judge->all_allocations : judge->all_peak_bytes;
        Change change = judge_memory(one, measures[i]);
        /* A new pool is most often old memory, newly reported. */
        if (!match_is_on_both_sides(one->match)) {
            change.verdict = one->match->runs[NEW_SIDE] ? VERDICT_ADDED : VERDICT_REMOVED;
            change.why = WHY_UNTOLD;
            return add_row(budget, rows, *row, one, change);
        }
        if (!add_row(budget, rows, *row, one, change))
            return false;
    }
    return true;
}

static bool judge_item(Budget *budget, const Judge *judge, const Comparison *result, size_t i,
                       ItemChanges *rows)
{
    const ItemChange *row = &result->changes.items[i];
    Subject subject = row->item->subject;
    const SubjectTotals *totals = &result->subjects[subject];
    Case one = {judge,
                &judge->matching->matches.items[i],
                subject,
                &row->sides[BASE_SIDE],
                &row->sides[NEW_SIDE],
                judge->reference_ns[subject]};
    if (!totals->is_on[BASE_SIDE] || !totals->is_on[NEW_SIDE])
        return true;
    if (subject == SUBJECT_MEMORY)
        return judge_pool(budget, &one, row, rows);
    /* A saving is a share of the time that there was to save. */
    double base_ns = expected_ratio(judge->matching, one.match) * quiet_total(one.base);
    if (subject == SUBJECT_FRAMES)
        one.reference = fmax(quiet_total(one.later), base_ns);
    else if (quiet_total(one.later) < base_ns)
        one.reference = fmax(one.reference, judge->base_reference_ns[subject]);
    Change change = !match_is_on_both_sides(one.match) ? judge_unmatched(&one, totals->matched)
                    : subject == SUBJECT_FUNCTIONS     ? judge_samples(&one)
                                                       : judge_calls(&one);
    return add_row(budget, rows, *row, &one, change);
}

static int compare_changes(const void *left, const void *right)
{
    const ItemChange *a = left, *b = right;
    if (a->change.verdict != b->change.verdict)
        return ORDER_OF(a->change.verdict, b->change.verdict);
    int order = ORDER_OF(fabs(b->impact_share), fabs(a->impact_share));
    return order ? order : ORDER_OF(a->order, b->order);
}

bool compare_runs(Budget *budget, const CompareQuestion *question, Comparison *result)
{
    *result =
        (Comparison){.matching.sides = {question->base, question->later}, .clock = question->clock};
    Judge judge = {&result->matching, question->clock, question->threshold};
    if (!runs_match(budget, &result->matching) ||
        !vec_extend(budget, &result->changes, result->matching.matches.count))
        return false;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const RunSummaries *runs = &result->matching.sides[side];
        judge.is_disturbed[side] = 2 * runs_count_disturbed(runs) >= runs->count;
        for (size_t i = 0; i < runs->count; i++)
            judge.load[side] += runs->items[i].machine_load / (double)runs->count;
        if (!(judge.readings[side] = mem_zeroed(budget, runs->count, sizeof(Reading))))
            return false;
    }
    add_up(&judge, result);
    core_speed_measure(&judge);
    ItemChanges rows = {0};
    for (size_t i = 0; i < result->changes.count; i++)
        if (!judge_item(budget, &judge, result, i, &rows))
            return false;
    vec_sort(&rows, compare_changes);
    for (size_t i = 0; i < rows.count; i++)
        result->subjects[rows.items[i].item->subject].verdicts[rows.items[i].change.verdict]++;
    vec_free(&result->changes);
    result->changes = rows;
    return true;
}
