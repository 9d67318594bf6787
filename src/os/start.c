#include "os/start.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

#include "base/util.h"
#include "base/vec.h"

typedef struct {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    VEC(int) copies;
} Recipe;

static void recipe_free(Recipe *recipe)
{
    posix_spawn_file_actions_destroy(&recipe->actions);
    posix_spawnattr_destroy(&recipe->attributes);
    vec_each (copy, &recipe->copies)
        close(*copy);
    vec_free(&recipe->copies);
}

/* Like the posix_spawn family, these return an errno. */
static int add_fd(Recipe *recipe, int fd, int place, int count)
{
    if (fd < 0)
        return posix_spawn_file_actions_addopen(&recipe->actions, place, "/dev/null", O_RDWR, 0);
    /* One with a low number could be overwritten before its turn comes. */
    if (fd < count) {
        fd = fcntl(fd, F_DUPFD_CLOEXEC, count);
        if (fd < 0)
            return errno;
        if (!vec_push(&recipe->copies, fd)) {
            close(fd);
            return ENOMEM;
        }
    }
    return posix_spawn_file_actions_adddup2(&recipe->actions, fd, place);
}

static int close_others(Recipe *recipe, int count UNUSED)
{
#ifdef POSIX_SPAWN_CLOEXEC_DEFAULT
    short flags = 0;
    return posix_spawnattr_getflags(&recipe->attributes, &flags)
               ?: posix_spawnattr_setflags(&recipe->attributes,
                                           flags | POSIX_SPAWN_CLOEXEC_DEFAULT);
#else
    return posix_spawn_file_actions_addclosefrom_np(&recipe->actions, count);
#endif
}

static int prepare(Recipe *recipe, const int *fds, int count)
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    short flags = POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
    int problem = posix_spawnattr_setsigmask(&recipe->attributes, &none)
                      ?: posix_spawnattr_setsigdefault(&recipe->attributes, &all)
                      ?: posix_spawnattr_setflags(&recipe->attributes, flags);
    for (int place = 0; place < count && !problem; place++)
        problem = add_fd(recipe, fds[place], place, count);
    return problem ?: close_others(recipe, count);
}

int start_process(pid_t *pid, const char *path, char *const *argv, char *const *environment,
                  const int *fds, int fd_count)
{
    CLEANUP(recipe_free) Recipe recipe = {0};
    posix_spawn_file_actions_init(&recipe.actions);
    posix_spawnattr_init(&recipe.attributes);
    return prepare(&recipe, fds, fd_count)
               ?: posix_spawn(pid, path, &recipe.actions, &recipe.attributes, argv, environment);
}
