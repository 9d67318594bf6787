/* Running skopeo and buildah, which the caller's PATH finds and the caller's settings steer. */
#pragma once

#include "image/store.h"

typedef struct {
    Strings argv;    /* without a NULL. The first word is also the name of its package. */
    bool shows_work; /* all that it prints goes to stderr. Otherwise its last line is the error. */
    bool shows_progress;        /* its stdout goes to stderr */
    int (*prepare)(Error *err); /* in its process, just before it starts; may be NULL */
} External;

/* The error is "not_installed". */
int external_check(const char *name, Error *err);
/*
 * It runs in the draft, where its temporary files go too. Layouts are given by their names there,
 * since buildah wants such a path to be a valid name for an image. `code` is the error's if it
 * fails.
 */
int external_run(Images *images, External *program, const char *code, Error *err);
