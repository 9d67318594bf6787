/* A secret that is one field of a JSON file, which is how agents store their logins. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/*
 * Adds the string at `field`, whose keys are joined by dots. Returns 0, or -1; the Error's errnum
 * is then ENOENT if the file or the field is merely absent. No message quotes the file.
 */
int login_read(const char *path, const char *field, Buf *out, Error *err);
