/* The paths over which a command has failed, and which the view explains. */
#include "sandbox/denied/evidence.h"

#include "base/path.h"
#include "policy/look.h"

enum {
    MAX_WORDS = 64,
    /* Each of them may cost a system call. */
    MAX_COMPONENTS = 64,
    MAX_GROUP_HEIGHT = 2, /* as in packages/@scope/app */
};

static const char word_ends[] = "\n\t '\"`;&|()<>";

/* Where relative paths start: `cd sub; cat ../x` is common, and means another file. */
static const char *start_folder(Evidence *evidence)
{
    const char *words = evidence->process->words;
    const char *folder = evidence->process->cwd;
    for (const char *at = words; (at = strstr(at, "cd ")); at += 3) {
        if (at > words && !strchr(word_ends, at[-1]))
            continue;
        const char *name = arena_slice(&evidence->arena, at + 3, strcspn(at + 3, word_ends));
        Sight sight;
        look_inside_live(&evidence->arena, &evidence->mounts,
                         path_join(&evidence->arena, folder, name), &sight);
        return sight.kind == SIGHT_FOUND || sight.kind == SIGHT_PASSAGE ? sight.path : folder;
    }
    return folder;
}

/* `mkdir -p` names the first folder that it cannot make, which may hold far more than it needs. */
static const char *whole_path(Evidence *evidence, const char *start)
{
    const char *words = evidence->process->words;
    const char *at = strstr(words, arena_printf(&evidence->arena, "%s/", start));
    if (!at || (at > words && !strchr(word_ends, at[-1])))
        return start;
    return arena_slice(&evidence->arena, at,
                       strlen(start) + strcspn(at + strlen(start), word_ends));
}

static bool is_deep(const char *path)
{
    size_t count = 0;
    for (; *path; path++)
        count += *path == '/';
    return count > MAX_COMPONENTS;
}

static void judge(Evidence *evidence, const char *path, PathNeed need)
{
    Refusal refusal;
    if (!is_deep(path) && refusal_find(&evidence->arena, &evidence->mounts, path, need, &refusal))
        denied_add(evidence, "file", refusal);
}

/* Such a complaint is mostly of something that is there, and in a private folder we cannot tell. */
static bool is_surely_absent(Evidence *evidence, const char *path)
{
    Sight sight;
    look_inside_live(&evidence->arena, &evidence->mounts, path, &sight);
    return sight.kind == SIGHT_NOTHING &&
           (sight.link || !sight.holder || sight.holder->kind == MOUNT_HIDE);
}

/*
 * Node looks for a package in each node_modules above. The host's are not looked at, so the top of
 * a monorepo is known only by the folder that usually holds its members.
 */
static void judge_package(Evidence *evidence, const char *folder, const char *name)
{
    static const char *const groups[] = {"packages", "apps", "libs", "services"};
    Arena *arena = &evidence->arena;
    judge(evidence, arena_printf(arena, "%s/node_modules/%s", folder, name), NEED_READ);
    for (int up = 0; up < MAX_GROUP_HEIGHT && strlen(folder) > 1; up++) {
        folder = path_parent(arena, folder);
        if (is_one_of(path_name(folder), groups, COUNT(groups))) {
            judge(evidence, path_join(arena, path_parent(arena, folder), "node_modules"),
                  NEED_READ);
            return;
        }
    }
}

static void judge_complaint(Evidence *evidence, const char *folder, const Complaint *complaint)
{
    if (complaint->kind == COMPLAINT_NO_MODULE && complaint->path_count > 0 &&
        !strchr("./", *complaint->paths[0])) {
        judge_package(evidence, folder, complaint->paths[0]);
        return;
    }
    for (size_t i = 0; i < complaint->path_count; i++) {
        const char *word = complaint->paths[i];
        const char *path = path_join(&evidence->arena, folder, word);
        if (complaint->kind == COMPLAINT_IN_THE_WAY && !is_surely_absent(evidence, path))
            continue;
        if (complaint->need == NEED_FOLDER)
            path = path_join(&evidence->arena, folder, whole_path(evidence, word));
        /* "/bin/sh: 1: cannot create ..." is no attempt to write the shell. */
        bool is_speaker = starts_with(complaint->line, word) && complaint->path_count > 1;
        judge(evidence, path, is_speaker ? NEED_READ : complaint->need);
    }
}

static bool is_in_output(const Evidence *evidence, const char *word)
{
    vec_each (text, &evidence->output)
        if (strstr(*text, word))
            return true;
    return false;
}

/* A program may complain in any words and language, so an argument counts if it repeats that. */
static void judge_arguments(Evidence *evidence, const char *folder)
{
    const char *at = evidence->process->words;
    for (int count = 0; *at && count < MAX_WORDS; count++) {
        const char *word = arena_slice(&evidence->arena, at, strcspn(at, "\n"));
        at += strcspn(at, "\n");
        at += *at == '\n';
        if (*word == '-' && strchr(word, '='))
            word = strchr(word, '=') + 1;
        if (*word != '/' && !starts_with(word, "../"))
            continue;
        const char *path = path_join(&evidence->arena, folder, word);
        const Mount *holder =
            mounts_holder_of_path(&evidence->mounts, path_clean(&evidence->arena, path));
        /* The command may have made the file in a private folder, where we cannot look. */
        bool may_be_there = holder && holder->kind == MOUNT_TMPFS;
        if (!may_be_there && is_in_output(evidence, word))
            judge(evidence, path, NEED_READ);
    }
}

void denied_find_files(Evidence *evidence)
{
    const Process *process = evidence->process;
    Result *result = evidence->result;
    size_t before = json_array_size(result->denied);
    if (result->status == STATUS_NOT_STARTED) {
        if (process->outcome.failed_step == START_FOLDER)
            judge(evidence, process->cwd, NEED_READ);
        else if (process->outcome.failed_step == START_EXECUTE && strchr(process->program, '/'))
            judge(evidence, path_join(&evidence->arena, process->cwd, process->program), NEED_READ);
        const json_t *entry = json_array_get(result->denied, before);
        if (entry && !result->error.fix[0])
            error_set_fix(&result->error, "%s; if it exists outside: %s",
                          json_get_text(entry, "reason") ?: "", json_get_text(entry, "fix") ?: "");
        return;
    }
    const char *folder = start_folder(evidence);
    /* In the order in which they were printed. */
    for (size_t i = evidence->complaints.count; i-- > 0;)
        if (evidence->complaints.items[i].kind <= COMPLAINT_IN_THE_WAY)
            judge_complaint(evidence, folder, &evidence->complaints.items[i]);
    if (json_array_size(result->denied) == before)
        judge_arguments(evidence, folder);
}
