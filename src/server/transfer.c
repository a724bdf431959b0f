#include "server/transfer.h"

#include "base/text.h"
#include "import/open/formats.h"
#include "service/instance.h"
#include "state/upload.h"
#include "tools/call.h"
#include "tracy/file/reader.h"
#include "tracy/file/writer.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Uploads */

/* It lives in its exchange's budget. */
typedef struct {
    Sink sink; /* first, so that a Sink is its Intake */
    Upload upload;
    bool is_open;
    Error error; /* why it was closed early */
} Intake;

static void close_intake(Sink *sink)
{
    Intake *intake = (Intake *)sink;
    if (intake->is_open)
        upload_discard(&intake->upload);
    intake->is_open = false;
}

static bool take_piece(Sink *sink, const void *data, size_t size)
{
    Intake *intake = (Intake *)sink;
    if (intake->is_open && !upload_add(&intake->upload, data, size, &intake->error))
        close_intake(sink);
    return intake->is_open;
}

static const char *upload_name(const Exchange *exchange)
{
    return exchange->request.path + strlen(UPLOAD_PREFIX);
}

bool transfer_admit_upload(Exchange *exchange, Error *error)
{
    Request *request = &exchange->request;
    Service *service = exchange->server->service;
    const char *length = request->headers[HEADER_CONTENT_LENGTH];
    if (text_after(request->headers[HEADER_CONTENT_TYPE], "multipart/"))
        return fail(error, ERROR_INVALID_ARGUMENT,
                    "a multipart body is not read. Send the file itself; with curl, pass -T FILE");
    Intake *intake = mem_zeroed(exchange->budget, 1, sizeof *intake);
    if (!intake)
        return fail_memory(error, exchange->budget);
    if (!upload_begin(&intake->upload, service->storage, upload_name(exchange),
                      length ? strtoull(length, NULL, 10) : 0,
                      (uint64_t)(service->settings.upload_limit_mb * MIB), error))
        return false;
    intake->sink = (Sink){take_piece, close_intake};
    intake->is_open = true;
    request->sink = &intake->sink;
    return true;
}

void transfer_answer_upload(Exchange *exchange)
{
    Intake *intake = (Intake *)exchange->request.sink;
    Upload *upload = &intake->upload;
    char path[PATH_MAX];
    bool stored =
        intake->is_open && check_format(upload->file.fd, upload_name(exchange), &intake->error);
    if (stored) {
        intake->is_open = false;
        stored = upload_commit(upload, path, &intake->error);
    }
    close_intake(&intake->sink);
    if (!stored) {
        exchange_fail(exchange, &intake->error);
        return;
    }
    Json *json = &exchange->response.json;
    json_object(json, NULL);
    json_string(json, "path", path);
    json_int(json, "size_bytes", (int64_t)upload->size);
    json_end_object(json);
}

/* Downloads */

typedef struct {
    int fd; /* -1 until there is a file */
    SaveReport report;
} Download;

/* The whole, unchanged .tracy file that the instance was loaded from; or -1. */
static int open_original(const Call *call)
{
    SourceStatus source;
    instance_status(call->instance, &source);
    struct stat status;
    Error unused;
    int fd = instance_has(call->instance, SOURCE_IS_SHARED_FILE) && !call->trace->partial
                 ? file_open_regular(source.path, &status, &unused)
                 : -1;
    if (fd < 0)
        return -1;
    FileIdentity identity = file_identity(&status);
    uint8_t head[16];
    if ((!source.stamp || source.stamp == file_stamp(&identity)) &&
        read_at(fd, head, sizeof head, 0) == sizeof head && tracyfile_probe(head, sizeof head))
        return fd;
    close(fd);
    return -1;
}

/* The file is written before any of it is sent. So a failure gets its own status, and a slow
 * reader keeps no instance in memory. It has no name, and goes with its descriptor. */
static bool prepare_download(Call *call)
{
    Download *download = call->context;
    if ((download->fd = open_original(call)) >= 0)
        return true;
    char path[PATH_MAX];
    AtomicFile file;
    if (!path_join(path, call->service->settings.state_dir, "download", call->error) ||
        !atomic_file_open(&file, path, true, call->error))
        return false;
    download->fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0);
    if (download->fd < 0)
        error_set_errno(call->error, errno, "cannot prepare the download");
    atomic_file_discard(&file);
    return download->fd >= 0 &&
           tracyfile_write(call->trace, download->fd, &SAVE_DEFAULTS, call->budget, call->progress,
                           &download->report, call->error);
}

/* It is in no list of tools. As a tool it finds, holds and uses its instance like any call. */
static const Tool download_tool = {
    .name = "download",
    .flags = TOOL_READS_TRACE,
    .args = (const Arg[]){ARG_INSTANCE, {0}},
    .run = prepare_download,
};

static void add_download_headers(Exchange *exchange, const char *id, const SaveReport *report)
{
    Buffer name = {.budget = exchange->budget}, lost = {.budget = exchange->budget};
    buffer_add_text(&name, "attachment; filename=\"");
    for (; *id; id++)
        buffer_add(&name, isalnum((unsigned char)*id) || strchr("-.@", *id) ? id : "_", 1);
    buffer_add_text(&name, ".tracy\"");
    for (Change change = 0; change < CHANGE_COUNT; change++)
        if (report->changes[change] && save_changes[change].is_loss)
            buffer_printf(&lost, "%s%s=%llu", lost.size ? ", " : "", save_changes[change].name,
                          (unsigned long long)report->changes[change]);
    exchange->response.json.out.failed |= name.failed || lost.failed;
    exchange_add_header(exchange, "Content-Disposition", buffer_text(&name));
    if (lost.size)
        exchange_add_header(exchange, "X-Tracyd-Lost", lost.data);
}

void transfer_answer_download(Exchange *exchange)
{
    const char *rest = exchange->request.path + strlen(DOWNLOAD_PREFIX);
    Buffer id = {.budget = exchange->budget};
    buffer_add(&id, rest, strlen(rest) - strlen(DOWNLOAD_SUFFIX));
    Error error;
    Progress progress;
    exchange_watch(exchange, &progress, true);
    Download download = {-1};
    cJSON *args = cJSON_CreateObject();
    Invocation invocation = {&download_tool, args, &progress, .context = &download};
    Reply reply;
    bool done = !id.failed && cJSON_AddStringToObject(args, "instance_id", buffer_text(&id))
                    ? exchange_invoke(exchange, invocation, &reply, &error)
                    : fail_memory(&error, exchange->budget);
    cJSON_Delete(args);
    exchange->response.file = download.fd;
    if (!done) {
        exchange_fail(exchange, &error);
        return;
    }
    reply_free(&reply);
    exchange->response.content_type = "application/octet-stream";
    add_download_headers(exchange, buffer_text(&id), &download.report);
}
