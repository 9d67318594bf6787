#include "os/locate.h"

#include <libproc.h>

#include "base/util.h"

/* Asks the kernel which file is mapped here. The loader's name for it may be a relative one. */
int own_folder(char folder[PATH_MAX])
{
    int size = proc_regionfilename(getpid(), (uintptr_t)own_folder, folder, PATH_MAX);
    if (size <= 0)
        return -1;
    while (size > 0 && folder[--size] != '/')
        continue;
    folder[size] = '\0';
    return 0;
}
