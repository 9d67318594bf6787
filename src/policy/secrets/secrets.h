/* Keeping the credentials that lie in and around a project from its sandboxes. */
#pragma once

#include "policy/secrets/names.h"
#include "policy/view.h"

/* The reason of each masked copy, by which one is told from other generated files. */
#define SECRET_MASK_REASON "a read-only copy with its credentials masked, unless named exactly"

static inline bool is_masked_copy(const Mount *mount)
{
    return mount->kind == MOUNT_FILE && mount->reason && same(mount->reason, SECRET_MASK_REASON);
}

typedef struct {
    const char *path; /* on the host, without links */
    SecretFormat format;
} MaskedFile;

typedef VEC(MaskedFile) MaskedFiles;

/*
 * Once all folders are shown: masks or hides the files that the survey finds in them, and adds the
 * masked ones to the list. Those that are in it already get a copy whatever they hold now.
 */
void secrets_cover(View *view, MaskedFiles *masked);
/* The same for a new Plan. `scope` gets what scope.h needs to search again. */
void secrets_add(View *view, Buf *scope);
