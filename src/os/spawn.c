#include "os/spawn.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/vec.h"
#include "os/holding.h"
#include "os/locate.h"
#include "os/start.h"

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

    pid_t pid = -1;
    errno = start_process(&pid, path, (char *const *)argv, (char *const *)variables.items, fds,
                          (int)fd_count);
    return errno ? fail_errno(err, "start %s", path) : pid;
}

pid_t program_spawn(Program program, const char *const *argv, const char *const *environment,
                    const int *fds, size_t fd_count, Error *err)
{
    const char *path = program_path(program, err);
    return path ? spawn_path(path, argv, environment, fds, fd_count, err) : -1;
}
