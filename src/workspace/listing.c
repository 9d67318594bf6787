#include "workspace/listing.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/path.h"
#include "workspace/store_parts.h"
#include "workspace/workspace.h"

#define MARK "listed"

int listing_add(const Store *store, const char *name, Error *err)
{
    int folder = store->folder;
    AUTO_CLOSE int mark = openat(folder, MARK ".new", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (mark < 0 || flock(mark, LOCK_EX) < 0 || write_all(mark, name, strlen(name)) < 0 ||
        renameat(folder, MARK ".new", folder, MARK) < 0)
        return fail_errno_as(err, "state", "write to %s", store->path);
    return take_fd(&mark);
}

/* The name that it has or had, or NULL. */
static const char *read_mark(const Store *store, Arena *arena, bool *is_alive)
{
    AUTO_CLOSE int mark = openat(store->folder, MARK, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_BUF Buf name = {0};
    if (mark < 0 || read_all(mark, &name, STORE_MAX_NAME) < 0)
        return NULL;
    *is_alive = flock(mark, LOCK_SH | LOCK_NB) < 0;
    return arena_copy(arena, buf_text(&name));
}

const char *listing_name(const Store *store, Arena *arena)
{
    bool is_alive = false;
    const char *name = read_mark(store, arena, &is_alive);
    return is_alive ? name : NULL;
}

bool listing_has_ended(const Store *store)
{
    AUTO_ARENA Arena arena = {0};
    bool is_alive = true;
    return read_mark(store, &arena, &is_alive) && !is_alive;
}

static void list_unnamed(const char *state, Arena *arena, Strings *names)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, path_join(arena, state, STORE_SCRATCH));
    for (const struct dirent *entry; listing && (entry = next_entry(listing));)
        if (faccessat(dirfd(listing), path_join(arena, entry->d_name, MARK), F_OK, 0) == 0)
            vec_push(names, arena_copy(arena, entry->d_name));
    strings_sort(names);
}

Store *listing_open(const char *name, Error *err)
{
    Store *named = store_open(NULL, name, err);
    if (named || !same(err->code, "no_workspace"))
        return named;
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    const char *state = store_find_state(&arena, NULL);
    list_unnamed(state, &arena, &names);
    vec_each (each, &names) {
        AUTO_STORE Store *store = store_open(state, *each, err);
        if (store && same(listing_name(store, &arena) ?: "", name))
            return TAKE(store);
    }
    store_fail_missing(name, err);
    if (starts_with(name, LISTED_RUN))
        with_fix(err, "a run's name goes when it ends; `hutch ls` shows the present ones");
    return NULL;
}

void listing_describe_all(json_t *list)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    const char *state = store_find_state(&arena, NULL);
    list_unnamed(state, &arena, &names);
    vec_each (each, &names) {
        Error ignored;
        AUTO_STORE Store *store = store_open(state, *each, &ignored);
        const char *name = store ? listing_name(store, &arena) : NULL;
        AUTO_JSON json_t *entry = name ? workspace_describe(store) : NULL;
        /* One that is being removed has lost its record. */
        if (!entry || json_object_get(entry, "error"))
            continue;
        json_object_set_new(entry, "name", json_text(name));
        json_object_set_new(entry, "kind", json_text_sized(name, strcspn(name, "-")));
        json_array_append(list, entry);
    }
}

void listing_sweep(const char *state)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    state = store_find_state(&arena, state);
    list_unnamed(state, &arena, &names);
    vec_each (each, &names) {
        Error ignored;
        bool is_alive = true;
        AUTO_STORE Store *store = store_open(state, *each, &ignored);
        const char *name = store ? read_mark(store, &arena, &is_alive) : NULL;
        if (name && !is_alive && starts_with(name, LISTED_RUN))
            best_effort(store_remove(store, &ignored));
    }
}
