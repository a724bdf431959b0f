#include "analysis/compare/matching.h"

#include "base/map.h"

#include <string.h>

/* Functions tell the length of a run only if several have enough samples to be counted well. */
enum { FEWEST_SAMPLES = 30, FEWEST_FUNCTIONS = 3 };

static uint64_t hash_text(const char *text)
{
    return text ? hash_bytes(text, strlen(text)) : 0;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_same_item(const RunItem *a, const RunItem *b)
{
    return a->subject == b->subject && is_same_text(a->name, b->name) &&
           is_same_text(a->function, b->function) && is_same_text(a->text, b->text);
}

/* `places` maps a hash to 1 + a place in `matches`. NULL when out of memory. */
static Match *find_match(Budget *budget, Matching *matching, Map *places, const RunItem *item)
{
    const uint64_t parts[] = {item->subject, hash_text(item->name), hash_text(item->function),
                              hash_text(item->text)};
    uint64_t hash = hash_bytes(parts, sizeof parts), *slot;
    do /* A collision moves on to the next hash. */
        slot = map_slot(budget, places, hash++);
    while (slot && *slot && !is_same_item(matching->matches.items[*slot - 1].item, item));
    if (slot && !*slot) {
        size_t base_runs = matching->sides[BASE_SIDE].count;
        const RunItem **of_run =
            mem_zeroed(budget, base_runs + matching->sides[NEW_SIDE].count, sizeof(RunItem *));
        if (!of_run ||
            !vec_push(budget, &matching->matches, (Match){item, {of_run, of_run + base_runs}}))
            return NULL;
        *slot = matching->matches.count;
    }
    return slot ? &matching->matches.items[*slot - 1] : NULL;
}

static double item_amount(const RunItem *item)
{
    if (!item)
        return 0;
    return item->subject == SUBJECT_FUNCTIONS ? item->times[WALL_CLOCK].total : item->count;
}

double match_mean_amount(const Matching *matching, const Match *match, Side side)
{
    double sum = 0;
    for (size_t run = 0; run < matching->sides[side].count; run++)
        sum += item_amount(match->of_run[side][run]);
    return sum / (double)matching->sides[side].count;
}

/* The median of the run's amounts, each as a multiple of its item's `usual` one. */
static double work_of_run(const Matching *matching, Side side, size_t run, const double *usual,
                          double *ratios)
{
    for (Subject subject = SUBJECT_ZONES; subject <= SUBJECT_FUNCTIONS; subject++) {
        bool is_sampled = subject == SUBJECT_FUNCTIONS;
        size_t count = 0;
        for (size_t i = 0; i < matching->matches.count; i++) {
            const Match *match = &matching->matches.items[i];
            const RunItem *item = match->of_run[side][run];
            if (item && item->subject == subject && match_is_on_both_sides(match) &&
                (!is_sampled || match->item->count >= FEWEST_SAMPLES))
                ratios[count++] = item_amount(item) / usual[i];
        }
        if (count >= (is_sampled ? FEWEST_FUNCTIONS : 1))
            return median_of(ratios, count);
    }
    return 1;
}

static bool find_work(Budget *budget, Matching *matching)
{
    size_t count = matching->matches.count;
    double *usual = mem_zeroed(budget, 2 * count, sizeof(double)), means[SIDE_COUNT] = {0};
    if (!usual)
        return false;
    for (size_t i = 0; i < count; i++)
        usual[i] = match_mean_amount(matching, &matching->matches.items[i], BASE_SIDE);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const RunSummaries *runs = &matching->sides[side];
        if (!(matching->work[side] = mem_zeroed(budget, runs->count, sizeof(double))))
            return false;
        for (size_t run = 0; run < runs->count; run++) {
            matching->work[side][run] =
                matching->work_is_frames ? runs->items[run].frames
                                         : work_of_run(matching, side, run, usual, usual + count);
            means[side] += matching->work[side][run];
        }
        means[side] /= (double)runs->count;
    }
    for (Side side = 0; side < SIDE_COUNT; side++)
        for (size_t run = 0; run < matching->sides[side].count; run++)
            matching->work[side][run] /= means[NEW_SIDE];
    matching->work_ratio = means[NEW_SIDE] / means[BASE_SIDE];
    mem_free(usual);
    return true;
}

bool runs_match(Budget *budget, Matching *matching)
{
    Map places = {0};
    matching->work_is_frames = true;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        for (size_t run = 0; run < matching->sides[side].count; run++) {
            const RunSummary *summary = &matching->sides[side].items[run];
            matching->work_is_frames &= summary->frames > 0;
            for (size_t i = 0; i < summary->items.count; i++) {
                Match *match = find_match(budget, matching, &places, &summary->items.items[i]);
                if (!match)
                    return false;
                match->runs[side] += !match->of_run[side][run];
                match->of_run[side][run] = &summary->items.items[i];
            }
        }
    }
    map_free(&places);
    return find_work(budget, matching);
}
