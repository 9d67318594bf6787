/* Giving up rights for good, while the process has one thread. These return -1 with errno set. */
#pragma once

/* No other process of this user may trace it or read its memory, and it leaves no core file. */
int confine_hide_memory(void);
/* Leaves TCP, UDP and what looking up a name needs: no capability, no program, no user's file. */
int confine_relay(void);
/* Leaves the making of TCP sockets, with CAP_NET_ADMIN over the sandbox's namespace. */
int confine_broker(void);
