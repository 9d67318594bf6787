/*
 * An unfinished rebase or cherry-pick leaves its plan in the git folder, and `--continue` on the
 * host would run the commands and merge strategies in it. Those that a command has put there
 * become comments, and the rest of the plan goes on.
 */
#include "monitor/state.h"

#include <ctype.h>
#include <strings.h>

#include "base/path.h"

#define MAX_PLAN_SIZE (64 * MIB)
#define HELD_COMMENT "# held by hutch: "

static bool is_word(const char *line, const char *word)
{
    size_t length = strlen(word);
    return strncasecmp(line, word, length) == 0 && strchr(" \t\r=", line[length]);
}

/* Any other name is a program, git-merge-NAME. */
static bool is_builtin_strategy(const char *name)
{
    static const char *const builtin[] = {"ort",     "recursive", "resolve",
                                          "octopus", "ours",      "subtree"};
    return is_one_of(name, builtin, COUNT(builtin));
}

static bool runs_in_todo(const char *line)
{
    line += strspn(line, " \t\r\v\f");
    return starts_with(line, "x") || starts_with(line, "exec");
}

static bool runs_in_strategy(const char *line)
{
    return !is_builtin_strategy(line);
}

/* The file has git's configuration syntax, with its many spellings. We pass only git's own. */
static bool runs_in_options(const char *line)
{
    static const char prefix[] = "\tstrategy = ";
    if (starts_with(line, prefix))
        return !is_builtin_strategy(line + strlen(prefix));
    if (same(line, "[options]") || !*line || (*line == '#' && !strchr(line, '\r')))
        return false;
    return *line != '\t' || is_word(line + 1, "strategy") || !isalpha((unsigned char)line[1]) ||
           strpbrk(line, "\\\r");
}

static const struct {
    const char *name;
    bool (*runs)(const char *line);
    bool has_comments;
} plans[] = {
    {"rebase-merge/git-rebase-todo", runs_in_todo, true},
    {"rebase-merge/strategy", runs_in_strategy, false},
    {"sequencer/todo", runs_in_todo, true},
    {"sequencer/opts", runs_in_options, true},
};

static bool is_hosts_own(const GitFolder *folder, const char *line)
{
    const Buf *lines = &folder->rebase_lines;
    for (size_t at = 0; at < lines->size; at += strlen(lines->data + at) + 1)
        if (same(lines->data + at, line))
            return true;
    return false;
}

/* Returns whether it has changed a line. The host's lines are only remembered. */
static bool disarm(GitFolder *folder, size_t which, const Content *plan, bool is_hosts, Buf *out)
{
    bool has_changed = false;
    for (size_t at = 0; at < plan->data.size;) {
        AUTO_ARENA Arena arena = {0};
        const char *start = plan->data.data + at;
        const char *end = memchr(start, '\n', plan->data.size - at);
        size_t length = end ? (size_t)(end - start) : plan->data.size - at;
        const char *line = arena_slice(&arena, start, length);
        bool runs = plans[which].runs(line) || strlen(line) != length;
        if (runs && is_hosts)
            buf_add(&folder->rebase_lines, line, strlen(line) + 1);
        runs = runs && !is_hosts && !(strlen(line) == length && is_hosts_own(folder, line));
        buf_printf(out, "%s%s\n", runs ? HELD_COMMENT : "", line);
        has_changed |= runs;
        at += length + 1;
    }
    return has_changed;
}

static void look_at_plan(Monitor *monitor, GitFolder *folder, size_t which, bool is_hosts)
{
    AUTO_ARENA Arena arena = {0};
    const char *path = path_join(&arena, folder->path, plans[which].name);
    AUTO_CONTENT Content plan = {0};
    AUTO_CONTENT Content safe = {.mode = S_IFREG | 0644};
    if (!stamp_of(AT_FDCWD, path))
        return;
    bool is_text = content_load(AT_FDCWD, path, MAX_PLAN_SIZE, &plan) == 0 && S_ISREG(plan.mode);
    if ((is_text && !disarm(folder, which, &plan, is_hosts, &safe.data)) || is_hosts)
        return;
    if (is_text && plans[which].has_comments && !safe.data.failed &&
        content_store(AT_FDCWD, path, &safe, -1) == 0)
        keep_edit(monitor,
                  (HeldEdit){path, &plan, "commands for an unfinished rebase or cherry-pick",
                             .is_original = true});
    else
        keep_aside(monitor, path);
}

/* Whether the rebase has paused for a second. A running one needs its exec lines inside. */
static bool has_stopped(Arena *arena, const GitFolder *folder)
{
    static const char *const signs[] = {"rebase-merge/stopped-sha", "CHERRY_PICK_HEAD",
                                        "REVERT_HEAD"};
    struct stat info;
    for (size_t i = 0; i < COUNT(signs); i++)
        if (file_look(AT_FDCWD, path_join(arena, folder->path, signs[i]), &info) == 0 &&
            time_now() - facts_from(&info).changed > 1000000000)
            return true;
    return false;
}

static Stamp stamp_plans(Arena *arena, const GitFolder *folder)
{
    Stamp all = 0;
    for (size_t i = 0; i < COUNT(plans); i++) {
        Stamp stamp = stamp_of(AT_FDCWD, path_join(arena, folder->path, plans[i].name));
        all = stamp ? hash_add(all, &stamp, sizeof stamp) : all;
    }
    return all;
}

void rebase_look(Monitor *monitor, GitFolder *folder, bool is_hosts, bool settling)
{
    AUTO_ARENA Arena arena = {0};
    Stamp stamp = stamp_plans(&arena, folder);
    if (stamp == folder->rebase)
        return;
    /* A plan that a command may have changed stays suspect, even after the sandbox is idle. */
    folder->rebase_is_touched |= !is_hosts && (!folder->was_seen || activity_has_run(monitor));
    is_hosts |= !folder->rebase_is_touched;
    if (!is_hosts && !settling && !has_stopped(&arena, folder))
        return;
    if (is_hosts || !stamp)
        buf_resize(&folder->rebase_lines, 0);
    for (size_t i = 0; i < COUNT(plans); i++)
        look_at_plan(monitor, folder, i, is_hosts);
    folder->rebase_is_touched = stamp_plans(&arena, folder) != stamp;
    folder->rebase = stamp;
}
