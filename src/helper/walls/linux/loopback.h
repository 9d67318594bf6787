/*
 * Landlock limits TCP by port and not by address, so a server elsewhere that listened on the
 * proxy's port could be reached. Therefore commands do not make their Internet sockets: the filter
 * asks the reaper, which hands in one that is tied to the loopback device for good.
 */
#pragma once

/* Answers one request of a filter with PIECE_PROXY_ONLY. */
void loopback_answer(int listener);
