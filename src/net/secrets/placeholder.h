/* What a sandbox gets in place of a secret. */
#pragma once

#include "base/buf.h"

/*
 * Adds text of the value's form: its maker's well-known prefix, its length and its kind of
 * characters. All else comes from `seed` and `name` alone, so it tells nothing more of the value.
 */
void placeholder_add(Buf *out, const char *value, const char *name, const Buf *seed);
