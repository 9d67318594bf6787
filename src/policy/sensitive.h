/* What a suggested flag must not name lightly: credentials, and folders that hold too much. */
#pragma once

#include "policy/view.h"

/* The caller's home and the places of their credentials. It must stay where it was opened. */
typedef struct {
    Arena arena;
    View view;
} Sensitive;

void sensitive_open(Sensitive *sensitive);
void sensitive_close(Sensitive *sensitive);

/* These take a clean path, and go by its name: the answer does not tell whether it exists. */

bool sensitive_is_credential(Sensitive *sensitive, const char *path);
/* Such as the home, /etc or ~/.config. */
bool sensitive_is_too_broad(const Sensitive *sensitive, const char *path);
/* No flag can show hutch's state or the host's /proc. */
bool sensitive_is_never_shown(const Sensitive *sensitive, const char *path);
