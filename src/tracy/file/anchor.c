#include "tracy/file/anchor.h"

#include "base/text.h"

#include <inttypes.h>

#define PREFIX "tracyd-anchor 1"

static const char *const origins[] = {[ORIGIN_CHROME] = "chrome", [ORIGIN_NSIGHT] = "nsight"};

void anchor_format(Buffer *out, const Trace *trace, const Process *process)
{
    const ClockAnchor *anchor = &process->anchor;
    buffer_printf(out, PREFIX " first_ns=%" PRId64 " wall_ns=%" PRId64 " wall_error_ns=%" PRId64,
                  process->first_time, anchor->wall_ns, anchor->wall_error_ns);
    if (anchor->has_ticks)
        buffer_printf(out, " ticks=%" PRId64, anchor->ticks);
    if (anchor->boot_id)
        buffer_printf(out, " boot_id=%s", trace_name(trace, anchor->boot_id));
    if (process->origin != ORIGIN_TRACY)
        buffer_printf(out, " origin=%s", origins[process->origin]);
    if (trace->partial)
        buffer_add_text(out, " partial=1");
    if (process->end_reason != END_NONE)
        buffer_printf(out, " end_reason=%s", end_reason_name(process->end_reason));
    if (process->exit.kind != EXIT_UNKNOWN)
        buffer_printf(out, " %s=%u", process->exit.kind == EXIT_WITH_CODE ? "exit_code" : "signal",
                      process->exit.number);
    for (size_t i = 0; i < trace->gpu_contexts.count; i++)
        if (trace->gpu_contexts.items[i].placeholder)
            buffer_printf(out, " placeholder_gpu=%zu", i);
    for (Oddity oddity = 0; oddity < ODDITY_COUNT; oddity++)
        if (process->oddities[oddity])
            buffer_printf(out, " %s=%" PRIu64, oddity_name(oddity), process->oddities[oddity]);
}

typedef struct {
    const char *text;
    size_t size;
} Word;

static bool word_is(Word word, const char *text)
{
    return strlen(text) == word.size && memcmp(word.text, text, word.size) == 0;
}

/* Unknown keys and unusable values are passed over, so that later versions can add to the line. */
static void set_field(Builder *builder, Process *process, Word key, Word value)
{
    ClockAnchor *anchor = &process->anchor;
    if (word_is(key, "boot_id"))
        anchor->boot_id = builder_name(builder, value.text, value.size);
    for (Origin origin = ORIGIN_CHROME; origin < COUNT_OF(origins); origin++)
        if (word_is(key, "origin") && word_is(value, origins[origin]))
            process->origin = origin;
    for (EndReason reason = END_EXITED; reason <= END_PROTOCOL_ERROR; reason++)
        if (word_is(key, "end_reason") && word_is(value, end_reason_name(reason)))
            process->end_reason = reason;

    char *end;
    int64_t number = strtoll(value.text, &end, 10);
    if (end != value.text + value.size)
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

bool anchor_parse(const char *text, Builder *builder, Process *process)
{
    if (strncmp(text, PREFIX " ", sizeof PREFIX) != 0)
        return false;
    for (text += strlen(PREFIX); *text;) {
        Word key = {text + 1, strcspn(text + 1, "= ")};
        text = key.text + key.size;
        if (*text != '=')
            continue;
        Word value = {text + 1, strcspn(text + 1, " ")};
        text = value.text + value.size;
        if (value.size)
            set_field(builder, process, key, value);
    }
    return true;
}
