#include "changes/hold.h"

#include <strings.h>

#include "base/path.h"

static const char *const sources_of_code[] = {"commondir", "config", "config.worktree", "hooks"};

bool is_git_name(const char *name)
{
    size_t length = strncasecmp(name, ".git", 4) == 0 ? 4 : strncasecmp(name, "git~1", 5) ? 0 : 5;
    if (length == 0)
        return false;
    /* git also minds how Windows would read the name. */
    char next = name[length + strspn(name + length, ". ")];
    return next == '\0' || next == ':' || next == '\\';
}

static mode_t host_mode(int folder, const char *name)
{
    Facts facts;
    return folder >= 0 && facts_at(folder, name, &facts) == 0 ? facts.mode : 0;
}

static bool is_head(mode_t mode)
{
    return mode && !S_ISDIR(mode);
}

/*
 * A repository is recognised by its files, since a bare one or a submodule's can have any name.
 * HEAD alone counts: git also wants objects/ and refs/, but a later apply would let those pass.
 */
static bool is_repository(const Entries *entries, int host_folder)
{
    vec_each (entry, entries)
        if (same(entry->name, "HEAD") && is_head(entry->facts.mode))
            return true;
    return is_head(host_mode(host_folder, "HEAD"));
}

/* An earlier apply may have left a harmless "config", which only now becomes a repository's. */
static bool completes_repository(const Entry *entry, int host_folder)
{
    if (!same(entry->name, "HEAD") || is_head(host_mode(host_folder, "HEAD")))
        return false;
    for (size_t i = 0; i < COUNT(sources_of_code); i++)
        if (host_mode(host_folder, sources_of_code[i]))
            return true;
    return false;
}

bool git_runs_code_from(const char *folder, const Entry *entry, const Entries *siblings,
                        int host_folder)
{
    if (is_git_name(entry->name))
        return entry->facts.mode && !S_ISDIR(entry->facts.mode);
    bool suspect = completes_repository(entry, host_folder) ||
                   is_one_of(entry->name, sources_of_code, COUNT(sources_of_code));
    /* `git init` keeps what it finds in a .git that is no repository yet. */
    return suspect && (is_git_name(path_name(folder)) || is_repository(siblings, host_folder));
}

bool hold_list_has(const Strings *held, const char *path, mode_t mode)
{
    /* A .git folder as a whole is not held: most of it is data. */
    if (S_ISDIR(mode) && is_git_name(path_name(path)))
        return false;
    vec_each (listed, held)
        if (S_ISLNK(mode) ? relative_within(*listed, path) : same(*listed, path))
            return true;
    return false;
}

bool is_worth_holding(const Change *change, bool listed)
{
    mode_t mode = change->after.mode;
    /* Deleting an agent's settings could remove its restrictions, so that is held too. */
    if (!mode)
        return listed && !change->in_git;
    if (S_ISREG(mode))
        return !ends_with(change->path, ".sample");
    return S_ISLNK(mode);
}
