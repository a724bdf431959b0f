/* Hands a server on another host the files of ours that a call names. No locking. */
#ifndef CLIENT_LOCAL_FILES_H
#define CLIENT_LOCAL_FILES_H

#include "client/client.h"

typedef struct {
    const Client *client;
    const char *allowed_dirs; /* as in the settings: no file outside them is sent */
    Budget *budget;
    Progress *progress; /* or NULL */
    size_t count;       /* of the files sent so far */
} Uploader;

/* If the tool opens captures, uploads each of its paths that names a file here, and puts the
 * server's path in its place. Any other path is left for the server to find. A file that is no
 * capture is an error, and none of it is sent. */
bool upload_local_files(Uploader *uploader, const Tool *tool, cJSON *args, Error *error);

#endif
