/*
 * The porter is a child of the relay that lives in the sandbox's network namespace, and makes
 * sockets there. It reads nothing but the relay's requests, and holds the one capability that
 * this takes, so that the relay, which reads what strangers write, holds none.
 * These return -1 with errno set.
 */
#pragma once

#include "net/relay/knock.h"

/* `inside` is any socket of that namespace. The porter ends when the result is closed. */
int porter_start(int inside);
/* A new TCP socket. */
int porter_socket(int porter, int family);
/* As knock_answer. */
int porter_answer(int porter, const Knock *knock);
