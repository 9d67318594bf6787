/*
 * Folders are taken level by level. They are listed while one budget lasts, and then asked for a
 * few names each, which costs less, while a second one lasts. A repository is not charged for:
 * where there is one there are often many, and protecting it costs far more than finding it.
 */
#include "policy/survey.h"

#include <fcntl.h>

#include "base/generated.h"
#include "base/path.h"
#include "os/file.h"
#include "os/nofollow.h"
#include "policy/compile.h"
#include "policy/git/repository.h"
#include "policy/held.h"
#include "policy/host.h"
#include "policy/secrets/names.h"
#include "policy/toolchain/tools.h"

/* Costs are counted in entries read. On ext4 a thousand take about 0.2 ms. */
enum {
    LEVELS = 6, /* the top, and five below it */
    TOOLCHAIN_LEVELS = 2,
    FREE_REPOSITORIES = 128,
    COST_OF_LISTING = 16,
    COST_OF_PROBE = 3,
    PROJECT_LISTING_BUDGET = 900,
    PROJECT_PROBE_BUDGET = 380,
    TOOLCHAIN_LISTING_BUDGET = 250,
    TOOLCHAIN_PROBE_BUDGET = 150,
    MAX_TOP_ENTRIES = 512,
    MAX_ENTRIES = 128,
    CROWDED_SIZE = 8192, /* of a folder that has more than MAX_ENTRIES, on most file systems */
};

/* Credentials and clones are likeliest below these, so they go first and count as no level. */
static const char *const groups[] = {
    "backend",  "server",    "api",        "frontend",     "apps",        "packages", "services",
    "projects", "repos",     "infra",      "terraform",    "deploy",      "envs",     "config",
    ".claude",  ".codex",    ".cursor",    ".gemini",      ".vscode",     ".zed",     ".kiro",
    ".roo",     "worktrees", ".worktrees", "environments", "third_party",
};

/* The parts of a toolchain in which nobody keeps files of their own. */
static const char *const installed_parts[] = {"lib", "lib64", "libexec", "include", "share"};

/* All that a folder is asked for once no more can be listed. */
static const char *const likeliest[] = {".git", ".env", ".env.local"};

typedef struct {
    View *view;
    bool is_project;
    int listing_budget;
    int probe_budget;
    Strings *searched;      /* may be NULL */
    Strings tops;           /* sorted */
    Strings queues[LEVELS]; /* the first holds only groups */
    Strings environments;   /* Python's, whose packages are not searched */
    Strings exempt;         /* folders in which settings are not listed */

    /* The folder that is being searched. */
    const char *folder;
    size_t level;
    bool is_top;
} Survey;

static void survey_free(Survey *survey)
{
    survey->view->arena->failed |=
        survey->tops.failed || survey->environments.failed || survey->exempt.failed;
    vec_free(&survey->exempt);
    vec_free(&survey->tops);
    vec_free(&survey->environments);
    for (size_t level = 0; level < LEVELS; level++) {
        survey->view->arena->failed |= survey->queues[level].failed;
        vec_free(&survey->queues[level]);
    }
}

static int compare_with_top(const void *path, const void *top)
{
    return strcmp(path, *(const char *const *)top);
}

/* Tools fill these with what is public. A folder called env may be anything, so it is searched. */
static bool is_passed_over(const char *name)
{
    return generated_folder_proof(name) && !same(name, "env");
}

static void enqueue(Survey *survey, const char *name)
{
    size_t level = survey->level + !is_one_of(name, groups, COUNT(groups));
    size_t levels = survey->is_project ? LEVELS : TOOLCHAIN_LEVELS;
    if (level >= levels || is_passed_over(name))
        return;
    const char *path = path_join(survey->view->arena, survey->folder, name);
    if (!bsearch(path, (const void *)survey->tops.items, survey->tops.count,
                 sizeof *survey->tops.items, compare_with_top))
        vec_push(&survey->queues[level], path);
}

/* What a name says about the project's folder that has it. */
static void note_marker(Survey *survey, const char *name, int type)
{
    View *view = survey->view;
    tools_note_file(view, survey->folder, name);
    if (held_is_settings_name(name)) {
        if (!survey->is_top)
            vec_push(&view->settings_folders, survey->folder);
        /* All that is in it is held already. */
        vec_push(&survey->exempt, path_join(view->arena, survey->folder, name));
    } else if (survey->is_top) {
        return;
    } else if (same(name, ".git")) {
        vec_push(&view->repositories, survey->folder);
        /* Git has to be able to remove a worktree or a submodule, and a mount would stop it. */
        if (!may_be_folder(type))
            vec_push(&survey->exempt, survey->folder);
    } else if (same(name, "pyvenv.cfg") || same(name, "conda-meta")) {
        vec_push(&survey->environments, survey->folder);
        vec_push(&survey->exempt, survey->folder);
    }
}

static void note_entry(void *context, const char *name, int type)
{
    Survey *survey = context;
    View *view = survey->view;
    survey->listing_budget--;
    if (survey->is_project)
        note_marker(survey, name, type);
    if (same(name, ".git"))
        return;
    if (secret_format_of(path_name(survey->folder), name) != SECRET_NONE)
        vec_push(&view->secret_files, path_join(view->arena, survey->folder, name));
    if (type == DT_SOCK)
        vec_push(&view->sockets, path_join(view->arena, survey->folder, name));
    if (may_be_folder(type))
        enqueue(survey, name);
}

/* Opens the folder, unless `*folder` has it open already. */
static void probe(Survey *survey, int *folder, const char *const *names, size_t count)
{
    if (*folder < 0 && (*folder = open_nofollow(survey->folder, O_FOLDER)) < 0)
        host_note_failure(survey->folder);
    survey->probe_budget -= COST_OF_PROBE * (int)(count + 1);
    for (size_t at = 0; *folder >= 0 && at < count; at++) {
        struct stat info;
        if (fstatat(*folder, names[at], &info, AT_SYMLINK_NOFOLLOW) == 0)
            note_entry(survey, names[at], IFTODT(info.st_mode));
        else
            host_note_failure(survey->folder);
    }
}

/* A command could shut a folder so that the next search misses it, and then open it again. */
static void keep_shut(const Survey *survey)
{
    View *view = survey->view;
    Resolved folder;
    if (view_is_writable(view, survey->folder) && access(survey->folder, X_OK) < 0 &&
        resolve_path(view->arena, survey->folder, &folder) && folder.info.st_uid == geteuid())
        view_guard(view, &folder, MOUNT_READ, FROM_GUARD, "cannot be searched for credentials");
}

/* Returns whether it saw every entry. The folder is left open in `*opened`. */
static bool list(Survey *survey, int *opened)
{
    survey->listing_budget -= COST_OF_LISTING;
    int folder = *opened = open_nofollow(survey->folder, O_RDONLY | O_DIRECTORY);
    if (folder < 0) {
        host_note_failure(survey->folder);
        bool is_shut = errno == EACCES;
        if (is_shut)
            keep_shut(survey);
        return !is_shut;
    }
    /* The first entry of a large folder costs as much as several hundred. */
    bool is_wanted_whole = survey->is_project && survey->level == 0;
    struct stat info;
    if (!is_wanted_whole && fstat(folder, &info) == 0 && info.st_size > CROWDED_SIZE)
        return false;
    int status =
        folder_visit(folder, is_wanted_whole ? MAX_TOP_ENTRIES : MAX_ENTRIES, note_entry, survey);
    if (status < 0)
        host_note_failure(survey->folder);
    return status == 0;
}

static void enter(Survey *survey, const char *folder)
{
    survey->folder = folder;
    if (survey->searched)
        vec_push(survey->searched, folder);
}

static void search_top(Survey *survey, const char *top)
{
    AUTO_CLOSE int opened = -1;
    enter(survey, top);
    if ((survey->is_project || survey->listing_budget > 0) && list(survey, &opened)) {
        vec_push(&survey->view->listed_tops, top);
        return;
    }
    if (survey->is_project || survey->probe_budget > 0)
        probe(survey, &opened, usual_secret_names, usual_secret_name_count);
    else
        probe(survey, &opened, likeliest, COUNT(likeliest));
    if (!survey->is_project)
        return;
    probe(survey, &opened, groups, COUNT(groups));
    tools_probe_folder(survey->view, top);
}

static bool is_within_any(const char *path, const Strings *folders)
{
    vec_each (folder, folders)
        if (path_within(path, *folder))
            return true;
    return false;
}

static void search_folder(Survey *survey, const char *folder)
{
    int listing_budget = survey->listing_budget;
    int probe_budget = survey->probe_budget;
    size_t known = survey->view->repositories.count;
    AUTO_CLOSE int opened = -1;
    if (folder_may_stall(folder))
        return;
    enter(survey, folder);
    if ((listing_budget <= 0 || !list(survey, &opened)) && probe_budget > 0)
        probe(survey, &opened, likeliest, COUNT(likeliest));
    if (survey->view->repositories.count > known && known < FREE_REPOSITORIES) {
        survey->listing_budget = listing_budget;
        survey->probe_budget = probe_budget;
    }
}

static bool has_budget(const Survey *survey)
{
    return survey->listing_budget > 0 || survey->probe_budget > 0;
}

static void search_level(Survey *survey)
{
    Strings *queue = &survey->queues[survey->level];
    /* The order of a listing differs from one copy of a project to the next. */
    strings_sort(queue);
    for (size_t at = 0; at < queue->count && has_budget(survey); at++)
        if (!is_within_any(queue->items[at], &survey->environments))
            search_folder(survey, queue->items[at]);
}

static void keep_distinct(Strings *paths)
{
    strings_sort(paths);
    size_t kept = 0;
    vec_each (path, paths)
        if (kept == 0 || !same(*path, paths->items[kept - 1]))
            paths->items[kept++] = *path;
    paths->count = kept;
}

/* Nearest first, as they were found, since only so many are held. */
static void keep_settings_folders(const Survey *survey)
{
    Strings *folders = &survey->view->settings_folders;
    size_t kept = 0;
    vec_each (folder, folders)
        if (!is_within_any(*folder, &survey->exempt) &&
            (kept == 0 || !same(*folder, folders->items[kept - 1])))
            folders->items[kept++] = *folder;
    folders->count = kept;
}

static void search(Survey *survey)
{
    keep_distinct(&survey->tops);
    survey->is_top = true;
    vec_each (top, &survey->tops)
        search_top(survey, *top);
    survey->is_top = false;
    for (; survey->level < LEVELS && has_budget(survey); survey->level++)
        search_level(survey);
    keep_distinct(&survey->view->repositories);
    keep_distinct(&survey->view->secret_files);
}

static bool shows_users_folder(const View *view, const Mount *rule)
{
    return mount_has_source(rule) && rule->flags & MOUNT_IS_FOLDER && !(rule->flags & MOUNT_OURS) &&
           !view_is_system(view, rule->source);
}

void survey_project(View *view, Strings *searched)
{
    CLEANUP(survey_free)
    Survey survey = {view, true, PROJECT_LISTING_BUDGET, PROJECT_PROBE_BUDGET, searched};
    vec_each (rule, &view->rules)
        if (rule->origin >= FROM_WORKDIR && shows_users_folder(view, rule))
            vec_push(&survey.tops, rule->source);
    Repository repo;
    if (view->workdir && repository_around_workdir(view, &repo) && !same(repo.top, view->workdir))
        vec_push(&survey.tops, repo.top);
    search(&survey);
    keep_settings_folders(&survey);
}

void survey_toolchains(View *view)
{
    CLEANUP(survey_free)
    Survey survey = {view, false, TOOLCHAIN_LISTING_BUDGET, TOOLCHAIN_PROBE_BUDGET};
    vec_each (rule, &view->rules)
        if (rule->origin == FROM_TOOLCHAIN && shows_users_folder(view, rule) &&
            !(rule->flags & MOUNT_CACHE) &&
            !is_one_of(path_name(rule->source), installed_parts, COUNT(installed_parts)))
            vec_push(&survey.tops, rule->source);
    search(&survey);
}
