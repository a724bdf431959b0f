/* Decodes any bytes as events. The first four choose the protocol, the memory limit, the window and
 * the size of a batch. The mutator turns recordings, which are the seeds, into such inputs. */
#include "capture/record_format.h"
#include "capture/recording.h"
#include "fuzz/save_check.h"
#include "store/cut.h"

#include <lz4.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

enum { CHOICES = 4 };

/* Returns the size of the input that it makes of a recording. */
static size_t unpack(const uint8_t *data, size_t size, char *out, size_t capacity)
{
    LZ4_streamDecode_t history = {0};
    size_t used = CHOICES;
    RecordHeader header;
    for (size_t at = sizeof(RecordingHeader); at + sizeof header <= size; at += header.size) {
        memcpy(&header, data + at, sizeof header);
        at += sizeof header;
        if (header.size > size - at)
            break;
        if (header.type == RECORD_HELLO && header.size && protocol_find(data[at]))
            out[0] = (char)(protocol_find(data[at]) - protocols);
        int made = header.type == RECORD_FRAME
                       ? LZ4_decompress_safe_continue(&history, (const char *)data + at, out + used,
                                                      (int)header.size, (int)(capacity - used))
                       : 0;
        if (made < 0)
            break;
        used += (size_t)made;
    }
    return used;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    (void)seed;
    if (!recording_probe(data, size))
        return LLVMFuzzerMutate(data, size, capacity);
    char *events = calloc(1, capacity);
    if (!events)
        abort();
    size = unpack(data, size, events, capacity);
    memcpy(data, events, size);
    free(events);
    return size;
}

/* The size of the whole events at the start, if they are at most `count`. */
static size_t size_of_events(const Opcode *opcodes, uint32_t protocol, const uint8_t *data,
                             size_t size, unsigned count)
{
    size_t at = 0;
    for (; at < size && count > 0; count--) {
        const Opcode *opcode = &opcodes[data[at]];
        size_t width = opcode->flags & HAS_DATA;
        uint32_t length = 0;
        at += 1 + opcode->size + width;
        if (at <= size)
            memcpy(&length, data + at - width, width);
        bool is_biased = protocol >= SINCE_SHORT_TEXTS && width == HAS_DATA_16 && opcode->size == 0;
        at += (size_t)length + (is_biased ? SHORT_TEXT_LIMIT : 0);
    }
    return at < size ? at : size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < CHOICES)
        return 0;
    Greeting greeting = {protocols[data[0] % PROTOCOL_COUNT].number,
                         .welcome = {.timer_mul = 0.4, .flags = data[0] / PROTOCOL_COUNT}};
    Opcode opcodes[OPCODE_COUNT];
    protocol_opcodes(greeting.protocol, opcodes);
    Budget *budget = budget_new(NULL, 512 * MIB);
    Error error;
    Decoder *decoder = decoder_new(&greeting, budget, &error);
    if (!decoder)
        abort();
    budget_fail_nth(data[1]);
    TimeRange kept = ALL_TIME;
    bool is_valid = true;
    for (size_t at = CHOICES, batch; is_valid && at < size; at += batch) {
        batch = size_of_events(opcodes, greeting.protocol, data + at, size - at, 1 + data[3]);
        is_valid = decoder_feed_events(decoder, data + at, batch, &error);
        Query queries[64];
        decoder_note_sent(decoder, queries,
                          decoder_take_queries(decoder, queries, COUNT_OF(queries)));
        kept = keep_last(kept, decoder_status(decoder)->now, (int64_t)data[2] << data[2] % 16);
        if (kept.from != INT64_MIN)
            decoder_drop_before(decoder, kept.from);
        if (data[3] % 64 == 63)
            trace_release(builder_snapshot(decoder_builder(decoder), budget));
    }
    budget_fail_nth(0);
    if (data[2] % 2)
        kept.to = decoder_status(decoder)->now - data[2];
    Trace *trace = decoder_finish(decoder, kept, END_EXITED, &error);
    decoder_free(decoder);
    if (trace)
        check_that_it_saves(trace, budget);
    trace_release(trace);
    if (budget_used(budget) != 0)
        abort();
    budget_release(budget);
    return 0;
}
