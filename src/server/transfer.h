/* Captures that travel over HTTP, for callers on other hosts: PUT /captures/NAME and
 * GET /instances/ID/capture. Neither holds a whole file in memory. Runs on a connection's thread.
 */
#ifndef SERVER_TRANSFER_H
#define SERVER_TRANSFER_H

#include "server/http/exchange.h"

#define UPLOAD_PREFIX "/captures/"
#define DOWNLOAD_PREFIX "/instances/"
#define DOWNLOAD_SUFFIX "/capture"

/* Called before the body is read, which then goes to the disk. */
bool transfer_admit_upload(Exchange *exchange, Error *error);
void transfer_answer_upload(Exchange *exchange);

void transfer_answer_download(Exchange *exchange);

#endif
