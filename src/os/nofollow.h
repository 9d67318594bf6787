/* Opening a path that a running sandbox may be swapping for a link at this very moment. */
#pragma once

/* Like open with O_CLOEXEC, but a link anywhere in the path is ELOOP. */
int open_nofollow(const char *path, int flags);
