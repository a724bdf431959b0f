#include "history/labels.h"

#include "base/text.h"

#include <string.h>

bool label_check_text(const char *text, const char *what, Error *error)
{
    size_t size = strlen(text);
    if (size == 0 || size >= LABEL_SIZE)
        return fail(error, ERROR_INVALID_ARGUMENT, "%s must have 1 to %d bytes", what,
                    LABEL_SIZE - 1);
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_length(text + at, size - at);
        if (!length || utf8_is_control(text + at))
            return fail(error, ERROR_INVALID_ARGUMENT,
                        "%s \"%.100s\" holds a line break, a control character or invalid UTF-8",
                        what, text);
    }
    return true;
}

bool labels_next(const char **at, char label[LABEL_SIZE])
{
    size_t size = strcspn(*at, "\n"), kept = size < LABEL_SIZE ? size : LABEL_SIZE - 1;
    memcpy(label, *at, kept);
    label[kept] = '\0';
    *at += size + ((*at)[size] == '\n');
    return size > 0;
}

bool labels_find(const char *labels, const char *key, char value[LABEL_SIZE])
{
    char label[LABEL_SIZE];
    while (labels_next(&labels, label)) {
        const char *found = text_after(text_after(label, key), "=");
        if (found)
            return text_copy(value, LABEL_SIZE, found);
    }
    value[0] = '\0';
    return false;
}

/* Each comparison takes in the first label's equals sign, so 0 means the same key. */
static int compare_keys(const char *label, const char *other)
{
    return strncmp(label, other, strcspn(label, "=") + 1);
}

static bool put(Budget *budget, const char **labels, const char *label, Error *error)
{
    Buffer out = {.budget = budget};
    char other[LABEL_SIZE];
    size_t count = 1;
    bool is_placed = false;
    for (const char *at = *labels; labels_next(&at, other);) {
        int order = compare_keys(label, other);
        if (order < 0 && !is_placed)
            buffer_printf(&out, "%s\n", label);
        is_placed |= order < 0;
        if (order != 0)
            buffer_printf(&out, "%s\n", other);
        count += order != 0;
    }
    if (!is_placed)
        buffer_printf(&out, "%s\n", label);
    if (out.failed)
        return fail_memory(error, budget);
    buffer_truncate(&out, out.size - 1);
    *labels = out.data;
    return count <= MOST_LABELS ||
           fail(error, ERROR_INVALID_ARGUMENT, "a run has at most %d labels", MOST_LABELS);
}

bool labels_add(Budget *budget, const char **labels, const char *label, Error *error)
{
    if (!label_check_text(label, "a label", error))
        return false;
    char key[LABEL_SIZE], earlier[LABEL_SIZE];
    size_t key_size = strcspn(label, "= ");
    if (key_size == 0 || label[key_size] != '=')
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "the label \"%.100s\" is not KEY=VALUE with no space in its key, as in "
                    "branch=main",
                    label);
    const char *value = label + key_size + 1;
    if (!*value)
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "the label \"%.100s\" has no value: is a variable unset?", label);
    text_copy(key, key_size + 1, label);
    if (labels_find(*labels, key, earlier) && strcmp(earlier, value) != 0)
        return fail(error, ERROR_INVALID_ARGUMENT, "the label %.100s is given two values", key);
    return put(budget, labels, label, error);
}

bool labels_merge(Budget *budget, const char **labels, const char *more, Error *error)
{
    char label[LABEL_SIZE];
    while (labels_next(&more, label))
        if (!put(budget, labels, label, error))
            return false;
    return true;
}
