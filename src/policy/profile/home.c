#include "policy/profile/home.h"

#include <ctype.h>
#include <fcntl.h>
#include <sha2.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "os/nofollow.h"
#include "policy/held.h"
#include "policy/profile/settings.h"

/* In the home. For each copied settings file, it has the digest of what was last copied. */
#define COPIED_FOLDER ".hutch-settings"

enum {
    MAX_NAME = 64,
    DIGEST_LENGTH = 32,
};

typedef struct {
    View *view;
    const Caller *caller;
    const char *kept; /* the host's folder behind the home; NULL if the home is a tmpfs */
} Home;

bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isascii(*at) || !(isalnum(*at) || (at > name && strchr("-_.", *at))))
            return false;
    return *name && strlen(name) <= MAX_NAME;
}

static const char *digest(Arena *arena, const char *text)
{
    char hex[SHA256_DIGEST_STRING_LENGTH];
    return arena_slice(arena, SHA256Data((const uint8_t *)text, strlen(text), hex), DIGEST_LENGTH);
}

/* Whether the workdir or a rule of the user's, such as `--tmpfs ~`, takes a place in the home. */
static bool is_covered(const Home *home, const char *target)
{
    vec_each (rule, &home->view->rules)
        if (rule->origin >= FROM_WORKDIR && path_within(target, rule->target) &&
            path_within(rule->target, home->caller->private_home))
            return true;
    return false;
}

/* The last name is "home" as in a workspace, which keeps a secret's placeholder the same. */
static void keep_home(Home *home, const char *name)
{
    View *view = home->view;
    const char *project = view->workdir ?: view->writable.count ? view->writable.items[0] : "/";
    const char *label = is_plain_name(path_name(project)) ? path_name(project) : "project";
    home->kept = arena_printf(view->arena, "%s/homes/%s/%s-%s/home", view->state, name, label,
                              digest(view->arena, project));
    /* Its origin lets it beat the private home, and lose to the user's rules. */
    vec_push(&view->rules, (Mount){.kind = MOUNT_WRITE,
                                   .flags = MOUNT_IS_FOLDER | MOUNT_AS_OWNER | MOUNT_OURS,
                                   .target = home->caller->private_home,
                                   .source = home->kept,
                                   .origin = FROM_GIT,
                                   .reason = arena_printf(view->arena, "--keep-home %s", name)});
}

int home_make(const Plan *plan, Error *err)
{
    if (!policy_has(plan->policy, OPT_KEEP_HOME))
        return 0;
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_WRITE && mount->flags & MOUNT_OURS &&
            same(mount->target, plan->home) && tree_make(AT_FDCWD, mount->source, 0700) < 0)
            return fail_errno(err, "make the home %s", mount->source);
    return 0;
}

/* $HOME may be a link, and the home inside is where that leads. */
static const char *place_of(const Home *home, const char *path)
{
    Arena *arena = home->view->arena;
    const char *named = path_clean(arena, home->caller->home);
    path = path_clean(arena, path);
    return path_within(path, named) ? path_move(arena, path, named, home->caller->private_home)
                                    : path;
}

/* The file that an earlier sandbox has left at a place inside, or -1. */
static int open_kept(const Home *home, const char *target)
{
    const char *top = home->caller->private_home;
    if (!home->kept || !path_within(target, top) || is_covered(home, target))
        return -1;
    return open_nofollow(path_move(home->view->arena, target, top, home->kept),
                         O_RDONLY | O_NONBLOCK | O_NOCTTY);
}

static bool is_kept(const Home *home, const char *target)
{
    AUTO_CLOSE int fd = open_kept(home, target);
    return fd >= 0;
}

/* The agent's own changes to its copy last until the host's file changes. */
static void add_copy(const Home *home, const char *target, const char *text, const char *reason)
{
    Arena *arena = home->view->arena;
    const char *note = arena_printf(arena, "%s/" COPIED_FOLDER "/%s", home->caller->private_home,
                                    digest(arena, target));
    const char *version = digest(arena, text);
    AUTO_CLOSE int fd = open_kept(home, note);
    AUTO_BUF Buf copied = {0};
    if (fd >= 0 && read_all(fd, &copied, DIGEST_LENGTH) == 0 && same(buf_text(&copied), version) &&
        is_kept(home, target))
        return;
    view_add_file(home->view, target, text, reason);
    if (home->kept && !is_covered(home, target))
        view_add_file(home->view, note, version, "which version of some settings was copied");
}

/* The copy is at the place that was named, where a guard on the real file would miss it. */
static bool is_hidden(const View *view, const char *real)
{
    vec_each (guard, &view->guards)
        if (guard->origin == FROM_USER && guard->kind == MOUNT_HIDE &&
            path_within(real, guard->path))
            return true;
    return false;
}

static int add_settings(const Home *home, const char *named, Error *err)
{
    View *view = home->view;
    Resolved path;
    if (!resolve_path(view->arena, named, &path) || is_hidden(view, path.real))
        return 0;
    /* In a folder of dotfiles, the project holds the real file. */
    if (!view->workdir || !path_within(view->workdir, path.real))
        view_hold(view, &path, MOUNT_REPLACEABLE, "--settings: an agent on the host acts on it");
    if (view_is_steered(view, &path) || view_is_too_broad(view, path.real) ||
        path_within(path.real, view->state)) {
        view_warn(view, "--settings %s is left out: it leads to %s, or a sandbox could redirect it",
                  view_quote(view, named), view_quote(view, path.real));
        return 0;
    }
    const char *target = place_of(home, named);
    if (S_ISREG(path.info.st_mode) && settings_format(named)) {
        const char *text = settings_copy(view, path.real, settings_format(named), err);
        if (text)
            add_copy(home, target, text, "--settings: a copy without its credentials");
        return text ? 0 : -1;
    }
    Mount rule = view_bind(view, &path, MOUNT_READ, FROM_TOOLCHAIN, target);
    rule.reason = "--settings";
    if (S_ISREG(path.info.st_mode) ||
        (S_ISDIR(path.info.st_mode) && settings_mask_folder(view, path.real)))
        view_add(view, rule);
    return 0;
}

static bool has_settings_at(const Home *home, const char *target)
{
    policy_each (path, home->view->policy, OPT_SETTINGS)
        if (same(place_of(home, path->text), target) && access(path->text, F_OK) == 0)
            return true;
    return false;
}

static int add_file(const Home *home, const char *entry, Error *err)
{
    Arena *arena = home->view->arena;
    size_t length = strcspn(entry, "=");
    const char *path = arena_slice(arena, entry, length);
    if (starts_with(path, "~/"))
        path = arena_printf(arena, "%s%s", home->caller->home, path + 1);
    if (!entry[length] || *path != '/' || ends_with(path, "/") ||
        path_within(home->caller->private_home, place_of(home, path))) {
        fail(err, "policy", "--add-file %.100s: this is not a file's full path, = and a text",
             path);
        return with_fix(err, "write it like --add-file '~/.toolrc=color = no'");
    }
    const char *target = place_of(home, path);
    /* Its origin lets it beat hutch's own files, and tells it from a copy of the host's. */
    if (!is_kept(home, target) && !has_settings_at(home, target))
        view_add(home->view, (Mount){.kind = MOUNT_FILE,
                                     .target = target,
                                     .source = entry + length + 1,
                                     .mode = 0644,
                                     .origin = FROM_GIT,
                                     .reason = "--add-file"});
    return 0;
}

int home_add(View *view, const Caller *caller, const PlanContext *context, Error *err)
{
    Home home = {view, caller, context->home};
    const char *name = policy_text(view->policy, OPT_KEEP_HOME);
    if (name && !is_plain_name(name)) {
        fail(err, "policy", "--keep-home takes a name, and \"%.100s\" is none", name);
        return with_fix(err, "a name has " PLAIN_NAME_RULE);
    }
    /* A workspace has a lasting home of its own, and jobs must share nothing. */
    if (name && !context->home && !context->without_workdir &&
        !is_covered(&home, caller->private_home))
        keep_home(&home, name);
    policy_each (entry, view->policy, OPT_ADD_FILE)
        if (add_file(&home, entry->text, err) < 0)
            return -1;
    policy_each (path, view->policy, OPT_SETTINGS)
        if (add_settings(&home, path->text, err) < 0)
            return -1;
    return 0;
}
