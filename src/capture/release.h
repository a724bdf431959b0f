/* Letting a client go whose protocol tracyd cannot read. No locking. */
#ifndef CAPTURE_RELEASE_H
#define CAPTURE_RELEASE_H

#include "base/progress.h"

/* With TRACY_NO_EXIT a client does not exit until it has had a profiler. This offers it each
 * protocol number in turn, and hangs up once it is welcomed. That spends the client's one
 * connection, so it is only for a program of our own. `address` is numeric. */
bool client_release(const char *address, uint16_t port, Progress *progress);

#endif
