/* The text of git's configuration files, and its patterns. Nothing here looks at a file. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/vec.h"

typedef struct {
    const char *section;    /* in lower case */
    const char *subsection; /* NULL if there is none */
    const char *name;       /* in lower case */
    const char *value;      /* NULL for a bare name, which means true */
    /* Offsets in the text: of its section's header, and of its line, with the line's end. */
    size_t header;
    size_t start;
    size_t end;
} Setting;

typedef VEC(Setting) Settings;

/* Adds the settings in order. Returns false at the first line that git would refuse too. */
bool settings_parse(Arena *arena, const char *text, Settings *out);
/* Adds a setting under a header of its own, quoted so that any value reads back the same. */
void setting_write(Buf *out, const Setting *setting);
/* The two halves of that. */
void setting_write_header(Buf *out, const Setting *setting);
void setting_write_line(Buf *out, const Setting *setting);
/* Whether it is "section.name" with no subsection. */
bool setting_is(const Setting *setting, const char *key);

/* If the text holds credentials, adds it without them and returns true. */
bool settings_scrub(Arena *arena, const char *text, const Settings *settings, Buf *out);

/* A match as for includeIf: "*" stays within a component, and "**" stands for any number. */
bool pattern_matches(const char *pattern, const char *text, bool any_case);
