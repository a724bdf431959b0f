#include "tracy/file/anchor.h"

#include "base/text.h"

#include <inttypes.h>

#define PREFIX "tracyd-anchor 2"
/* Version 1 had no texts and no member lines. Its words mean the same. */
#define FIRST_PREFIX "tracyd-anchor 1"

static const char *const origins[] = {[ORIGIN_CHROME] = "chrome", [ORIGIN_NSIGHT] = "nsight"};

void anchor_add_text(Buffer *out, const char *key, const char *text)
{
    if (!text)
        return;
    buffer_printf(out, " %s=", key);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_printf(out, *at <= ' ' || *at == '%' || *at == 0x7f ? "%%%02x" : "%c", *at);
}

void anchor_add_process(Buffer *out, const Trace *trace, const Process *process)
{
    const ClockAnchor *anchor = &process->anchor;
    buffer_printf(out, " first_ns=%" PRId64 " wall_ns=%" PRId64 " wall_error_ns=%" PRId64,
                  process->first_time, anchor->wall_ns, anchor->wall_error_ns);
    if (anchor->has_ticks)
        buffer_printf(out, " ticks=%" PRId64, anchor->ticks);
    if (anchor->boot_id)
        buffer_printf(out, " boot_id=%s", trace_name(trace, anchor->boot_id));
    if (process->origin != ORIGIN_TRACY)
        buffer_printf(out, " origin=%s", origins[process->origin]);
    anchor_add_text(out, "label", trace_string(trace, process->label));
    anchor_add_text(out, "command", trace_string(trace, process->command));
    if (process->parent_pid)
        buffer_printf(out, " parent_pid=%" PRIu64, process->parent_pid);
    if (process->end_reason != END_NONE)
        buffer_printf(out, " end_reason=%s", end_reason_name(process->end_reason));
    if (process->exit.kind != EXIT_UNKNOWN)
        buffer_printf(out, " %s=%u", process->exit.kind == EXIT_WITH_CODE ? "exit_code" : "signal",
                      process->exit.number);
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++)
        if (process->oddities[oddity])
            buffer_printf(out, " %s=%" PRIu64, oddity_name(oddity), process->oddities[oddity]);
}

void anchor_format(Buffer *out, const Trace *trace, const Process *process)
{
    buffer_add_text(out, PREFIX);
    anchor_add_process(out, trace, process);
    if (trace->partial)
        buffer_add_text(out, " partial=1");
    for (size_t i = 0; i < trace->gpu_contexts.count; i++)
        if (trace->gpu_contexts.items[i].placeholder)
            buffer_printf(out, " placeholder_gpu=%zu", i);
}

bool word_is(Word word, const char *text)
{
    return strlen(text) == word.size && memcmp(word.text, text, word.size) == 0;
}

bool word_number(Word word, int64_t *number)
{
    char *end;
    *number = strtoll(word.text, &end, 10);
    return end == word.text + word.size;
}

StringId word_string(Word word, Builder *builder)
{
    Buffer text = {.budget = builder->budget};
    buffer_add(&text, word.text, word.size);
    StringId id = builder_check(builder, !text.failed)
                      ? builder_name(builder, text.data, text_percent_decode(text.data))
                      : 0;
    buffer_free(&text);
    return id;
}

/* Unknown keys and unusable values are passed over, so that later versions can add to the line. */
void anchor_set_field(Builder *builder, Process *process, Field field)
{
    Word key = field.key, value = field.value;
    if (word_is(key, "label"))
        process->label = word_string(value, builder);
    if (word_is(key, "command"))
        process->command = word_string(value, builder);
    ClockAnchor *anchor = &process->anchor;
    if (word_is(key, "boot_id"))
        anchor->boot_id = builder_name(builder, value.text, value.size);
    for (Origin origin = ORIGIN_CHROME; origin < COUNT_OF(origins); origin++)
        if (word_is(key, "origin") && word_is(value, origins[origin]))
            process->origin = origin;
    for (EndReason reason = END_EXITED; reason <= END_PROTOCOL_ERROR; reason++)
        if (word_is(key, "end_reason") && word_is(value, end_reason_name(reason)))
            process->end_reason = reason;

    int64_t number;
    if (!word_number(value, &number))
        return;
    if (word_is(key, "ticks")) {
        anchor->ticks = number;
        anchor->has_ticks = true;
    }
    if (number < 0)
        return;
    if (word_is(key, "first_ns") && number <= process->last_time)
        process->first_time = number;
    if (word_is(key, "partial") && number) {
        builder->trace->partial = true;
        text_copy(builder->trace->warning, sizeof builder->trace->warning,
                  "The file was saved from a capture that was cut short.");
    }
    if (word_is(key, "parent_pid"))
        process->parent_pid = (uint64_t)number;
    if (word_is(key, "wall_ns"))
        anchor->wall_ns = number;
    if (word_is(key, "wall_error_ns") && number < TIME_LIMIT)
        anchor->wall_error_ns = number;
    if (word_is(key, "exit_code") && number <= UINT8_MAX)
        process->exit = (ExitStatus){EXIT_WITH_CODE, (uint8_t)number};
    if (word_is(key, "signal") && number <= UINT8_MAX)
        process->exit = (ExitStatus){EXIT_BY_SIGNAL, (uint8_t)number};
    if (word_is(key, "placeholder_gpu") && (uint64_t)number < builder->trace->gpu_contexts.count)
        builder->trace->gpu_contexts.items[number].placeholder = true;
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++)
        if (word_is(key, oddity_name(oddity)))
            process->oddities[oddity] = (uint64_t)number;
}

bool anchor_next_field(const char **at, Field *field)
{
    while (**at) {
        field->key = (Word){*at + 1, strcspn(*at + 1, "= ")};
        *at = field->key.text + field->key.size;
        if (**at != '=')
            continue;
        field->value = (Word){*at + 1, strcspn(*at + 1, " ")};
        *at = field->value.text + field->value.size;
        if (field->value.size)
            return true;
    }
    return false;
}

bool anchor_parse(const char *text, Builder *builder, Process *process)
{
    if (!text_after(text, PREFIX " ") && !text_after(text, FIRST_PREFIX " "))
        return false;
    text += strlen(PREFIX);
    for (Field field; anchor_next_field(&text, &field);)
        anchor_set_field(builder, process, field);
    return true;
}
