/* Opening a Session: TLS with the client under our authority, and with the server under the host's.
 */
#pragma once

#include "net/relay/tls/session.h"

#define HTTP2_FIX                                                                                  \
    "use HTTP/1.1: the relay reads no HTTP/2, so gRPC needs a host with --allow-host alone"
#define NOT_HTTP_FIX                                                                               \
    "speak HTTP there, or give the rules for this host's requests a port of their own"

/* Reads what trust_files_pack gave. OpenSSL is set up only when the first client speaks TLS. */
int handshakes_configure(Unpacker *in, int key_socket);
/* For the states before SESSION_OPEN. Says whether it got anywhere. */
bool handshakes_advance(Session *session);
