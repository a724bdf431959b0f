/* Imports any bytes as a Chrome trace. Whatever loads must export, and load again as a whole. */
#include "base/file.h"
#include "export/chrome.h"
#include "import/chrome/import.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int input = memfd_create("input", 0), output = memfd_create("output", 0);
    Budget *budget = budget_new(NULL, 256 * MIB);
    if (input < 0 || output < 0 || !budget || !write_all(input, data, size))
        abort();
    Error error;
    ChromeExport result;
    Trace *trace = chrome_probe(data, size) ? chrome_load(input, budget, NULL, &error) : NULL;
    if (trace && chrome_export(trace, &NO_FILTER, output, budget, NULL, &result, &error)) {
        Trace *again = chrome_load(output, budget, NULL, &error);
        if (again ? again->partial : error.code != ERROR_OUT_OF_MEMORY)
            abort();
        trace_release(again);
    }
    trace_release(trace);
    budget_release(budget);
    close(input);
    close(output);
    return 0;
}
