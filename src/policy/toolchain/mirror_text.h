/* Taking the mirrors out of a package manager's settings, and nothing else. These do no I/O. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/vec.h"

typedef struct {
    Arena *arena;
    Buf text;
    Strings urls;   /* those in `text` */
    bool is_unsafe; /* a credential may be left in it, or it would not parse: do not use it */
} MirrorText;

void mirror_text_free(MirrorText *out);

/* Adds a value, without the logins in its URLs. */
void mirror_add_value(MirrorText *out, const char *value);
/*
 * Adds the lines of an INI or TOML file whose section and key fit one of the patterns in the two
 * lists. Those before the first section always fit the first.
 */
void mirror_add_settings(MirrorText *out, const char *text, const char *sections, const char *keys);
/* Adds a settings.xml that has only the <mirrors> of Maven's. */
void mirror_add_maven(MirrorText *out, const char *text);
