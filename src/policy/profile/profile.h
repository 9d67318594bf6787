/* Profiles: policy files with a name. The user's own lie in one folder, and a few are built in. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

#define PROFILE_VARIABLE "HUTCH_PROFILE"

typedef struct {
    const char *path; /* of the user's file; NULL for a built-in one */
    const char *text; /* of a built-in one */
} ProfileSource;

/* $XDG_CONFIG_HOME/hutch/profiles, which may not exist. NULL if there is no home either. */
const char *profiles_folder(Arena *arena, const char *const *environment);
/* The user's profile of that name, or else the built-in one. */
int profile_find(Arena *arena, const char *name, ProfileSource *out, Error *err);
/* NULL if there is none. */
const char *profile_built_in(const char *name);
/* Adds the name of every profile, in order. */
int profiles_list(Arena *arena, Strings *names, Error *err);
