/* The kept runs in which held changes wait for `hutch diff`, `apply` and `discard`. */
#include "monitor/state.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "workspace/review/applied.h"
#include "workspace/workspace.h"

enum {
    MAX_LABELS = 5,
    MAX_WARNINGS = 32,
    MAX_ASIDE = 20000, /* entries in a folder */
    FIRST_DELAY_US = 1000 * 1000,
};

void keep_warn(Monitor *monitor, const char *format, ...)
{
    AUTO_BUF Buf raw = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&raw, format, args);
    va_end(args);
    char line[1024];
    text_fit(line, sizeof line, buf_text(&raw));
    if (json_array_size(monitor->report->warnings) < MAX_WARNINGS)
        json_array_append_new(monitor->report->warnings, json_text(line));
}

const char *keep_root_of(const Monitor *monitor, const char *path)
{
    const char *root = NULL;
    vec_each (mount, &monitor->mounts)
        if (mount->kind == MOUNT_WRITE && mount->flags & MOUNT_IS_FOLDER &&
            !(mount->flags & MOUNT_OURS) && path_within(path, mount->source) &&
            (!root || path_within(root, mount->source)))
            root = mount->source;
    return root;
}

static Draft *draft_for(Monitor *monitor, const char *path, Time conflict_after, Error *err)
{
    const char *root = keep_root_of(monitor, path);
    if (!root || same(root, path))
        root = path_parent(&monitor->arena, path);
    vec_each (draft, &monitor->drafts)
        if (same(draft->root, root))
            return draft;
    Draft draft = {.root = root};
    if (!(draft.run = kept_run_for_held(root, conflict_after, &draft.files, err)))
        return NULL;
    if (!vec_push(&monitor->drafts, draft)) {
        fail_memory(err);
        return NULL;
    }
    /* The delay doubles, so that a command which keeps making a name cannot flood the kept runs. */
    if (!monitor->publish_us) {
        monitor->publish_delay_us = 2 * monitor->publish_delay_us ?: FIRST_DELAY_US;
        monitor->publish_us = now_us() + monitor->publish_delay_us;
    }
    return &monitor->drafts.items[monitor->drafts.count - 1];
}

static void add_label(Draft *draft, const char *name, const char *detail)
{
    if (strstr(buf_text(&draft->labels), name) || draft->label_count++ >= MAX_LABELS)
        return;
    buf_printf(&draft->labels, "%s%.150s", draft->labels.size ? ", " : "", name);
    if (detail)
        buf_printf(&draft->labels, " (%.150s)", detail);
}

/* The folders on the way get the host's modes, or those would count as changes too. */
static int prepare_parent(const Draft *draft, const char *name)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CLOSE int parent = parent_make(draft->files, name);
    for (const char *end = name; parent >= 0 && (end = strchr(end + 1, '/'));) {
        const char *folder = arena_slice(&arena, name, (size_t)(end - name));
        AUTO_CLOSE int ours = folder_enter(draft->files, folder);
        struct stat host;
        if (lstat(path_join(&arena, draft->root, folder), &host) == 0 && S_ISDIR(host.st_mode))
            best_effort(fchmod(ours, (host.st_mode & 01777) | S_IRWXU));
    }
    return parent < 0 || tree_remove(parent, path_name(name)) < 0 ? -1 : take_fd(&parent);
}

void keep_edit(Monitor *monitor, HeldEdit edit)
{
    Error err;
    Draft *draft = draft_for(monitor, edit.path, edit.conflict_after, &err);
    if (draft) {
        const char *name = path_below(edit.path, draft->root);
        AUTO_CLOSE int parent = prepare_parent(draft, name);
        draft->has_originals |= edit.is_original;
        add_label(draft, name, edit.detail);
        if (parent >= 0 && (edit.content ? content_store(parent, path_name(name), edit.content, -1)
                                         : mknodat(parent, path_name(name), S_IFCHR, 0)) == 0)
            return;
        fail_errno(&err, "write to the state folder");
    }
    keep_warn(monitor, "a change to %s is held back, and could not be kept: %s", edit.path,
              err.message);
}

/* A rename keeps what a command still writes to the file. */
static int move_file(Draft *draft, const char *path, mode_t mode)
{
    const char *name = path_below(path, draft->root);
    AUTO_CLOSE int to = prepare_parent(draft, name);
    AUTO_CLOSE int from = parent_enter(AT_FDCWD, path);
    if (to < 0 || from < 0)
        return -1;
    draft->has_originals = true;
    add_label(draft, name, NULL);
    folder_unlock(from);
    if (renameat(from, path_name(path), to, path_name(path)) == 0 || errno == ENOENT)
        return 0;
    AUTO_CONTENT Content content = {.mode = mode};
    AUTO_CLOSE int file =
        errno == EXDEV && S_ISREG(mode) ? file_open_regular(from, path_name(path)) : -1;
    if ((file < 0 && content_load(from, path_name(path), PATH_MAX, &content) < 0) ||
        content_store(to, path_name(path), &content, file) < 0)
        return -1;
    return unlinkat(from, path_name(path), 0);
}

static int move_entry(void *draft, const char *path, const struct stat *info)
{
    return S_ISDIR(info->st_mode) ? 0 : move_file(draft, path, info->st_mode);
}

static int move_tree(Draft *draft, const char *path, const struct stat *info)
{
    if (!S_ISDIR(info->st_mode))
        return move_file(draft, path, info->st_mode);
    if (folder_walk(AT_FDCWD, path, MAX_ASIDE, move_entry, draft) < 0)
        return -1;
    folder_prune(path, MAX_ASIDE);
    return file_unlink(AT_FDCWD, path);
}

/* The last resort: under a new name the host's programs ignore it, and nothing is lost. */
static void rename_in_place(Monitor *monitor, const char *path)
{
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.200s.held-%.8s", path_name(path), token_new().text);
    AUTO_CLOSE int parent = parent_enter(AT_FDCWD, path);
    folder_unlock(parent);
    if (renameat(parent, path_name(path), parent, name) == 0)
        keep_warn(monitor, "%s could not be kept for review, so it is now named %s", path, name);
    else if (errno != ENOENT)
        keep_warn(monitor,
                  "%s is new, and cannot be moved (%s); look at it before you use git or "
                  "an editor there",
                  path, strerror(errno));
}

/* If a folder above the held path is a symbolic link, that link is what must be moved. */
static const char *first_link_to(Arena *arena, const char *path)
{
    const char *found = path;
    struct stat info;
    for (const char *above = path; !same(above = path_parent(arena, above), "/");)
        if (lstat(above, &info) == 0 && S_ISLNK(info.st_mode))
            found = above;
    return found;
}

bool keep_is_applied(const Monitor *monitor, const char *path)
{
    AUTO_CLOSE int file = file_open_regular(AT_FDCWD, path);
    return file >= 0 && !file_has_writer(AT_FDCWD, path) &&
           applied_lately(monitor->state, path, file);
}

void keep_aside(Monitor *monitor, const char *path)
{
    AUTO_ARENA Arena arena = {0};
    struct stat info;
    Error err;
    path = first_link_to(&arena, path);
    if (file_look(AT_FDCWD, path, &info) < 0)
        return;
    Draft *draft = draft_for(monitor, path, 0, &err);
    if (!draft || move_tree(draft, path, &info) < 0)
        rename_in_place(monitor, path);
}

static void remove_published(Monitor *monitor)
{
    Error ignored;
    vec_each (run, &monitor->published) {
        AUTO_STORE Store *store = store_open(monitor->state, run->name, &ignored);
        if (store && !run->has_originals)
            best_effort(workspace_remove(store, &ignored));
    }
    monitor->published.count = 0;
}

/* Returns its name, or NULL if it turned out to change nothing. */
static const char *finish_draft(Monitor *monitor, Draft *draft)
{
    AUTO_RESULT Result *result = result_new();
    close_fd(&draft->files);
    kept_run_finish(draft->run, result);
    const char *name =
        result ? json_get_text(json_object_get(result->extra, "changes"), "name") : NULL;
    if (result)
        json_array_extend(monitor->report->warnings, result->warnings);
    if (!name)
        return NULL;
    if (draft->label_count > MAX_LABELS)
        buf_printf(&draft->labels, " and %zu more", draft->label_count - MAX_LABELS);
    keep_warn(monitor,
              "held for the user's review as %s, because programs on the host would act "
              "on it: %s",
              name, buf_text(&draft->labels));
    if (draft->has_originals)
        keep_warn(monitor,
                  "what appeared during the call was moved out of the project, whoever made it; "
                  "`hutch apply %s` puts it back",
                  name);
    json_array_extend(monitor->report->notes, result->notes);
    json_object_update(monitor->report->extra, result->extra);
    return arena_copy(&monitor->arena, name);
}

/* Kept runs are replaced and never edited, so that `apply` does what `diff` showed. */
void keep_publish(Monitor *monitor, bool has_copies)
{
    if (has_copies)
        remove_published(monitor);
    vec_each (draft, &monitor->drafts) {
        const char *name = finish_draft(monitor, draft);
        if (name && has_copies)
            vec_push(&monitor->published, (Published){name, draft->has_originals});
        buf_free(&draft->labels);
    }
    monitor->drafts.count = 0;
    monitor->publish_us = 0;
}

bool keep_was_reviewed(Monitor *monitor)
{
    Error err;
    if (monitor->published.count == 0)
        return false;
    vec_each (run, &monitor->published) {
        AUTO_STORE Store *store = store_open(monitor->state, run->name, &err);
        if (store || is_passing_trouble(err.errnum))
            return false;
    }
    monitor->published.count = 0;
    return true;
}
