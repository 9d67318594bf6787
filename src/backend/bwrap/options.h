/* A Plan as options for bubblewrap. */
#pragma once

#include "backend/bwrap/binary.h"

typedef struct {
    Arena arena;
    Strings words;
    Mounts files; /* whose contents are to be given as descriptors from BWRAP_FIRST_FILE_FD on */
} BwrapOptions;

int bwrap_options(const Plan *plan, const Bubblewrap *bwrap, BwrapOptions *line, Error *err);
void bwrap_options_free(BwrapOptions *line);
/* bubblewrap keeps an overlay that is thrown away on a tmpfs whose size cannot be set. */
bool bwrap_has_unlimited_overlay(const Plan *plan);

/* The options as a command for bash, to which a program is to be appended. */
int bwrap_explain(const Plan *plan, Buf *out, Error *err);
