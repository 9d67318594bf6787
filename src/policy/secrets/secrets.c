#include "policy/secrets/secrets.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "os/file.h"
#include "os/nofollow.h"
#include "policy/compile.h"
#include "policy/host.h"
#include "policy/inspect.h"
#include "policy/secrets/mask.h"
#include "policy/secrets/objects.h"
#include "policy/secrets/scope.h"
#include "policy/survey.h"

/* What is past one of these is hidden unread. */
enum {
    MAX_FILE_SIZE = 256 * 1024,
    MAX_TOTAL_SIZE = 1024 * 1024,
    MAX_FOLDER_ENTRIES = 64,
};

typedef struct {
    View *view;
    size_t bytes_left;
    MaskedFiles *masked;
    bool is_renewing;
    const char *folder; /* whose entries are being visited */
} Covering;

static void hide(View *view, const Resolved *path)
{
    view_guard(view, path, MOUNT_HIDE, FROM_GUARD,
               "may hold credentials, and is hidden unless named exactly");
}

/* Root's commands have only the rights of the folder's owner, and a copy must give no more. */
static bool is_anothers(View *view, const Resolved *path)
{
    struct stat folder;
    return !(path->info.st_mode & S_IROTH) && geteuid() == 0 &&
           (host_lstat(path_parent(view->arena, path->real), &folder) < 0 ||
            folder.st_uid != path->info.st_uid);
}

static bool read_content(Covering *covering, const Resolved *path, Buf *out)
{
    size_t limit = MIN(covering->bytes_left, MAX_FILE_SIZE);
    if ((uint64_t)path->info.st_size > limit || is_anothers(covering->view, path))
        return false;
    AUTO_CLOSE int fd = open_nofollow(path->real, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || read_all(fd, out, limit) < 0) {
        host_note_failure(path->real);
        return false;
    }
    covering->bytes_left -= out->size;
    return true;
}

static void cover_file(Covering *covering, const Resolved *path, SecretFormat format)
{
    View *view = covering->view;
    AUTO_BUF Buf content = {0};
    if (!read_content(covering, path, &content)) {
        hide(view, path);
        return;
    }
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf masked = {0};
    bool can_mask = format != SECRET_WHOLE &&
                    text_add_decoded(&text, buf_text(&content), content.size) &&
                    strlen(buf_text(&text)) == text.size;
    if (can_mask)
        mask_text(&masked, buf_text(&text), format);
    view->arena->failed |= text.failed || masked.failed;
    /*
     * What git has stored, a command can read there anyway. The index would not do to tell tracked
     * files by, since a command can enter any name in it.
     */
    if (!covering->is_renewing &&
        (content.size == 0 || (can_mask && same(buf_text(&masked), buf_text(&text))) ||
         objects_have_file(view, path->real, &content)))
        return;
    if (!can_mask) {
        hide(view, path);
        return;
    }
    view_stand_in(view, path, buf_text(&masked), SECRET_MASK_REASON);
    if (!covering->is_renewing)
        vec_push(covering->masked, (MaskedFile){path->real, format});
}

static SecretFormat format_of_path(View *view, const char *path)
{
    return secret_format_of(path_name(path_parent(view->arena, path)), path_name(path));
}

/* By --hide, or because no program needs this file of a toolchain. */
static bool is_covered(const View *view, const char *real)
{
    vec_each (guard, &view->guards)
        if ((guard->kind == MOUNT_HIDE || guard->kind == MOUNT_FILE) && same(guard->path, real))
            return true;
    return false;
}

/* A link may be planted, so it does not get to cover the system or a whole folder. */
static bool resolve_secret(View *view, const char *text, Resolved *path)
{
    if (!resolve_below(view->arena, path_parent(view->arena, text), path_name(text), path)) {
        if (path->missing == EACCES && path->link_count == 0)
            hide(view, path);
        return false;
    }
    return path->link_count == 0 ||
           (S_ISREG(path->info.st_mode) && !view_is_system(view, path->real) &&
            !path_within(path->real, "/proc"));
}

/* A rule that names a file or folder shows it as it is, also to the monitor's later searches. */
static bool is_named(const View *view, const char *real)
{
    vec_each (rule, &view->rules)
        if (rule->origin == FROM_USER && mount_has_source(rule) && same(rule->source, real))
            return true;
    return false;
}

static void cover_entry(void *context, const char *name, int type UNUSED)
{
    Covering *covering = context;
    Resolved path;
    if (!resolve_secret(covering->view, path_join(covering->view->arena, covering->folder, name),
                        &path))
        return;
    if (is_named(covering->view, path.real) || is_covered(covering->view, path.real))
        return;
    if (S_ISREG(path.info.st_mode))
        cover_file(covering, &path, ends_with(name, ".json") ? SECRET_JSON : SECRET_DOTENV);
    else if (S_ISDIR(path.info.st_mode))
        hide(covering->view, &path);
}

/* Projects also keep files there that are no secret, such as definitions for a deployment. */
static void cover_entries(Covering *covering, const Resolved *folder)
{
    covering->folder = folder->real;
    AUTO_CLOSE int fd = open_nofollow(folder->real, O_RDONLY | O_DIRECTORY);
    if (fd < 0 || folder_visit(fd, MAX_FOLDER_ENTRIES, cover_entry, covering) != 0)
        hide(covering->view, folder);
}

static void cover(Covering *covering, const char *text)
{
    View *view = covering->view;
    Resolved path;
    if (!resolve_secret(view, text, &path) || is_named(view, path.real) ||
        is_covered(view, path.real))
        return;
    /* The file's own name comes first, or a planted link could have it masked as another kind. */
    SecretFormat format = format_of_path(view, path.real) ?: format_of_path(view, text);
    if (S_ISREG(path.info.st_mode))
        cover_file(covering, &path, format == SECRET_ENTRIES ? SECRET_DOTENV : format);
    else if (S_ISDIR(path.info.st_mode) && format == SECRET_ENTRIES)
        cover_entries(covering, &path);
    else if (S_ISDIR(path.info.st_mode) && format == SECRET_WHOLE)
        hide(view, &path);
}

void secrets_cover(View *view, MaskedFiles *masked)
{
    survey_toolchains(view);
    Covering covering = {view, MAX_TOTAL_SIZE, masked, .is_renewing = true};
    vec_each (file, masked) {
        Resolved path;
        if (resolve_path(view->arena, file->path, &path) && path.link_count == 0 &&
            S_ISREG(path.info.st_mode))
            cover_file(&covering, &path, file->format);
    }
    covering.is_renewing = false;
    vec_each (path, &view->secret_files)
        cover(&covering, *path);
}

void secrets_add(View *view, Buf *scope)
{
    AUTO_VEC MaskedFiles masked = {0};
    secrets_cover(view, &masked);
    secret_scope_pack(view, &masked, scope);
    view->arena->failed |= masked.failed || scope->failed;
}
