#pragma once

#define DEFAULT_MAX_SIZE "64G"
#define DEFAULT_MAX_FILES "4000000"
