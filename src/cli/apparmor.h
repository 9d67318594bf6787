/* Where AppArmor restricts user namespaces, a profile can lift that for hutch-init alone. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* The profile for the hutch-init that goes with this command. */
int apparmor_profile(Buf *out, Error *err);
/* Has AppArmor load it, and stores it for later boots. Needs root. */
int apparmor_install(Error *err);
