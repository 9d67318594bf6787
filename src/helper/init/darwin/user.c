/* There are no images on macOS. */
#include "helper/init/user.h"

int user_begin(User *user UNUSED, const Exec *exec UNUSED, const Setup *setup UNUSED)
{
    errno = ENOTSUP;
    return -1;
}

int user_become(User *user UNUSED, const Exec *exec UNUSED, const Setup *setup UNUSED)
{
    errno = ENOTSUP;
    return -1;
}
