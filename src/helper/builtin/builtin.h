/*
 * Commands that are functions of the init, so that they need no program inside. Each runs in a
 * process of its own, with a command's rights, folder, streams and limits, and only libc.
 */
#pragma once

typedef struct {
    const char *name;
    int (*run)(const char *const *argv); /* returns the exit code: 0, or an errno */
} Builtin;

/* NULL if there is none of that name. */
const Builtin *builtin_find(const char *name);
