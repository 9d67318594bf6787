/* Prepends the lists of masked, hidden and held paths to wrapper.sh, and mounts it as git. */
#include "policy/git/wrapper/wrapper.h"

#include "base/path.h"
#include "policy/host.h"
#include "policy/image/image.h"
#include "policy/inspect.h"
#include "policy/look.h"
#include "policy/secrets/secrets.h"

/* All of GIT_CORE once more, since the git in it is covered as well. */
#define REAL_GIT_CORE SCRIPT_FOLDER "/git-core"

static const char wrapper_body[] = {
#include "policy/git/wrapper/wrapper.sh.h"
    0};

static const char reason[] = "keeps git from a wrong result where it cannot write or sign";

/* Each has paths inside, one on a line. */
typedef struct {
    Buf masked;
    Buf hidden_files;
    Buf hidden_folders;
    Buf held_files;
    Buf writable; /* within the repository's read-only top */
} Lists;

static void lists_free(Lists *lists)
{
    buf_free(&lists->masked);
    buf_free(&lists->hidden_files);
    buf_free(&lists->hidden_folders);
    buf_free(&lists->held_files);
    buf_free(&lists->writable);
}

static void add_line(Buf *list, const char *path)
{
    if (!strchr(path, '\n'))
        buf_printf(list, "%s\n", path);
}

/* Whether it is a mount point in a working tree. In a held folder, files can really be deleted. */
static bool is_held_file(const View *view, const Guard *guard)
{
    if (!(guard->flags & MOUNT_REPLACEABLE) || !view->git.top ||
        !path_within(guard->path, view->git.top) || strstr(guard->path, "/.git/"))
        return false;
    vec_each (folder, &view->guards)
        if (folder->flags & MOUNT_HELD && folder->flags & MOUNT_IS_FOLDER &&
            path_within(guard->path, folder->path))
            return false;
    return true;
}

static Buf *list_for(const View *view, Lists *lists, const Guard *guard)
{
    if (guard->flags & MOUNT_ABSENT || guard->origin == FROM_DEFAULT)
        return NULL;
    if (is_held_file(view, guard))
        return &lists->held_files;
    if (guard->kind == MOUNT_HIDE)
        return guard->flags & MOUNT_IS_FOLDER ? &lists->hidden_folders : &lists->hidden_files;
    return guard->kind == MOUNT_FILE && same(guard->reason, SECRET_MASK_REASON) ? &lists->masked
                                                                                : NULL;
}

static void list_covered(View *view, Lists *lists)
{
    /* With the two paths changing places, so that a rule can be found by its source. */
    AUTO_VEC Mounts by_source = {0};
    vec_each (rule, &view->rules)
        if (rule->origin >= FROM_GIT && mount_has_source(rule) && !(rule->flags & MOUNT_OURS))
            vec_push(&by_source, (Mount){.target = rule->source, .source = rule->target});
    mounts_sort(&by_source);
    view->arena->failed |= by_source.failed;

    vec_each (guard, &view->guards) {
        Buf *list = list_for(view, lists, guard);
        if (!list || !(view_is_writable(view, guard->path) ||
                       (view->git.top && path_within(guard->path, view->git.top))))
            continue;
        const Mount *bind = mounts_holder_of_path(&by_source, guard->path);
        if (bind && !same(bind->target, guard->path))
            add_line(list, path_move(view->arena, guard->path, bind->target, bind->source));
    }
}

static void list_writable(const View *view, Lists *lists)
{
    if (!view->git.top || view_is_writable(view, view->git.top))
        return;
    vec_each (rule, &view->rules)
        if (rule->origin >= FROM_WORKDIR && mount_is_writable(rule) &&
            path_within(rule->target, view->git.top_at))
            add_line(&lists->writable, rule->target);
}

void script_add_variable(Buf *script, const char *name, const char *value)
{
    buf_printf(script, "%s=", name);
    /* text_add_quoted would write a newline as $'\n', which only bash reads. */
    buf_putc(script, '\'');
    for (const char *at = value; *at; at++)
        buf_add(script, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
    buf_puts(script, "'\n");
}

static bool has_second_git(void)
{
    struct stat info;
    return host_lstat(SECOND_GIT, &info) == 0 && S_ISREG(info.st_mode) &&
           host_lstat(SYSTEM_GIT, &info) == 0 && S_ISREG(info.st_mode);
}

static void write_script(Buf *script, const Lists *lists, const GitFacts *git,
                         const char *second_git)
{
    static const char *const names[] = {
        [SIGNING_NONE] = "", [SIGNING_PREFERRED] = "preferred", [SIGNING_REQUIRED] = "required"};
    buf_puts(script, "#!/bin/sh\n");
    script_add_variable(script, "masked", buf_text(&lists->masked));
    script_add_variable(script, "hidden_files", buf_text(&lists->hidden_files));
    script_add_variable(script, "hidden_folders", buf_text(&lists->hidden_folders));
    script_add_variable(script, "held_files", buf_text(&lists->held_files));
    script_add_variable(script, "writable", buf_text(&lists->writable));
    script_add_variable(script, "project", git->top_at ?: "");
    script_add_variable(script, "signing", names[git->signing]);
    script_add_variable(script, "has_agent", git->has_agent ? "yes" : "");
    script_add_variable(script, "ssh_agent", git->ssh_agent ?: "");
    script_add_variable(script, "second_git", second_git);
    buf_puts(script, wrapper_body);
}

void git_wrapper_extend(Buf *out, const char *script, const CoveredLater *later)
{
    if (script)
        buf_puts(out, script);
    else
        write_script(out, &(Lists){0}, &(GitFacts){0}, SECOND_GIT);
    if (out->failed)
        return;
    /* More variables go between the others and the body. */
    out->size -= MIN(out->size, strlen(wrapper_body));
    script_add_variable(out, "masked_later", buf_text(&later->masked));
    script_add_variable(out, "files_later", buf_text(&later->hidden_files));
    script_add_variable(out, "folders_later", buf_text(&later->hidden_folders));
    buf_puts(out, "masked=$masked$masked_later hidden_files=$hidden_files$files_later\n"
                  "hidden_folders=$hidden_folders$folders_later\n");
    buf_puts(out, wrapper_body);
}

/* For programs that do not look on PATH. */
static void cover_system_git(View *view, const char *script)
{
    view_add_file(view, SYSTEM_GIT, script, reason);
    view_add_file(view, SECOND_GIT, script, reason);
    view_add(view, (Mount){.kind = MOUNT_READ,
                           .flags = MOUNT_IS_FOLDER,
                           .target = REAL_GIT_CORE,
                           .source = GIT_CORE,
                           .origin = FROM_DEFAULT,
                           .reason = "the real git, for the script in its place"});
}

static void add_script(View *view, const Lists *lists)
{
    bool covers_system_git = !view->image && has_second_git();
    AUTO_BUF Buf script = {0};
    write_script(&script, lists, &view->git, covers_system_git ? REAL_GIT_CORE "/git" : "");
    view->arena->failed |= script.failed;

    const char *text = arena_copy(view->arena, buf_text(&script));
    view_add_file(view, WRAPPER, text, reason);
    if (covers_system_git)
        cover_system_git(view, text);
    const char *path =
        view->image ? image_variable(view->image, "PATH") : view_variable(view, "PATH");
    view_set_variable(view, "PATH", arena_printf(view->arena, SCRIPT_FOLDER ":%s", path ?: ""));
}

/* Else `command -v git` would find the wrapper on a host without git. */
static bool has_git(View *view)
{
    const char *list = arena_printf(view->arena, "/usr/bin:%s", view_variable(view, "PATH") ?: "");
    for (const char *folder; (folder = next_word(view->arena, &list, ':'));)
        if (folder_has(folder, "git"))
            return true;
    return false;
}

void git_wrapper_add(View *view)
{
    CLEANUP(lists_free) Lists lists = {0};
    list_covered(view, &lists);
    list_writable(view, &lists);
    view->arena->failed |= lists.masked.failed || lists.hidden_files.failed ||
                           lists.hidden_folders.failed || lists.held_files.failed ||
                           lists.writable.failed;
    bool is_needed = lists.masked.size || lists.hidden_files.size || lists.hidden_folders.size ||
                     lists.held_files.size || lists.writable.size ||
                     view->git.signing != SIGNING_NONE || view->git.ssh_agent;
    if (is_needed && (view->image || has_git(view)))
        add_script(view, &lists);
}
