/* Loads any bytes as a recording. Most inputs get their checksums mended first, so that a change
 * reaches what is behind them. */
#include "base/file.h"
#include "capture/record_format.h"
#include "capture/recording.h"
#include "capture/ring_format.h"
#include "fuzz/save_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void mend_checksums(uint8_t *data, size_t size)
{
    RecordHeader header;
    for (size_t at = sizeof(RecordingHeader); at + sizeof header <= size;
         at += sizeof header + header.size) {
        memcpy(&header, data + at, sizeof header);
        if (header.size > size - at - sizeof header)
            return;
        header.checksum = record_checksum(header.type, data + at + sizeof header, header.size, at);
        memcpy(data + at, &header, sizeof header);
    }
}

static void mend_pages(uint8_t *data, size_t size)
{
    for (size_t at = RING_PAGE_SIZE; at + RING_PAGE_SIZE <= size; at += RING_PAGE_SIZE) {
        RingPage *page = (RingPage *)(data + at);
        page->checksum = ring_page_checksum(page);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Budget *budget = budget_new(NULL, 512 * MIB);
    uint8_t *copy = mem_copy(budget, data, size);
    if (copy && size % 16 != 0)
        mend_checksums(copy, size);
    else if (copy && size > RING_PAGE_SIZE && ((RecordingHeader *)copy)->version == RING_VERSION)
        mend_pages(copy, size);
    int input = memfd_create("input", 0);
    if (!copy || input < 0 || !write_all(input, copy, size))
        abort();
    Error error;
    recording_summarize(input, &(RecordingSummary){0}, &error);
    Trace *trace = recording_load(input, budget, NULL, &error);
    if (trace)
        check_that_it_saves(trace, budget);
    trace_release(trace);
    budget_release(budget);
    close(input);
    return 0;
}
