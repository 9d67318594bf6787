#include "helper/init/user.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/io.h"
#include "helper/walls/linux/identity.h"
#include "os/linux/capabilities.h"
#include "os/linux/keyed.h"

enum {
    MAX_DATABASE = 16 * MIB,
    RECORD_SIZE = 64 * KIB,
};

/* A command may have made it a FIFO, so it is read first. NULL if it is missing or empty. */
static FILE *open_database(const char *path, Buf *text)
{
    return read_file_at(AT_FDCWD, path, text, MAX_DATABASE) == 0 && text->size > 0
               ? fmemopen(text->data, text->size, "r")
               : NULL;
}

static void close_database(FILE **file)
{
    if (*file)
        fclose(*file);
}

static bool read_id(const char *text, unsigned *id)
{
    size_t digits = strspn(text, "0123456789");
    *id = (unsigned)strtoul(text, NULL, 10);
    return digits > 0 && digits < 10 && !text[digits];
}

/* As with Docker, a number need not be listed, and its group is then root's. */
static bool find_user(User *user, const char *word, char *record)
{
    bool is_number = read_id(word, &user->uid);
    AUTO_BUF Buf text = {0};
    CLEANUP(close_database) FILE *file = open_database("/etc/passwd", &text);
    struct passwd entry;
    for (struct passwd *next; file && fgetpwent_r(file, &entry, record, RECORD_SIZE, &next) == 0;) {
        if (is_number ? entry.pw_uid != user->uid : !same(entry.pw_name, word))
            continue;
        user->uid = entry.pw_uid;
        user->gid = entry.pw_gid;
        user->name = arena_copy(&user->arena, entry.pw_name);
        user->home = arena_copy(&user->arena, entry.pw_dir ?: "/");
        return true;
    }
    return is_number || same(word, "root");
}

/* A named group is the only one. Otherwise the user has all that list it as a member. */
static bool find_groups(User *user, const char *word, char *record)
{
    if (word && read_id(word, &user->gid))
        return true;
    AUTO_BUF Buf text = {0};
    CLEANUP(close_database) FILE *file = open_database("/etc/group", &text);
    struct group entry;
    for (struct group *next; file && fgetgrent_r(file, &entry, record, RECORD_SIZE, &next) == 0;) {
        if (word && same(entry.gr_name, word)) {
            user->gid = entry.gr_gid;
            return true;
        }
        for (char **member = entry.gr_mem; !word && user->name && *member; member++)
            if (same(*member, user->name))
                vec_push(&user->groups, entry.gr_gid);
    }
    return !word;
}

int user_begin(User *user, const Exec *exec, const Setup *setup)
{
    *user = (User){.home = "/"};
    const char *colon = strchr(exec->user, ':');
    const char *name = arena_slice(&user->arena, exec->user, strcspn(exec->user, ":"));
    AUTO_FREE char *record = malloc(RECORD_SIZE);
    if (!record)
        return -1;
    if (!find_user(user, *name ? name : "0", record) ||
        !find_groups(user, colon && colon[1] ? colon + 1 : NULL, record)) {
        errno = ENOENT;
        return -1;
    }
    /* A file operation has no id to show, and with one id all users have the same files. */
    user->has_namespace =
        setup->traits.image_ids == IMAGE_SINGLE_ID && user->uid != 0 && !exec->traits.builtin;
    return user->has_namespace ? (int)keyed_syscall(SYS_unshare, CLONE_NEWUSER, 0, 0, 0, 0) : 0;
}

/* The maps in /proc can be opened only while we are dumpable, and other commands can trace us then.
 */
static int map_single_id(const User *user)
{
    Error err;
    keyed_erase_key();
    if (prctl(PR_SET_DUMPABLE, 1, 0, 0, 0) < 0 ||
        map_own_ids((Ids){user->uid, user->gid}, (Ids){0, 0}, &err) < 0)
        return -1;
    return keep_capabilities(0);
}

static int change_ids(const User *user)
{
    /* A change of ids makes us as dumpable as fs.suid_dumpable says. */
    keyed_erase_key();
    if (setgroups(user->groups.count, user->groups.items) < 0 || setgid(user->gid) < 0)
        return -1;
    /* Programs open their terminal again by its name. */
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (isatty(stream))
            best_effort(fchown(stream, user->uid, (gid_t)-1));
    return setuid(user->uid);
}

/* Only hutch's defaults are replaced, and not what the image or the policy has set. */
static void adapt_variables(User *user, const Strings *env)
{
    const char *name = user->name ?: arena_printf(&user->arena, "%u", user->uid);
    vec_each (entry, env) {
        if (same(*entry ?: "", "HOME=/root") && user->uid != 0)
            *entry = arena_printf(&user->arena, "HOME=%s", user->home);
        else if (same(*entry ?: "", "USER=root"))
            *entry = arena_printf(&user->arena, "USER=%s", name);
        else if (same(*entry ?: "", "LOGNAME=root"))
            *entry = arena_printf(&user->arena, "LOGNAME=%s", name);
    }
}

int user_become(User *user, const Exec *exec, const Setup *setup)
{
    adapt_variables(user, &exec->env);
    errno = ENOMEM;
    if (user->arena.failed || user->groups.failed)
        return -1;
    if (user->has_namespace)
        return map_single_id(user);
    return setup->traits.image_ids == IMAGE_SUBORDINATE_IDS ? change_ids(user) : 0;
}
