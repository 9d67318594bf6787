#include "policy/git/checkouts.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/util.h"
#include "os/nofollow.h"
#include "policy/git/index.h"

#define MAX_INDEX_SIZE (256 * MIB)

enum {
    MAX_GITLINKS = 4096,
    MAX_NAMED = 3, /* in one warning */
};

json_t *checkouts_describe(const Checkouts *checkouts)
{
    AUTO_JSON json_t *list = json_array();
    vec_each (checkout, checkouts)
        if (json_array_append_new(list, json_pack("[oo]", json_exact(checkout->top),
                                                  json_exact(checkout->index ?: ""))) < 0)
            return NULL;
    return TAKE(list);
}

static const char *read_path(Arena *arena, const json_t *value)
{
    AUTO_BUF Buf bytes = {0};
    arena->failed |= !json_add_exact(&bytes, value) || bytes.failed;
    return bytes.size ? arena_copy(arena, bytes.data) : NULL;
}

static struct stat look_at(const char *index)
{
    struct stat info;
    return index && lstat(index, &info) == 0 ? info : (struct stat){0};
}

bool checkouts_watch(CheckoutWatch *watch, const json_t *description)
{
    for (size_t i = 0; i < json_array_size(description); i++) {
        const json_t *pair = json_array_get(description, i);
        Checkout checkout = {read_path(&watch->arena, json_array_get(pair, 0)) ?: "/",
                             read_path(&watch->arena, json_array_get(pair, 1))};
        vec_push(&watch->states, (CheckoutState){checkout, look_at(checkout.index)});
    }
    return !watch->arena.failed && !watch->states.failed;
}

void checkouts_unwatch(CheckoutWatch *watch)
{
    vec_free(&watch->states);
    arena_free(&watch->arena);
}

/* A command can set the time of modification back, but not this one. */
static bool has_changed(const CheckoutState *state)
{
    const struct stat *before = &state->index;
    struct stat now = look_at(state->checkout.index);
    return now.st_ino != before->st_ino || now.st_size != before->st_size ||
           now.st_ctim.tv_sec != before->st_ctim.tv_sec ||
           now.st_ctim.tv_nsec != before->st_ctim.tv_nsec;
}

static bool read_gitlinks(Arena *arena, const char *index, Strings *found)
{
    AUTO_CLOSE int fd = open_nofollow(index, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return errno == ENOENT;
    struct stat info;
    AUTO_BUF Buf bytes = {0};
    return fstat(fd, &info) == 0 && S_ISREG(info.st_mode) &&
           (uint64_t)info.st_size <= MAX_INDEX_SIZE && read_all(fd, &bytes, MAX_INDEX_SIZE) == 0 &&
           index_list_gitlinks(arena, &bytes, MAX_GITLINKS, found);
}

static bool is_known(const CheckoutWatch *watch, const char *top)
{
    vec_each (state, &watch->states)
        if (same(state->checkout.top, top))
            return true;
    return false;
}

static void add_path(Buf *line, const char *before, const char *path)
{
    char fitted[256];
    text_fit(fitted, sizeof fitted, path);
    buf_printf(line, "%s%s", before, fitted);
}

/* One that has no .git yet counts too: a later call could add that and leave the index alone. */
static void describe_change(const CheckoutWatch *watch, const Checkout *checkout, Buf *line)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings gitlinks = {0};
    if (!read_gitlinks(&arena, checkout->index, &gitlinks)) {
        add_path(line, "", checkout->index);
        buf_puts(line, " has changed and cannot be checked for nested repositories; look for them "
                       "before you run git outside");
        return;
    }
    size_t count = 0;
    vec_each (name, &gitlinks) {
        const char *top = path_join(&arena, checkout->top, *name);
        if (!is_known(watch, top) && count++ < MAX_NAMED)
            add_path(line, count == 1 ? "git's index names a nested repository at " : ", ", top);
    }
    if (count > MAX_NAMED)
        buf_printf(line, " and %zu more", count - MAX_NAMED);
    if (count > 0)
        buf_puts(line, "; `git status` outside obeys the configuration in it, which the command "
                       "could write, so look at that first");
}

void checkouts_report(const CheckoutWatch *watch, json_t *warnings)
{
    vec_each (state, &watch->states) {
        AUTO_BUF Buf line = {0};
        if (has_changed(state))
            describe_change(watch, &state->checkout, &line);
        if (line.size)
            json_array_append_new(warnings, json_text(buf_text(&line)));
    }
}
