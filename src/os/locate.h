/* Where this code was loaded from. */
#pragma once

#include <limits.h>

/* The folder of the library or executable that holds this function, without links. -1 with errno.
 */
int own_folder(char folder[PATH_MAX]);
