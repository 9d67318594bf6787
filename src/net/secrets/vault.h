/*
 * The owner's side of secrets. The relay can run no program and read no file of the user's, so a
 * thread here gets each value, gets it again when it expires, and answers the relay's questions.
 */
#pragma once

#include "policy/network/network.h"

typedef struct Vault Vault;

Vault *vault_new(Error *err);
/* For RELAY_FD_VAULT. It stays the Vault's. */
int vault_relay_end(const Vault *vault);
/* Gets every value, makes the placeholders, and starts to answer. The Plan must outlive it. */
int vault_open(Vault *vault, const TlsPlan *plan, Error *err);
/* Sets each secret's variable to its placeholder, and replaces the value in any other. */
void vault_set_variables(const Vault *vault, Strings *env, Arena *arena);
/* Packs a count, and that many pairs of a name and a placeholder. */
void vault_pack(const Vault *vault, Buf *out);
/* Takes NULL. */
void vault_close(Vault *vault);
