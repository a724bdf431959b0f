/* Writes a comparison into the reply of the compare tool. It belongs to the call's thread. */
#ifndef TOOLS_COMPARE_REPLY_H
#define TOOLS_COMPARE_REPLY_H

#include "analysis/compare/compare.h"
#include "tools/call.h"

/* With `by_text`, rows have a column for the zone's text. */
bool reply_comparison(Call *call, const Comparison *comparison, bool by_text);

#endif
