#include "policy/network/secret.h"

#include "base/buf.h"
#include "base/redact.h"
#include "policy/variable.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"

const char *const source_keys[SOURCE_KINDS] = {"variable", "file", "command"};

static const uint64_t usual_lifetimes_us[SOURCE_KINDS] = {
    [SOURCE_FILE] = (uint64_t)1000 * 1000,
    [SOURCE_COMMAND] = (uint64_t)5 * 60 * 1000 * 1000,
};

int secret_rule_parse(Arena *arena, const char *text, SecretRule *out, Error *err)
{
    size_t length = strspn(text, NAME_LETTERS);
    out->name = arena_slice(arena, text, length);
    if (length == 0 || length > SECRET_MAX_NAME || text[length] != '@' || *text <= '9' ||
        value_is_secret(out->name)) {
        fail(err, "policy", "this is not a variable's name, an @ and a host");
        return with_fix(err, "write it like GITHUB_TOKEN@api.example.com, with no $ and no value");
    }
    if (rule_parse(arena, text + length + 1, false, &out->host, err) < 0 ||
        rule_take_localhost(&out->host, false, err) < 0)
        return -1;
    if (out->host.name ? *out->host.name : out->host.bits == ADDRESS_BITS)
        return 0;
    fail(err, "policy", "anybody with a server in %s could be sent %s", rule_text(&out->host).text,
         out->name);
    return with_fix(err, "name the host; give the option once for each");
}

static int check_not_given(const Policy *policy, const char *name, Error *err)
{
    policy_each (given, policy, OPT_ENV)
        if (strchr(given->text, '=') && variable_matches(given->text, name)) {
            fail(err, "policy", "two rules contradict each other: --env %s=... and --secret %s",
                 name, name);
            return with_fix(err, "set %s in the environment of hutch itself, and leave out --env",
                            name);
        }
    return 0;
}

static SecretSource *find_or_add(Secrets *secrets, const char *name)
{
    for (size_t at = 0; at < secrets->count; at++)
        if (same(secrets->items[at].name, name))
            return &secrets->items[at];
    if (secrets->count == MAX_SECRETS)
        return NULL;
    secrets->items[secrets->count] = (SecretSource){name};
    return &secrets->items[secrets->count++];
}

/* An entry without a source shares that of its namesakes. */
static int add_entry(View *view, Secrets *secrets, const Value *entry, Error *err)
{
    SecretRule rule;
    if (secret_rule_parse(view->arena, entry->text, &rule, err) < 0 ||
        check_not_given(view->policy, rule.name, err) < 0)
        return -1;
    SecretSource *secret = find_or_add(secrets, rule.name);
    if (!secret)
        return fail(err, "policy", "a sandbox may have at most %d secrets", MAX_SECRETS);
    if (!entry->second)
        return 0;
    if (secret->source &&
        (secret->kind != (SourceKind)entry->mode || !same(secret->source, entry->second) ||
         !same(secret->field ?: "", entry->field ?: "")))
        return fail(err, "policy", "%s has two different sources", rule.name);
    secret->kind = entry->mode;
    secret->source = entry->second;
    secret->field = entry->field;
    secret->lifetime_us = entry->number ?: secret->lifetime_us ?: usual_lifetimes_us[secret->kind];
    return 0;
}

static int hide_file(View *view, SecretSource *secret, Error *err)
{
    Resolved path;
    resolve_path(view->arena, secret->source, &path);
    if (view_is_steered(view, &path)) {
        fail(err, "policy", "%s leads through a link that a sandbox could have made",
             secret->source);
        return with_fix(err, "if %s is what you mean, name it", view_quote(view, path.real));
    }
    vec_each (rule, &view->rules)
        if (rule->origin == FROM_USER && mount_has_source(rule) && same(rule->source, path.real)) {
            fail(err, "policy", "another rule shows %s to the sandbox", secret->source);
            return with_fix(err, "remove that rule");
        }
    view_guard(view, &path, MOUNT_HIDE, FROM_USER, "the file of a --secret");
    return 0;
}

static bool could_be_planted(View *view, const char *text)
{
    Resolved path;
    if (starts_with(text, "~/") || starts_with(text, "$HOME/"))
        text = arena_printf(view->arena, "%s%s", view->home, strchr(text, '/'));
    if (*text != '/')
        return false;
    resolve_path(view->arena, text, &path);
    return view_is_steered(view, &path) || view_is_writable(view, path.real);
}

/* It runs outside the walls, so it must not be a script that the sandbox can rewrite. */
static int check_command(View *view, const SecretSource *secret, Error *err)
{
    static const char breaks[] = " \t\n'\"=;|&<>()`";
    for (const char *at = secret->source; *(at += strspn(at, breaks)); at += strcspn(at, breaks)) {
        const char *word = arena_slice(view->arena, at, strcspn(at, breaks));
        if (!could_be_planted(view, word))
            continue;
        fail(err, "policy", "the command of %s runs outside, and the sandbox can change %s",
             secret->name, word);
        return with_fix(err, "keep that file outside the folders that the sandbox can write");
    }
    return 0;
}

/* PATH, PYTHONPATH and their like often lead into the project. NULL if nothing is left. */
static const char *without_planted(View *view, const char *variable)
{
    size_t start = strcspn(variable, "=") + 1;
    if (!variable[start - 1] || !strchr(variable + start, '/'))
        return arena_copy(view->arena, variable);
    AUTO_BUF Buf kept = {0};
    for (const char *at = variable + start - 1; *at++; at += strcspn(at, ":")) {
        const char *part = arena_slice(view->arena, at, strcspn(at, ":"));
        if (!could_be_planted(view, part))
            buf_printf(&kept, ":%s", part);
    }
    view->arena->failed |= kept.failed;
    return kept.size ? arena_printf(view->arena, "%.*s%s", (int)start, variable, kept.data + 1)
                     : NULL;
}

static const char **environment_for_commands(View *view)
{
    size_t count = 0;
    while (view->environment[count])
        count++;
    const char **kept = arena_alloc(view->arena, (count + 1) * sizeof *kept);
    for (size_t at = 0, used = 0; kept && at < count; at++)
        used += (kept[used] = without_planted(view, view->environment[at])) != NULL;
    return kept;
}

static int plan_source(View *view, Secrets *secrets, SecretSource *secret, Error *err)
{
    if (secret->kind == SOURCE_FILE)
        return hide_file(view, secret, err);
    if (secret->kind == SOURCE_COMMAND) {
        secrets->environment = secrets->environment ?: environment_for_commands(view);
        return check_command(view, secret, err);
    }
    secret->source = secret->source ?: secret->name;
    const char *value = variable_find(view->environment, secret->source);
    secret->value = value && *value ? arena_copy(view->arena, value) : NULL;
    return 0;
}

int secrets_plan(View *view, Secrets *out, Error *err)
{
    const char *names = NULL;
    policy_each (entry, view->policy, OPT_SECRET)
        if (add_entry(view, out, entry, err) < 0)
            return with_context(err, "--secret");
    for (SecretSource *secret = out->items; secret < out->items + out->count; secret++) {
        if (plan_source(view, out, secret, err) < 0)
            return with_context(err, "--secret");
        /* The placeholder is shaped like the value, and so is made when the sandbox opens. */
        view_set_variable(view, secret->name, "placeholder");
        names = names ? arena_printf(view->arena, "%s %s", names, secret->name) : secret->name;
    }
    if (names)
        view_set_variable(view, SECRET_NAMES_VARIABLE, names);
    return 0;
}

int secrets_check_variables(const Secrets *secrets, Error *err)
{
    for (const SecretSource *secret = secrets->items; secret < secrets->items + secrets->count;
         secret++)
        if (secret->kind == SOURCE_VARIABLE && !secret->value) {
            fail(err, "policy", "--secret: %s is not set, or is empty", secret->source);
            return with_fix(err,
                            "export %s where hutch is started; a workspace does not store it, and "
                            "needs it at every start",
                            secret->source);
        }
    return 0;
}

bool secrets_come_from(const Secrets *secrets, const char *variable)
{
    for (const SecretSource *secret = secrets->items; secret < secrets->items + secrets->count;
         secret++)
        if (secret->kind == SOURCE_VARIABLE && variable_matches(variable, secret->source))
            return true;
    return false;
}

bool secrets_appear_in(const Secrets *secrets, const char *variable)
{
    for (const SecretSource *secret = secrets->items; secret < secrets->items + secrets->count;
         secret++)
        if (variable_matches(variable, secret->name) ||
            (secret->value && strstr(variable, secret->value)))
            return true;
    return false;
}
