/* The content of the files that policy/network/trust.h plans, and what the relay trusts itself. */
#pragma once

#include "policy/network/network.h"

typedef struct JavaStore JavaStore;

/* All that can be made ready while the relay makes its authority. Start it as {0}. */
typedef struct {
    Buf bundle;     /* PEM: the system's certificates, and then the caller's */
    size_t callers; /* where those start */
    JavaStore *java;
} TrustFiles;

int trust_files_read(TrustFiles *files, Plan *plan, Error *err);
/* Packs a folder of hashed certificates or NULL, and the PEM of any others. */
void trust_files_pack(const TrustFiles *files, const Trust *trust, Buf *out);
/* Adds the authority's certificate, in DER, and points the Plan's files at their content here. */
int trust_files_fill(TrustFiles *files, const Buf *authority, Plan *plan, bool has_mounts,
                     Error *err);
void trust_files_free(TrustFiles *files);
