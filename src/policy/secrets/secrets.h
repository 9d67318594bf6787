/* Keeping the credentials that lie in and around a project from its sandboxes. */
#pragma once

#include "policy/view.h"

/* The reason of each masked copy, by which one is told from other generated files. */
#define SECRET_MASK_REASON "a read-only copy with its credentials masked, unless named exactly"

static inline bool is_masked_copy(const Mount *mount)
{
    return mount->kind == MOUNT_FILE && mount->reason && same(mount->reason, SECRET_MASK_REASON);
}

/* Once all folders are shown: masks or hides the files that the survey finds in them. */
void secrets_cover(View *view);
