/* What makes an agent at home inside: --keep-home, --settings and --add-file. */
#pragma once

#include "policy/compile.h"

#define PLAIN_NAME_RULE "up to 64 letters, digits, \"-\", \"_\" and \".\", and starts with no sign"

/* Whether it can name a profile or a home, and so a file. */
bool is_plain_name(const char *name);

int home_add(View *view, const Caller *caller, const PlanContext *context, Error *err);
/* Compiling changes nothing, so the folder of --keep-home is made by this, before the launch. */
int home_make(const Plan *plan, Error *err);
