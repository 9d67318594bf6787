#include "policy/git/identity.h"

#include <stdio.h>

#include "base/redact.h"
#include "policy/git/wrapper/signing.h"
#include "policy/inspect.h"

/* The system's file is the weakest, so the repository's own settings still win. */
#define GENERATED "/etc/gitconfig"

enum {
    MAX_LIST_SIZE = 64 * 1024
};

/* Who commits, and what changes the commits that result. Nothing here names a server or a key. */
static const char *const copied[] = {
    "user.name",        "user.email",          "user.useconfigonly",
    "author.name",      "author.email",        "committer.name",
    "committer.email",  "init.defaultbranch",  "core.autocrlf",
    "core.eol",         "core.safecrlf",       "core.whitespace",
    "core.quotepath",   "pull.rebase",         "pull.ff",
    "merge.ff",         "merge.conflictstyle", "rebase.autosquash",
    "rebase.autostash", "diff.algorithm",      "diff.renames",
};

static const char *const variables[] = {
    "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL",
};

/* Without the user's own ignore list, `git add -A` would commit their .env and editor files. */
static const struct {
    const char *key;
    const char *usual;
    const char *inside;
} lists[] = {
    {"core.excludesfile", "ignore", "/etc/gitignore"},
    {"core.attributesfile", "attributes", "/etc/gitattributes"},
};

/* Any other may reach a server, set configuration or run a shell, and so be given a credential. */
static const char *const local_commands[] = {
    "add",       "am",     "apply",    "blame",        "branch", "checkout", "cherry-pick",
    "clean",     "commit", "describe", "diff",         "grep",   "log",      "ls-files",
    "merge",     "mv",     "rebase",   "reflog",       "reset",  "restore",  "rev-list",
    "rev-parse", "revert", "rm",       "shortlog",     "show",   "stash",    "status",
    "switch",    "tag",    "worktree", "for-each-ref",
};

static bool is_plain_alias(const char *value)
{
    char command[16];
    snprintf(command, sizeof command, "%.*s", (int)strcspn(value, " \t"), value);
    /* A rebase runs a shell for -x and --exec, and git takes any unique start of the latter. */
    return is_one_of(command, local_commands, COUNT(local_commands)) && !strstr(value, "://") &&
           !(same(command, "rebase") && strchr(value, 'x'));
}

static bool is_copied(const Setting *setting)
{
    if (same(setting->section, "alias"))
        return is_plain_alias(setting->value ?: "");
    /* Without this filter, large files would be committed whole. */
    if (same(setting->section, "filter"))
        return setting->subsection && same(setting->subsection, "lfs");
    for (size_t i = 0; i < COUNT(copied); i++)
        if (setting_is(setting, copied[i]))
            return true;
    return false;
}

static void copy_settings(const Config *user, Buf *out)
{
    for (size_t i = 0; i < user->entries.count; i++) {
        const Entry *entry = &user->entries.items[i];
        const char *value = entry->setting.value;
        if (entry->applies && is_copied(&entry->setting) && !(value && value_is_secret(value)))
            setting_write(out, &entry->setting);
    }
}

static void copy_lists(View *view, const Config *user, Buf *out)
{
    for (size_t i = 0; i < COUNT(lists); i++) {
        const Entry *entry = config_find(user, lists[i].key);
        const char *path = entry ? config_path(view, entry->setting.value, NULL)
                                 : config_user_file(view, lists[i].usual);
        Resolved file;
        if (!path || (entry && !entry->trusted) || access(path, F_OK) < 0 ||
            !inspect_path(view, path, &file) || view_is_steered(view, &file) ||
            !S_ISREG(file.info.st_mode))
            continue;
        const char *text = inspect_file(view, file.real, MAX_LIST_SIZE);
        if (!text)
            continue;
        view_add_file(view, lists[i].inside, text, "a copy of the user's list for git");
        setting_write(out,
                      &(Setting){"core", NULL, strchr(lists[i].key, '.') + 1, lists[i].inside});
    }
}

static void adapt_to_sandbox(Buf *out)
{
    /* git distrusts repositories of other owners, but here what they could run is confined. */
    buf_puts(out, "[safe]\n\tdirectory = *\n");
    /* It would run in the background, be killed when the call ends, and leave its locks. */
    buf_puts(out, "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n");
}

void identity_add(View *view, const Config *user, const Config *local)
{
    AUTO_BUF Buf text = {0};
    copy_settings(user, &text);
    copy_lists(view, user, &text);
    if (local) {
        adapt_to_sandbox(&text);
        signing_add(view, user, local, &text);
    }
    view->arena->failed |= text.failed;
    /* Without mounts, the host's /etc/gitconfig exists but is unreadable, which is fatal to git. */
    if (text.size > 0 || access(GENERATED, F_OK) == 0) {
        view_add_file(view, GENERATED, arena_copy(view->arena, buf_text(&text)),
                      "the user's git identity, without credentials");
        /* A git from conda, Homebrew or /usr/local would look under its own prefix. */
        view_set_variable(view, "GIT_CONFIG_SYSTEM", GENERATED);
    }
    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *value = view_variable(view, variables[i]);
        if (value)
            view_set_variable(view, variables[i], value);
    }
}
