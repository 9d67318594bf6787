/*
 * The SYN is the first packet of a connection that is to leave the sandbox; helper/init/network.c
 * tells how it comes to us, and why the kernel does not answer it.
 *
 * It is let in by connecting back, from the address that was called to the caller's port. Two
 * sockets that call each other are joined, which TCP knows as a simultaneous open (RFC 9293,
 * section 3.5). It is turned away by the reset that a closed port would give.
 */
#pragma once

#include "base/util.h"

/* In this machine's byte order. */
typedef struct {
    uint32_t address;
    uint32_t sequence;
    uint16_t port;
    uint16_t caller_port;
} Syn;

/* Returns false if none waits. */
bool syn_receive(int raw, Syn *out);
void syn_refuse(int raw, const Syn *syn);
/* For the broker. Returns a socket that becomes writable once it is joined to the caller. */
int syn_answer(const Syn *syn);
