/* The texts that account for most of some zones' self time, in bounded memory: for a summary, which
 * cannot afford a group for each of millions of texts. No locking. */
#ifndef ANALYSIS_ZONES_TEXTS_H
#define ANALYSIS_ZONES_TEXTS_H

#include "analysis/zones/labels.h"

/* Up to this many distinct texts the figures are exact. With more, the lightest are forgotten along
 * the way, so a figure can be too low, but never too high. */
enum { EXACT_TEXTS = 1 << 15 };

typedef struct {
    const char *text;
    int64_t self_ns;
} HeavyText;

typedef VEC(HeavyText) HeavyTexts;

/* Of the CPU zones in the scope that `labeller` gives `label`. Heaviest first. */
bool zone_heavy_texts(const Scope *scope, const Labeller *labeller, uint32_t label,
                      HeavyTexts *texts);

#endif
