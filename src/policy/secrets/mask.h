/* Replacing the credentials in a file's text, so that it still parses. */
#pragma once

#include "base/buf.h"
#include "policy/secrets/names.h"

/* Needs no quoting in a shell, a URL or any of the formats. */
#define SECRET_PLACEHOLDER "masked-by-hutch"

/* Adds the text with a placeholder for each credential. A text without any is added unchanged. */
void mask_text(Buf *out, const char *text, SecretFormat format);
