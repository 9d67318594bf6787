#include "policy/policy.h"

#include <limits.h>

#include "base/path.h"
#include "policy/quantity.h"

Policy *policy_new(void)
{
    return calloc(1, sizeof(Policy));
}

void policy_free(Policy *policy)
{
    if (!policy)
        return;
    for (int id = 0; id < OPT_COUNT; id++)
        vec_free(&policy->values[id]);
    vec_free(&policy->files);
    arena_free(&policy->arena);
    free(policy);
}

static int parse_flag(const char *text, uint64_t *number, Error *err)
{
    if (text && !same(text, "true") && !same(text, "false"))
        return fail(err, "policy", "\"%.60s\" is neither true nor false", text);
    *number = !text || same(text, "true");
    return 0;
}

/* A message quotes the name at most: the value may be a credential. */
static int check_variable(OptionId id, const char *text, Error *err)
{
    size_t length = strcspn(text, "=");
    const char *star = memchr(text, '*', length);
    int shown = (int)MIN(length, 60);
    if (length == 0)
        return fail(err, "policy", "the variable has no name");
    if (text[length] && id == OPT_UNSET_ENV)
        return fail(err, "policy", "give the name %.*s alone, without a value", shown, text);
    if (star && star[1])
        return fail(err, "policy", "%.*s: a * may only end a name that has no value", shown, text);
    if (star == text && id == OPT_ENV) {
        fail(err, "policy", "* alone would pass on every credential");
        return with_fix(err, "--inherit-env passes on all other variables");
    }
    return 0;
}

/* One spelling for ".", "./" and "$PWD". A ".." stays, since it may follow a link. */
static const char *without_idle_parts(Arena *arena, const char *path)
{
    AUTO_BUF Buf kept = {0};
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length != 1 || *path != '.')
            buf_printf(&kept, "/%.*s", (int)length, path);
        path += length;
    }
    arena->failed |= kept.failed;
    return kept.size ? arena_copy(arena, buf_text(&kept)) : "/";
}

/* No shell expands "~" in a file or after "--read=", so that is done here. */
static int parse_path(Arena *arena, const char *text, const char *base, bool inside,
                      const char **out, Error *err)
{
    AUTO_FREE char *current = NULL;
    if (same(text, "~") || starts_with(text, "~/")) {
        base = getenv("HOME");
        if (!base || *base != '/')
            return fail(err, "policy", "%s: \"~\" needs HOME to be set", text);
        text += 1 + strspn(text + 1, "/");
    } else if (*text != '/' && inside) {
        return fail(err, "policy", "%s: a place inside the sandbox must be an absolute path", text);
    } else if (*text != '/' && !base) {
        base = current = getcwd(NULL, 0);
        if (!current)
            return fail_errno_as(err, "policy", "find the current folder, where %s starts", text);
    }
    *out = without_idle_parts(arena, path_join(arena, base ?: "/", text));
    if (strlen(*out) >= PATH_MAX)
        return fail(err, "policy", "%.60s...: a path may have at most %d bytes", *out,
                    PATH_MAX - 1);
    return 0;
}

/* A client's "${workspaceFolder}/." counts too: it names whichever folder the client is in. */
static bool is_relative(const char *text)
{
    bool has_root = *text == '/' || same(text, "~") || starts_with(text, "~/");
    return !has_root || ends_with(text, "/.") || ends_with(text, "/..");
}

static int parse_paths(Arena *arena, const Option *option, const char *base, Value *value,
                       Error *err)
{
    bool pair = option->type == VALUE_PATH_PAIR;
    if (value->second ? !*value->second : pair)
        return fail(err, "policy", "the second path is missing");
    value->is_relative = is_relative(value->text);
    if (parse_path(arena, value->text, base, option->traits & OPTION_INSIDE, &value->text, err) < 0)
        return -1;
    return value->second ? parse_path(arena, value->second, base, pair, &value->second, err) : 0;
}

int policy_parse_value(Policy *policy, OptionId id, const char *text, const char *second,
                       const char *base, Value *out, Error *err)
{
    const Option *option = &options[id];
    *out = (Value){.text = text, .second = second, .mode = -1};
    if (second && option->type != VALUE_PATH_PAIR && id != OPT_OVERLAY)
        return fail(err, "policy", "it takes one value, not two");
    if (option->type != VALUE_FLAG && (!text || !*text))
        return fail(err, "policy", "the value is empty; it takes %s", option->placeholder);
    if (text && strnlen(text, POLICY_MAX_TEXT) == POLICY_MAX_TEXT)
        return fail(err, "policy", "a value may have at most %d bytes", POLICY_MAX_TEXT - 1);

    switch (option->type) {
    case VALUE_FLAG:
        return parse_flag(text, &out->number, err);
    case VALUE_CHOICE:
        return option_has_choice(id, text)
                   ? 0
                   : fail(err, "policy", "\"%.60s\" is not one of %s", text, option->placeholder);
    case VALUE_PATH:
    case VALUE_PATH_PAIR:
        return parse_paths(&policy->arena, option, base, out, err);
    case VALUE_VARIABLE:
        return check_variable(id, text, err);
    case VALUE_SIZE:
        return size_parse(text, &out->number, err);
    case VALUE_TIME:
        return time_parse(text, &out->number, err);
    case VALUE_COUNT:
        return count_parse(text, &out->number, err);
    case VALUE_TEXT:
    case VALUE_PORTS:
        break;
    }
    return 0;
}

/*
 * A secret has one source. An optional one yields to an earlier entry of that name and to a later
 * one that is not optional, also if that names no source: `--secret NAME@HOST` means $NAME, and
 * must not send a profile's login to another host. The loser's host stays allowed.
 */
static void settle_sources(Policy *policy, Value *secret)
{
    size_t length = strcspn(secret->text, "@") + 1;
    policy_each (earlier, policy, OPT_SECRET) {
        if (strncmp(earlier->text, secret->text, length) != 0)
            continue;
        Value *loser = secret->is_optional ? secret : earlier->is_optional ? earlier : NULL;
        if (loser)
            *loser = (Value){.text = loser->text, .mode = -1, .is_optional = true};
    }
}

bool policy_has_secret(const Policy *policy, const char *name)
{
    policy_each (secret, policy, OPT_SECRET)
        if (starts_with(secret->text, name) && secret->text[strlen(name)] == '@')
            return true;
    return false;
}

int policy_store(Policy *policy, OptionId id, Value value, Error *err)
{
    bool replaces = !(options[id].traits & OPTION_LIST) && policy_has(policy, id);
    if (!replaces && policy->total >= POLICY_MAX_VALUES)
        return fail(err, "policy", "a policy may have at most %d values", POLICY_MAX_VALUES);
    if (id == OPT_SECRET)
        settle_sources(policy, &value);
    if (value.text)
        value.text = arena_copy(&policy->arena, value.text);
    if (value.second)
        value.second = arena_copy(&policy->arena, value.second);
    if (value.field)
        value.field = arena_copy(&policy->arena, value.field);
    if (policy->arena.failed)
        return fail_memory(err);

    /* The Python package begins every policy with its own interpreter. */
    if (id == OPT_IMAGE) {
        policy->total -= policy->values[OPT_PYTHON].count;
        policy->values[OPT_PYTHON].count = 0;
    }
    if (replaces)
        policy->values[id].items[0] = value;
    else if (vec_push(&policy->values[id], value))
        policy->total++;
    else
        return fail_memory(err);
    return 0;
}

int policy_add(Policy *policy, OptionId id, const char *text, const char *second, const char *base,
               Error *err)
{
    Value value;
    if (policy_parse_value(policy, id, text, second, base, &value, err) < 0)
        return with_context(err, "%s", option_flag(id).text);
    return policy_store(policy, id, value, err);
}

int policy_merge(Policy *policy, const Policy *other, Error *err)
{
    if (policy->total + other->total > POLICY_MAX_VALUES)
        return fail(err, "policy", "a policy may have at most %d values", POLICY_MAX_VALUES);
    for (int id = 0; id < OPT_COUNT; id++)
        for (size_t at = 0; at < other->values[id].count; at++)
            if (policy_store(policy, id, other->values[id].items[at], err) < 0)
                return -1;
    policy->lacks_secret |= other->lacks_secret;
    for (size_t at = 0; at < other->files.count; at++)
        vec_push(&policy->files, arena_copy(&policy->arena, other->files.items[at]));
    return policy->files.failed || policy->arena.failed ? fail_memory(err) : 0;
}

Policy *policy_copy(const Policy *policy, Error *err)
{
    CLEANUP(policy_release) Policy *copy = policy_new();
    if (!copy) {
        fail_memory(err);
        return NULL;
    }
    return policy_merge(copy, policy, err) < 0 ? NULL : TAKE(copy);
}

/*
 * The kernel counts descriptors in flight for the whole user, against each sender's limit on open
 * files. A command whose limit was as high as the server's could keep it from starting any other.
 */
static const struct {
    OptionId id;
    const char *value;
} server_limits[] = {
    {OPT_TIMEOUT, "10m"},  {OPT_MEMORY, "4G"},       {OPT_PROCESSES, "512"},
    {OPT_FILE_SIZE, "1G"}, {OPT_OPEN_FILES, "1024"},
};

int policy_add_server_limits(Policy *policy, Error *err)
{
    for (size_t i = 0; i < COUNT(server_limits); i++)
        if (!policy_has(policy, server_limits[i].id) &&
            policy_add(policy, server_limits[i].id, server_limits[i].value, NULL, NULL, err) < 0)
            return -1;
    return 0;
}
