/* The sandbox's own certificate authority. Its key is in no file, and in no other process. */
#pragma once

#include <openssl/types.h>

#include "policy/network/verdict.h"

/*
 * Makes a key, and a certificate whose name constraints are the hosts that the rules inspect. The
 * key is sent into the socket and wiped, so that the broker, a later fork, does not inherit it.
 */
int authority_make(const Rules *rules, int key_socket, Buf *out);
/* Reads the key from the socket's other end, and leaves it there for the next relay. */
int authority_load(int key_socket);
/* Gives a server's connection a certificate for this host, and the key to it. */
int authority_certify(SSL *ssl, const Endpoint *host);
