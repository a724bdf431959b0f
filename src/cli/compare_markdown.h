/* Lays out a reply of the compare tool as a short summary for a pull request. No locking. */
#ifndef CLI_COMPARE_MARKDOWN_H
#define CLI_COMPARE_MARKDOWN_H

#include "cli/print.h"

ReplyLayout lay_out_comparison_as_markdown;

#endif
