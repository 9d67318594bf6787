/*
 * Keys that a part of a workspace needs, and that stay in memory: a client's Handle holds those
 * that it was given, and passes them to each keeper. Unlike the credentials of environment.h they
 * can be added while the workspace runs, and never enter the keeper's environment.
 *
 * Keys are an object of strings. A section of the record may list variables under "withheld", and
 * whoever starts a keeper then adds those of their own environment, by name.
 */
#pragma once

#include "workspace/handle.h"

/* The keeper's request: keyring_receive its arguments. */
#define REQUEST_KEYRING "keyring"

/* For a client. It starts no keeper. */
int keyring_add(Sandbox *workspace, const json_t *keys, Error *err);
json_t *keyring_for_keeper(const Handle *handle, const json_t *record);

/* For the keeper, on any thread. The second gives a new reference, or NULL. */
void keyring_receive(const json_t *keys);
json_t *keyring_find(const char *name);
