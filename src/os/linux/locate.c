#include "os/locate.h"

#include <dlfcn.h>
#include <link.h>

#include "os/holding.h"

static const char anchor;

static int find(char folder[PATH_MAX])
{
    Dl_info info;
    struct link_map *object = NULL;
    if (dladdr1(&anchor, &info, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name) {
        /* The loader made the origin absolute when it loaded us, so a later chdir is harmless. */
        char origin[PATH_MAX];
        return dlinfo(object, RTLD_DI_ORIGIN, origin) == 0 && realpath(origin, folder) ? 0 : -1;
    }
    ssize_t size = readlink("/proc/self/exe", folder, PATH_MAX - 1);
    if (size <= 0)
        return -1;
    while (size > 0 && folder[--size] != '/')
        continue;
    folder[size] = '\0';
    return 0;
}

int own_folder(char folder[PATH_MAX])
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char found[PATH_MAX];
    static bool is_found;
    HOLDING(&lock);
    is_found = is_found || find(found) == 0;
    if (is_found)
        memcpy(folder, found, strlen(found) + 1);
    return is_found ? 0 : -1;
}
