/* The names under which projects keep credentials. Nothing here looks at a file. */
#pragma once

#include "base/util.h"

typedef enum {
    SECRET_NONE,
    SECRET_DOTENV, /* NAME=value, as a shell would read it */
    SECRET_INI,    /* name = value to the end of the line, which covers simple HCL and YAML */
    SECRET_NETRC,
    SECRET_JSON,
    SECRET_TOML,
    SECRET_ENTRIES, /* a folder, whose files are masked and whose folders are hidden */
    SECRET_WHOLE,   /* no part of it is safe to show */
} SecretFormat;

/* Takes the last component of the folder's path, and the file's name. */
SecretFormat secret_format_of(const char *folder, const char *name);

/* What to ask a folder for if it is too large to list. */
extern const char *const usual_secret_names[];
extern const size_t usual_secret_name_count;
