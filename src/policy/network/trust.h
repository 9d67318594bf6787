/*
 * Which certificates are trusted in a sandbox whose relay ends TLS. The Plan has the files and the
 * variables. The files are empty until the sandbox opens, since only then is its authority made.
 */
#pragma once

#include "policy/view.h"

#define TRUST_FOLDER "/run/hutch/trust"
#define TRUST_BUNDLE TRUST_FOLDER "/bundle.pem"

/* The `reason` of each such MOUNT_FILE says what goes into it. */
#define TRUST_BUNDLE_REASON "the host's certificates, and the sandbox's own authority"
#define TRUST_AUTHORITY_REASON "the sandbox's own authority, and what the caller's variables add"
#define TRUST_JAVA_REASON "Java's certificates, and the sandbox's own authority"

enum {
    TRUST_MAX_PLACES = 64
};

typedef struct {
    const char *system_bundle; /* on the host; NULL if it has none */
    const char *system_folder; /* the same certificates under their hashes, if it has that */
    const char *places[TRUST_MAX_PLACES]; /* files and folders that the caller's variables add */
    size_t place_count;
} Trust;

/* Shows the certificates that the system's pip.conf and npmrc name, since those files are shown. */
void trust_show_configured(View *view);
/* Shows the files that the caller's CA variables name, and passes those variables on. */
void trust_pass_on(View *view);
/* In place of that, for a sandbox with an authority of its own. */
void trust_plan(View *view, Trust *out);
/* Points the variables at the sandbox's files, even those that --env has set. */
void trust_set_variables(Strings *env, Arena *arena);
