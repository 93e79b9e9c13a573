/* Ctrl-C, SIGTERM, SIGHUP and SIGPIPE. Each cancels the running job and makes the driver's script raise an
 * error, so that the shell unwinds and cleans up as it does after any failure. */
#pragma once

#include "sparkl.h"

/* A signal handler cannot find the coroutine that is running, so this makes those of scripts poll. */
void interrupt_watch_coroutines(struct lua_State *L);
void interrupt_install(sparkl_context *context, struct lua_State *L);
/* Call before closing the context: later signals are only noted. */
void interrupt_detach(void);
/* The signal that is being acted on, or 0. */
int interrupt_pending(void);
/* Lets scripts run again after Ctrl-C. The other signals stay pending. */
void interrupt_clear(void);
/* Set around a wait for a key, which a signal must end however it is timed. */
void interrupt_set_waiting(bool waiting);
