/* Where this code was loaded from. */
#pragma once

#include <limits.h>

/* The real path of the folder of this library or executable. -1 with errno set. */
int own_folder(char folder[PATH_MAX]);
