/* The rules that a trace read from a ring must obey before any reader sees it, since readers check
 * nothing. No locking. */
#ifndef CAPTURE_RING_CHECK_H
#define CAPTURE_RING_CHECK_H

#include "capture/ring_format.h"

/* Whether a field may hold the value. Strings, and references to things and rows, all pass. */
bool ring_value_fits(const RingField *field, int64_t value);

/* Checks the references and the nesting in a trace whose tables are sealed. It drops the rows
 * before `from` first: they may refer to things that have gone, and those references are cleared.
 * So are links to dropped rows.
 */
bool ring_check_tables(Trace *trace, int64_t from, Error *error);

#endif
