/* The kinds of toolchain, and how to tell them. Lists are words with one space between. */
#pragma once

#include "policy/view.h"

typedef enum {
    EXTENT_WHOLE,  /* its folder is its own */
    EXTENT_EITHER, /* it can be installed among other things: whole if surely not, else parts */
    EXTENT_PARTS,  /* its folder also holds credentials or data */
} Extent;

typedef enum {
    PYTHON_NONE,
    PYTHON_PREFIX,
    PYTHON_VENV,
    PYTHON_MANAGER,
} PythonRole;

typedef struct {
    const char *pattern;  /* NULL ends a list */
    const char *stand_in; /* what such a file reads as inside; a folder is hidden */
} Secret;

typedef struct {
    const char *reason;
    const char *markers; /* patterns that must all be found in it */
    const char *parts;   /* NULL for USUAL_PARTS */
    const Secret *secrets;
    const char *variables;
    const char *linked; /* a folder in which links lead to further toolchains */
    Extent extent;
    PythonRole python;
} Kind;

#define USUAL_PARTS "bin lib lib64 libexec include share"

/* NULL if the folder is not the top of a toolchain. */
const Kind *kind_of_prefix(Arena *arena, const char *real);
/* For a path in the store of Nix, Guix or Homebrew, whose packages need each other: its top. */
const char *kind_store_of(Arena *arena, const char *real);
/* Whether a version manager made this folder for one toolchain. */
bool kind_is_managed(const char *real);

/* Adds the paths in a folder that fit a pattern, of which one component may hold a "*". */
void pattern_expand(Arena *arena, const char *folder, const char *pattern, Strings *found);
