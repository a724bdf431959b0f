/* systemd's notification protocol, without its library. When systemd did not start the server, both
 * functions do nothing. No locking. */
#ifndef SERVER_SUPERVISE_SYSTEMD_H
#define SERVER_SUPERVISE_SYSTEMD_H

#include <stdint.h>

/* Sends a state such as "READY=1". It never blocks. */
void systemd_notify(const char *state);

/* The time within which systemd expects each "WATCHDOG=1", or 0. */
int64_t systemd_watchdog_ns(void);

#endif
