/* Reading a variable is no system call, so these are guessed from what the command has shown. */
#include "cli/learn/propose.h"

#include <ctype.h>
#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"
#include "base/redact.h"
#include "cli/cli.h"
#include "policy/variable.h"

enum {
    MAX_SCRIPT = 256 * KIB
};

/* The command's words, and the text of each script among them. */
static void add_sources(Buf *out, const char *const *argv)
{
    for (; *argv; argv++) {
        AUTO_BUF Buf script = {0};
        buf_printf(out, "\n%s\n", *argv);
        if (read_file_at(AT_FDCWD, *argv, &script, MAX_SCRIPT) == 0 &&
            strlen(buf_text(&script)) == script.size)
            buf_puts(out, buf_text(&script));
    }
}

/* As $NAME, ${NAME}, "NAME" or env.NAME. */
static bool is_mentioned(const char *sources, const char *name)
{
    for (const char *at = sources; *at && (at = strstr(at + 1, name));) {
        char after = at[strlen(name)];
        if (strchr("${\"'.(", at[-1]) && !isalnum((unsigned char)after) && after != '_')
            return true;
    }
    return false;
}

/* Such as PYTHONPATH and LD_LIBRARY_PATH, if a file was read beneath one of their folders. */
static bool has_led_to_file(const Usage *usage, const char *name, const char *value)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_FREE char *here = getcwd(NULL, 0);
    if (!here || !(ends_with(name, "PATH") || ends_with(name, "LIB")))
        return false;
    for (const char *at = value; *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        const char *folder =
            path_clean(&arena, path_join(&arena, here, arena_slice(&arena, at, length)));
        const char *path;
        json_t *uses;
        json_object_foreach (usage->files, path, uses)
            if (json_integer_value(uses) & USE_READ && path_within(path, folder) &&
                !same(path, folder))
                return true;
        at += length;
    }
    return false;
}

static bool is_inside(const Plan *plan, const char *name)
{
    vec_each (entry, &plan->env)
        if (variable_matches(*entry, name))
            return true;
    policy_each (unset, plan->policy, OPT_UNSET_ENV)
        if (variable_matches(name, unset->text))
            return true;
    return false;
}

/* What a shell sets for itself, and what would point out of the sandbox. */
static bool is_of_this_session(const char *name)
{
    static const char *const names[] = {"_", "PWD", "OLDPWD", "SHLVL", "TMPDIR", "HOSTNAME"};
    return !*name || is_one_of(name, names, COUNT(names)) || strcasestr(name, "_proxy");
}

int propose_variables(const Usage *usage, const char *const *argv, const Plan *plan, Policy *policy,
                      Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf sources = {0};
    add_sources(&sources, argv);
    for (char **entry = environ; entry && *entry && !sources.failed; entry++) {
        const char *name = arena_slice(&arena, *entry, strcspn(*entry, "="));
        const char *value = getenv(name) ?: "";
        if (is_of_this_session(name) || is_inside(plan, name) ||
            !(is_mentioned(buf_text(&sources), name) || has_led_to_file(usage, name, value)))
            continue;
        if (name_is_secret(name) || value_is_secret(value))
            print_note("warning: the policy passes on $%s, which may hold credentials; "
                       "--secret %s@HOST would keep them outside",
                       name, name);
        if (policy_add(policy, OPT_ENV, name, NULL, NULL, err) < 0)
            return -1;
    }
    return sources.failed ? fail_memory(err) : 0;
}
