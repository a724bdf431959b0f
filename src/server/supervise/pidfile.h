/* The files in the state folder by which a server is found: tracyd.pid, tracyd.port and
 * tracyd.url. The server keeps its pid file locked, and the kernel drops that lock when it dies. So
 * a file without a lock is stale, even if another program now has its pid. */
#ifndef SERVER_SUPERVISE_PIDFILE_H
#define SERVER_SUPERVISE_PIDFILE_H

#include "base/address.h"
#include "base/error.h"

#include <stdint.h>

/* Takes the folder's lock, so that only one server starts or stops on it at a time. Returns a
 * descriptor; closing it releases the lock. After `patience_ns` it gives up and returns -1, so that
 * a server which hangs while starting blocks no other. */
int pidfile_take_turn(const char *folder, int64_t patience_ns);

/* Writes the three files for this process, replacing any other server's. Returns the descriptor
 * that keeps the pid file locked, or -1. */
int pidfile_publish(const char *folder, const Address *address, Error *error);
/* Closes the descriptor from pidfile_publish, and removes the files unless another server has
 * replaced them. */
void pidfile_withdraw(const char *folder, int fd);

/* Reads the pid and address from the files. False if there are none, or their server has died. */
bool pidfile_read(const char *folder, pid_t *pid, Address *address);

#endif
