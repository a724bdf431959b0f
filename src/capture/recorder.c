#include "capture/recorder.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "capture/recording.h"
#include "capture/ring_format.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/uio.h>
#include <unistd.h>

#define SLOW_WRITEBACK (100 * NS_PER_MS)

static void give_up(Recorder *recorder, const char *cause)
{
    snprintf(recorder->problem, sizeof recorder->problem,
             "the recording stopped after %" PRIu64 " bytes: %s", recorder->size, cause);
    log_line("%s: %s", recorder->path, recorder->problem);
}

/* One system call as a rule, since a quiet client sends many small frames. */
static bool write_both(int fd, const RecordHeader *header, const void *data, size_t size)
{
    ssize_t written =
        writev(fd, (struct iovec[]){{(void *)header, sizeof *header}, {(void *)data, size}}, 2);
    size_t done = written > 0 ? (size_t)written : 0;
    size_t of_header = done < sizeof *header ? done : sizeof *header, of_data = done - of_header;
    return write_all(fd, (const char *)header + of_header, sizeof *header - of_header) &&
           write_all(fd, (const char *)data + of_data, size - of_data);
}

/* A long recording would fill the page cache, at the cost of the program being profiled. A disk
 * that makes the capture wait is left to the kernel from then on. */
static void hand_to_disk(Recorder *recorder)
{
    if (recorder->is_disk_slow)
        return;
    int64_t began = clock_now();
    write_behind(recorder->fd, recorder->size, &recorder->handed_to_disk, true);
    recorder->is_disk_slow = clock_now() - began > SLOW_WRITEBACK;
}

void recorder_add(Recorder *recorder, RecordType type, const void *data, size_t size)
{
    if (recorder->fd < 0 || recorder->problem[0] ||
        (recorder->is_ring && type != RECORD_HELLO && type != RECORD_END))
        return;
    RecordHeader header = {type, (uint32_t)size, record_checksum(type, data, size, recorder->size)};
    const RecordingPlace *place = &recorder->place;
    /* A ring's last record goes into a page that it has already. */
    bool grows = !recorder->is_ring || type != RECORD_END;
    if (grows && place->grow && !place->grow(place->context, recorder->size, sizeof header + size))
        give_up(recorder, "the disk quota, TRACYD_DISK_QUOTA_MB, is full");
    else if (!write_both(recorder->fd, &header, data, size))
        give_up(recorder, strerror(errno));
    else
        recorder->size += sizeof header + size;
    hand_to_disk(recorder);
}

/* The program chooses its own name, so only plain characters are kept. */
static bool make_path(char path[PATH_MAX], const char *folder, const Greeting *greeting)
{
    char name[sizeof greeting->welcome.program + 64];
    snprintf(name, sizeof name, "%s-%" PRIu64 "-%" PRId64 RECORDING_SUFFIX,
             greeting->welcome.program, greeting->welcome.pid, greeting->wall_ns / 1000);
    for (size_t i = 0; i < strlen(greeting->welcome.program); i++)
        if (!isalnum((unsigned char)name[i]))
            name[i] = '_';
    Error unused;
    errno = ENAMETOOLONG;
    return path_join(path, folder, name, &unused);
}

void recorder_open(Recorder *recorder, const RecordingPlace *place, const Hello *hello)
{
    bool is_ring = hello->keep_last_ns > 0;
    RecordingHeader header = {.version = is_ring ? RING_VERSION : RECORDING_VERSION};
    memcpy(header.magic, RECORDING_MAGIC, sizeof header.magic);
    *recorder = (Recorder){.fd = -1, .place = *place, .is_ring = is_ring};
    if (!place->folder)
        return;
    if (make_path(recorder->path, place->folder, &hello->greeting))
        recorder->fd = open(recorder->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (recorder->fd >= 0)
        flock(recorder->fd, LOCK_EX);
    if (recorder->fd >= 0 && write_all(recorder->fd, &header, sizeof header))
        recorder->size = sizeof header;
    else
        give_up(recorder, strerror(errno));
    recorder_add(recorder, RECORD_HELLO, hello, sizeof *hello);
    if (!recorder->problem[0])
        return;
    if (recorder->fd >= 0) {
        unlink(recorder->path);
        close(recorder->fd);
    }
    recorder->fd = -1;
    recorder->path[0] = '\0';
}

void recorder_close(Recorder *recorder, EndReason reason)
{
    recorder_add(recorder, RECORD_END, &(uint32_t){reason}, sizeof(uint32_t));
    if (recorder->fd < 0)
        return;
    /* Some file systems report a full disk only now. */
    if (fdatasync(recorder->fd) != 0 && !recorder->problem[0])
        give_up(recorder, strerror(errno));
    sync_folder_of(recorder->path);
    close(recorder->fd);
    recorder->fd = -1;
    recorder->stamp = path_stamp(recorder->path);
}
