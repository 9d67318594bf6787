/* Why a host refuses what a backend needs. It goes by code and errno, and never by message. */
#pragma once

#include "base/json.h"

/* Adds the cause and the fix to the Error, if they are known. */
void diagnose(Error *err);
/* One entry of `hutch doctor`. `failure` is NULL if the check passed. */
json_t *check_json(const char *name, bool required, const char *detail, const Error *failure);

/* The command that installs the AppArmor profile. It has hutch's full path, as sudo resets PATH. */
const char *apparmor_fix(Buf *out);
