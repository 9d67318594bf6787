#include "os/spawn.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/vec.h"
#include "os/holding.h"
#include "os/locate.h"

enum {
    MAX_PROGRAMS = 8
};

/* Beside us, as in a build or a wheel; else at its place below the prefix that we are in. */
static bool locate(const char *folder, Program program, char path[PATH_MAX])
{
    static const char libexec[] = "/" HUTCH_LIBEXECDIR "/hutch";
    static const char *const homes[] = {"/" HUTCH_BINDIR, "/" HUTCH_LIBDIR, libexec};
    snprintf(path, PATH_MAX, "%s/%s", folder, program);
    if (access(path, X_OK) == 0)
        return true;
    for (size_t i = 0; i < COUNT(homes); i++) {
        if (!ends_with(folder, homes[i]))
            continue;
        int prefix = (int)(strlen(folder) - strlen(homes[i]));
        const char *home = same(program, PROGRAM_COMMAND) ? homes[0] : libexec;
        snprintf(path, PATH_MAX, "%.*s%s/%s", prefix, folder, home, program);
        if (access(path, X_OK) == 0)
            return true;
    }
    return false;
}

/* Another Python of the prefix may have another hutch. Ours holds a copy of this very command. */
static bool locate_in_package(const char *folder, const char *packages, Program program,
                              char path[PATH_MAX])
{
    struct stat ours;
    struct stat copy;
    snprintf(path, PATH_MAX, "%s/" PROGRAM_COMMAND, folder);
    if (stat(path, &ours) < 0)
        return false;
    int prefix = (int)(strlen(folder) - strlen("/bin"));
    snprintf(path, PATH_MAX, "%.*s%s/hutch/_bin/" PROGRAM_COMMAND, prefix, folder, packages);
    if (stat(path, &copy) < 0 || copy.st_size != ours.st_size)
        return false;
    snprintf(path, PATH_MAX, "%.*s%s/hutch/_bin/%s", prefix, folder, packages, program);
    return access(path, X_OK) == 0;
}

/* pip puts the command in bin, and the other programs in the Python package. */
static bool locate_in_wheel(const char *folder, Program program, char path[PATH_MAX])
{
    static const char *const layouts[][2] = {
        {"lib", "site-packages"}, {"lib", "dist-packages"}, {"lib64", "site-packages"}};
    if (!ends_with(folder, "/bin"))
        return false;
    for (size_t i = 0; i < COUNT(layouts); i++) {
        snprintf(path, PATH_MAX, "%s/../%s", folder, layouts[i][0]);
        AUTO_DIR DIR *listing = opendir(path);
        for (const struct dirent *entry; listing && (entry = readdir(listing));) {
            char packages[NAME_MAX + 32];
            if (!starts_with(entry->d_name, "py"))
                continue;
            snprintf(packages, sizeof packages, "/%s/%s/%s", layouts[i][0], entry->d_name,
                     layouts[i][1]);
            if (locate_in_package(folder, packages, program, path))
                return true;
        }
    }
    return locate_in_package(folder, "", program, path); /* pip install --target */
}

const char *program_path(Program program, Error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static char found[MAX_PROGRAMS][PATH_MAX];
    static size_t count;
    HOLDING(&lock);
    for (size_t i = 0; i < count; i++)
        if (same(strrchr(found[i], '/') + 1, program))
            return found[i];
    char folder[PATH_MAX];
    bool has_folder = own_folder(folder) == 0;
    if (has_folder && count < MAX_PROGRAMS &&
        (locate(folder, program, found[count]) || locate_in_wheel(folder, program, found[count])))
        return found[count++];
    fail(err, "installation", "cannot find %s from %s", program,
         has_folder ? folder : "hutch's own folder, which is unknown without /proc");
    with_fix(err, "keep hutch's programs and libhutch in one folder, or use `make install`");
    return NULL;
}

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

/* A sanitizer's settings are no part of anyone's environment, but must reach our programs. */
static void add_sanitizer_settings(Strings *environment UNUSED)
{
#ifdef HUTCH_SANITIZED
    for (char **entry = environ; *entry; entry++)
        if (strstr(*entry, "SAN_OPTIONS="))
            vec_push(environment, *entry);
#endif
}

pid_t spawn_path(const char *path, const char *const *argv, const char *const *environment,
                 const int *fds, size_t fd_count, Error *err)
{
    AUTO_VEC Strings variables = {0};
    for (size_t i = 0; environment && environment[i]; i++)
        vec_push(&variables, environment[i]);
    add_sanitizer_settings(&variables);
    if (!vec_push(&variables, NULL))
        return fail_memory(err);

    CLEANUP(recipe_free) Recipe recipe = {0};
    posix_spawn_file_actions_init(&recipe.actions);
    posix_spawnattr_init(&recipe.attributes);
    pid_t pid = -1;
    errno = prepare(&recipe, fds, (int)fd_count)
                ?: posix_spawn(&pid, path, &recipe.actions, &recipe.attributes, (char *const *)argv,
                               (char *const *)variables.items);
    return errno ? fail_errno(err, "start %s", path) : pid;
}

pid_t program_spawn(Program program, const char *const *argv, const char *const *environment,
                    const int *fds, size_t fd_count, Error *err)
{
    const char *path = program_path(program, err);
    return path ? spawn_path(path, argv, environment, fds, fd_count, err) : -1;
}
