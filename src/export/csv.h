/* Text as a field of a CSV file. No locking. */
#ifndef EXPORT_CSV_H
#define EXPORT_CSV_H

#include "base/buffer.h"

/* Appends valid UTF-8, quoted where it must be. Text that a spreadsheet would take for a formula
 * gets a leading apostrophe. Empty text is "", to tell it from NULL. Returns whether it added
 * the apostrophe. */
bool csv_add_text(Buffer *out, const char *text, size_t size);

#endif
