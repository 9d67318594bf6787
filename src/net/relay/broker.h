/*
 * The broker is a child of the relay that lives in the sandbox's network namespace, and makes
 * sockets there. It reads nothing but the relay's requests, and holds the one capability that
 * this takes, so that the relay, which reads what strangers write, holds none.
 * These return -1 with errno set.
 */
#pragma once

#include "net/relay/syn.h"

/* `inside` is any socket of that namespace. The broker ends when the result is closed. */
int broker_start(int inside);
/* A new TCP socket. */
int broker_socket(int broker, int family);
/* As syn_answer. */
int broker_answer(int broker, const Syn *syn);
