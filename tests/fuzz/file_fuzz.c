/* Loads any bytes as a .tracy file. Whatever loads must save, and load again with all its zones.
 *
 * Few changes to compressed bytes get past the decompressor. So an input that does not begin like
 * a container is taken for a file's content, and the mutator unpacks containers into such inputs.
 */
#include "base/file.h"
#include "fuzz/save_check.h"
#include "support/container.h"
#include "tracy/file/reader.h"
#include "tracy/file/writer.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    Buffer content = {.budget = budget_new(NULL, 4 * capacity + 4096)};
    if (seed % 2 && tracyfile_probe(data, size))
        container_unpack(data, size, &content);
    if (content.size > 0 && content.size <= capacity && !content.failed) {
        size = content.size;
        memcpy(data, content.data, size);
    } else {
        size = LLVMFuzzerMutate(data, size, capacity);
    }
    budget_release(content.budget);
    return size;
}

static void check_save(const Trace *trace, size_t choice, Budget *budget)
{
    SaveOptions options = SAVE_DEFAULTS;
    options.version = choice % 2 ? 0 : TRACYFILE_OLDEST_WRITTEN;
    TimeRange extent = trace_extent(trace);
    bool is_whole = choice % 3 != 0;
    if (!is_whole)
        options.range.from = extent.from + (extent.to - extent.from) / 8;
    SaveReport report;
    Trace *again = save_and_load(trace, options, budget, &report);
    if (again && is_whole && !report.changes[CHANGE_TIME_CUT] &&
        trace_count(again, TABLE_ZONES) != trace_count(trace, TABLE_ZONES))
        abort();
    trace_release(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int input = memfd_create("input", 0);
    Budget *budget = budget_new(NULL, 512 * MIB);
    Buffer file = {.budget = budget};
    if (tracyfile_probe(data, size))
        buffer_add(&file, data, size);
    else
        container_pack(CONTAINER_LZ4, data, size, &file);
    if (input < 0 || file.failed || !write_all(input, file.data, file.size))
        abort();
    Error error;
    Trace *trace = tracyfile_load(input, budget, NULL, &error);
    if (trace)
        check_save(trace, size, budget);
    trace_release(trace);
    budget_release(budget);
    close(input);
    return 0;
}
