/* Where AppArmor restricts user namespaces, profiles lift that for hutch's own programs. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* The file of profiles for the installation that this command belongs to. */
int apparmor_profile(Buf *out, Error *err);
/* Has AppArmor load it, and stores it for later boots beside other installations'. Needs root. */
int apparmor_install(Error *err);
