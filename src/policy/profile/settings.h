/* Keeping credentials out of what --settings shows. */
#pragma once

#include "policy/secrets/names.h"
#include "policy/view.h"

/* By a file's ending. SECRET_NONE if such a file is shown as it is. */
SecretFormat settings_format(const char *name);
/* The text of a file's copy, in the View's arena; or NULL. */
const char *settings_copy(View *view, const char *real, SecretFormat format, Error *err);
/* Guards the credentials at any depth. If that cannot be done it warns, and returns false. */
bool settings_mask_folder(View *view, const char *real);
