#include "policy/network/sockets.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "base/path.h"
#include "os/landlock_abi.h"
#include "os/socket.h"

enum {
    MAX_TABLE = 16 * MIB,
    MAX_LISTED = 1000, /* names at the top of each writable folder */
};

/*
 * A socket file that nobody holds must stay visible, or a server inside could not replace it.
 * Connecting a datagram socket tells the two apart, and no server notices: the kernel answers
 * ECONNREFUSED for a dead socket, and EPROTOTYPE for a live one of another type.
 */
static bool is_in_use(View *view, const char *path)
{
    const char *parent = path_parent(view->arena, path);
    AUTO_CLOSE int folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int probe = socket_make(AF_UNIX, SOCK_DGRAM);
    return folder < 0 || probe < 0 ||
           socket_connect_at(probe, folder, parent, path_name(path)) == 0 || errno != ECONNREFUSED;
}

static bool is_shown(const View *view, const char *real)
{
    vec_each (rule, &view->rules)
        if (mount_shows_host(rule) && path_within(real, rule->source))
            return true;
    return false;
}

static void guard(View *view, const char *path)
{
    Resolved found;
    if (!is_shown(view, path) || !resolve_path(view->arena, path, &found) ||
        !S_ISSOCK(found.info.st_mode) || !is_in_use(view, found.real))
        return;
    found.link_count = 0;
    view_guard(view, &found, MOUNT_HIDE, FROM_GUARD,
               "a socket of the host's is hidden unless --socket names it");
    if (!view->guards.failed)
        view->guards.items[view->guards.count - 1].flags |= MOUNT_MAY_VANISH;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* A line ends with the name that was given to bind(2), which starts with "@" if it is abstract. */
static void list_bound_names(Buf *table, Strings *names)
{
    char *rest = NULL;
    for (char *line = strtok_r(table->data, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        int start = 0;
        best_effort(sscanf(line, "%*[^:]: %*s %*s %*s %*s %*s %*s %n", &start));
        if (start > 0 && line[start] && line[start] != '@')
            vec_push(names, line + start);
    }
    vec_sort(names, compare_names);
}

static void guard_bound(View *view)
{
    AUTO_BUF Buf table = {0};
    AUTO_VEC Strings names = {0};
    best_effort(read_file_at(AT_FDCWD, "/proc/net/unix", &table, MAX_TABLE));
    if (table.size > 0)
        list_bound_names(&table, &names);
    view->arena->failed |= table.failed || names.failed;
    vec_each (name, &names) {
        /* Each accepted connection repeats its server's name. */
        if (name > names.items && same(*name, name[-1]))
            continue;
        if (**name == '/')
            guard(view, *name);
        else
            vec_each (folder, &view->writable)
                guard(view, path_join(view->arena, *folder, *name));
    }
}

static void guard_listed(View *view, const char *folder)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, folder);
    const struct dirent *entry;
    for (int count = 0; listing && count < MAX_LISTED && (entry = next_entry(listing)); count++)
        if (entry->d_type == DT_SOCK)
            guard(view, path_join(view->arena, folder, entry->d_name));
}

void sockets_guard(View *view)
{
    /* With --allow-nesting, Landlock has no rules on files. */
    if (landlock_abi() >= LANDLOCK_ABI_UNIX && !policy_flag(view->policy, OPT_ALLOW_NESTING))
        return;
    guard_bound(view);
    /* The table lacks the sockets of other network namespaces, such as a container's. */
    vec_each (path, &view->sockets)
        guard(view, *path);
    vec_each (folder, &view->writable)
        if (!strings_contain(&view->listed_tops, *folder))
            guard_listed(view, *folder);
}
