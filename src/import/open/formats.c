#include "import/open/formats.h"

#include "base/file.h"
#include "base/text.h"
#include "capture/recording.h"
#include "import/chrome/import.h"
#include "import/gzip_reader.h"
#include "import/nsight/import.h"
#include "tracy/file/reader.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HEAD_BYTES = 4096, UNPACK_BYTES = 1 << 16 };

typedef struct {
    bool (*probe)(const uint8_t *head, size_t size);
    Trace *(*load)(int fd, Budget *parent, Progress *progress, Error *error);
    bool reads_gzip; /* as a stream; else a gzipped file is unpacked for it first */
} Format;

/* Formats with a magic number come before those that are guessed. */
static const Format formats[] = {
    {tracyfile_probe, tracyfile_load},
    {recording_probe, recording_load},
    {nsight_probe, nsight_load},
    {chrome_probe, chrome_load, .reads_gzip = true},
};

#define NSIGHT_REPORT \
    "is a report of Nsight Systems; convert it with nsys export --type sqlite FILE, and load the " \
    ".sqlite file"

/* Files that people take for captures, by how they begin. */
static const struct {
    const char *start, *problem;
} near_misses[] = {
    {"version https://git-lfs", "is a Git LFS pointer; run git lfs pull to get the capture"},
    {"NVIDIA Tegra Profiler Report", NSIGHT_REPORT},
    {"PK\3\4", "is a zip archive; unpack it first"},
};

static void explain_unknown(const char *path, const char *head, size_t size, Error *error)
{
    const char *problem = size ? "is not a capture" : "is empty";
    if (size && (text_ends_with(path, ".nsys-rep") || text_ends_with(path, ".qdrep")))
        problem = NSIGHT_REPORT;
    for (size_t i = 0; i < COUNT_OF(near_misses); i++)
        if (size >= strlen(near_misses[i].start) &&
            memcmp(head, near_misses[i].start, strlen(near_misses[i].start)) == 0)
            problem = near_misses[i].problem;
    error_set(error, ERROR_NOT_A_CAPTURE,
              "%s %s. tracyd reads .tracy files, its own recordings, Chrome trace JSON, "
              ".cpuprofile files and SQLite exports of Nsight Systems",
              path, problem);
}

/* The format of what the file holds once it is unpacked, or NULL. */
static const Format *detect(int fd, const char *path, bool *is_packed, Error *error)
{
    GzipReader gzip;
    if (!gzip_open(&gzip, fd, NULL, error))
        return NULL;
    uint8_t head[HEAD_BYTES];
    ssize_t size = gzip_read(&gzip, head, sizeof head, error);
    *is_packed = gzip_is_packed(&gzip);
    gzip_close(&gzip);
    if (size < 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].probe(head, (size_t)size))
            return &formats[i];
    if (gzip.fault)
        error_set(error, ERROR_DAMAGED, "cannot load %s: %s. Copy it again.", path, gzip.fault);
    else
        explain_unknown(path, (const char *)head, (size_t)size, error);
    return NULL;
}

bool check_format(int fd, const char *path, Error *error)
{
    bool is_packed;
    return detect(fd, path, &is_packed, error) != NULL;
}

/* What is written to `out`, a file in memory, is charged to `budget` and added to `*charged`. A
 * stream that is cut gives a file that is cut, which its format then deals with. */
static bool unpack(GzipReader *gzip, int out, Budget *budget, size_t *charged, Error *error)
{
    char block[UNPACK_BYTES];
    for (ssize_t size; (size = gzip_read(gzip, block, sizeof block, error)) != 0;) {
        if (size < 0)
            return false;
        if (!budget_charge(budget, (size_t)size))
            return fail_memory(error, budget);
        *charged += (size_t)size;
        if (!write_all(out, block, (size_t)size))
            return fail_errno(error, errno, "cannot unpack the file");
    }
    return !gzip->is_corrupt || fail(error, ERROR_DAMAGED, "%s. Copy it again.", gzip->fault);
}

static Trace *load_unpacked(const Format *format, int fd, Budget *parent, Progress *progress,
                            Error *error)
{
    int unpacked = memfd_create("unpacked", MFD_CLOEXEC);
    if (unpacked < 0) {
        error_set_errno(error, errno, "cannot unpack the file");
        return NULL;
    }
    GzipReader gzip;
    size_t charged = 0;
    bool is_unpacked = gzip_open(&gzip, fd, progress, error);
    if (is_unpacked) {
        is_unpacked = unpack(&gzip, unpacked, parent, &charged, error);
        gzip_close(&gzip);
    }
    Trace *trace = is_unpacked ? format->load(unpacked, parent, progress, error) : NULL;
    close(unpacked);
    budget_refund(parent, charged);
    return trace;
}

Trace *load_any_format(int fd, const char *path, Budget *parent, Progress *progress, Error *error)
{
    bool is_packed;
    const Format *format = detect(fd, path, &is_packed, error);
    if (!format)
        return NULL;
    Error cause;
    Trace *trace = is_packed && !format->reads_gzip
                       ? load_unpacked(format, fd, parent, progress, &cause)
                       : format->load(fd, parent, progress, &cause);
    if (!trace)
        error_set(error, cause.code, "cannot load %s: %s", path, cause.message);
    return trace;
}
