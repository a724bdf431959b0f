/* The files in the state folder by which a server is found: tracyd.pid, tracyd.port and
 * tracyd.url. The server keeps its pid file locked, so a stale one is told from a live one even if
 * the pid has gone to another program. */
#ifndef SERVER_SUPERVISE_PIDFILE_H
#define SERVER_SUPERVISE_PIDFILE_H

#include "base/address.h"
#include "base/error.h"

#include <stdint.h>

/* Serialises the servers that start or stop on one folder. Returns a descriptor to close. After
 * `patience_ns` it returns -1, so that a server which hangs while starting blocks no other. */
int pidfile_take_turn(const char *folder, int64_t patience_ns);

/* Records this process, in place of any other. Returns the descriptor that holds the lock, or -1.
 */
int pidfile_publish(const char *folder, const Address *address, Error *error);
/* Closes that descriptor, and removes the files unless another server has replaced them. */
void pidfile_withdraw(const char *folder, int fd);

/* Reads the record, if its server is still alive. */
bool pidfile_read(const char *folder, pid_t *pid, Address *address);

#endif
