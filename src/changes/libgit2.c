#include "changes/libgit2.h"

#include <dlfcn.h>
#include <pthread.h>

#define SONAME "libgit2.so." LIBGIT2_SOVERSION

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static Libgit2 loaded;

static int load(Error *err)
{
    void *library = dlopen(SONAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        fail(err, "installation", "comparing texts needs libgit2: %s", dlerror());
        return with_fix(err, "install the package that has " SONAME);
    }
    __typeof__(git_libgit2_init) *initialize = dlsym(library, "git_libgit2_init");
    Libgit2 found = {dlsym(library, "git_diff_buffers"), dlsym(library, "git_error_last")};
    if (!initialize || !found.diff_buffers || !found.error_last || initialize() < 0)
        return fail(err, "installation", "cannot start " SONAME);
    loaded = found;
    return 0;
}

const Libgit2 *libgit2_load(Error *err)
{
    pthread_mutex_lock(&loading);
    bool ready = loaded.diff_buffers || load(err) == 0;
    pthread_mutex_unlock(&loading);
    return ready ? &loaded : NULL;
}
