/*
 * Searching for credentials again while a sandbox runs. The monitor has no Policy, so the Plan
 * carries what the search depends on: the rules that show the user's folders, and what is masked.
 */
#pragma once

#include "base/error.h"
#include "policy/secrets/secrets.h"

typedef struct {
    Buf packed; /* the strings below point into it */
    const char *home;
    const char *workdir;
    Strings writable;
    Mounts rules;
    MaskedFiles masked;
} SecretScope;

void secret_scope_pack(const View *view, const MaskedFiles *masked, Buf *out);
/* Fills in the rest from `packed`. */
int secret_scope_unpack(SecretScope *scope, Error *err);

typedef struct {
    Arena arena;
    Strings folders;    /* in which it has looked */
    VEC(Guard) guards;  /* what a Plan would have now, and a copy of each file that was masked */
    MaskedFiles masked; /* the scope's, and then the new ones */
} SecretSearch;

/* After a failure, what it has found is incomplete. */
int secret_search(const SecretScope *scope, SecretSearch *found, Error *err);
void secret_search_free(SecretSearch *found);
