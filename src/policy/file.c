#include "policy/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/entry.h"
#include "policy/profile/profile.h"

enum {
    MAX_PROFILES = 64 /* that one document leads to */
};

/* The profiles that one document has led to. Each is known by its path, or else by its name. */
typedef struct {
    Arena arena;
    Strings open; /* still being read, the innermost last */
    Strings seen;
} Loader;

static void loader_free(Loader *loader)
{
    arena_free(&loader->arena);
    vec_free(&loader->open);
    vec_free(&loader->seen);
}

/* NOLINTBEGIN(misc-no-recursion): MAX_PROFILES limits the depth */
static int add_profile(Policy *policy, const char *name, Loader *loader, Error *err);

static int add_parents(Policy *policy, const json_t *names, Loader *loader, Error *err)
{
    if (!names || json_is_null(names))
        return 0;
    size_t count = json_is_array(names) ? json_array_size(names) : 1;
    for (size_t at = 0; at < count; at++) {
        const json_t *name = json_is_array(names) ? json_array_get(names, at) : names;
        if (!json_is_text(name))
            return wrong_type(name, "the name of a profile, or a list of names", err);
        if (add_profile(policy, json_string_value(name), loader, err) < 0)
            return -1;
    }
    return 0;
}

static bool is_no_option(const char *key, const Loader *loader)
{
    return same(key, "$schema") || (loader && (same(key, "description") || same(key, "extends")));
}

static int refuse_key(const char *key, const Loader *loader, Error *err)
{
    bool means_extends =
        loader && (text_distance(key, "extends") <= 2 || starts_with(key, "profile"));
    return means_extends ? with_fix(err, "did you mean \"extends\"?") : -1;
}

/* "add_file" is read last, since its entries may depend on the secrets. */
static int add_options(Policy *policy, const json_t *object, const char *base, const Loader *loader,
                       const char **culprit, Error *err)
{
    const char *keys[OPT_COUNT] = {0};
    json_t *json;
    json_object_foreach ((json_t *)object, *culprit, json) {
        if (is_no_option(*culprit, loader))
            continue;
        int id = option_find(*culprit, false, err);
        if (id < 0)
            return refuse_key(*culprit, loader, err);
        if (keys[id])
            return fail(err, "policy", "\"%s\" is given twice", options[id].name);
        keys[id] = *culprit;
        if (id != OPT_ADD_FILE && entries_add(&(Reading){policy, id, base}, json, err) < 0)
            return with_context(err, "\"%s\"", *culprit);
    }
    *culprit = keys[OPT_ADD_FILE];
    if (*culprit && entries_add(&(Reading){policy, OPT_ADD_FILE, base},
                                json_object_get(object, *culprit), err) < 0)
        return with_context(err, "\"%s\"", *culprit);
    return 0;
}

/* On failure `culprit` is the key at fault, if there is one. Without a Loader nothing extends. */
static int add_object(Policy *policy, const json_t *object, const char *base, Loader *loader,
                      const char **culprit, Error *err)
{
    if (!json_is_object(object))
        return wrong_type(object, "an object like {\"read\": [\"data\"]}", err);
    /* A profile goes straight into the outermost draft, where "if_secret" sees all before it. */
    bool is_profile = loader && loader->open.count > 0;
    CLEANUP(policy_release) Policy *draft = is_profile ? NULL : policy_new();
    Policy *added = is_profile ? policy : draft;
    if (!added)
        return fail_memory(err);
    *culprit = "extends";
    if (loader && add_parents(added, json_object_get(object, "extends"), loader, err) < 0)
        return -1;
    if (add_options(added, object, base, loader, culprit, err) < 0)
        return -1;
    *culprit = NULL;
    return draft ? policy_merge(policy, draft, err) : 0;
}

int policy_add_json(Policy *policy, const json_t *object, const char *base, Error *err)
{
    const char *culprit = NULL;
    return add_object(policy, object, base, NULL, &culprit, err);
}

static int add_document(Policy *policy, const char *data, size_t size, const char *name,
                        const char *base, Loader *loader, Error *err)
{
    if (size > POLICY_MAX_FILE)
        return fail(err, "policy", "%s: a policy may have at most 8 MiB", name);
    AUTO_JSON json_t *object = json_parse(data, size, name, "policy", err);
    if (!object)
        return -1;
    const char *culprit = NULL;
    if (add_object(policy, object, base, loader, &culprit, err) == 0)
        return 0;

    int line = 1;
    int column = 1;
    AUTO_BUF Buf text = {0};
    if (culprit && text_add_decoded(&text, data, size))
        json_locate_key(buf_text(&text), culprit, &line, &column);
    return with_context(err, "%s:%d:%d", name, line, column);
}

int policy_add_document(Policy *policy, const char *data, size_t size, const char *name,
                        const char *base, Error *err)
{
    CLEANUP(loader_free) Loader loader = {0};
    return add_document(policy, data, size, name, base, &loader, err);
}

static int add_users_profile(Policy *policy, const char *path, Loader *loader, Error *err)
{
    AUTO_BUF Buf content = {0};
    if (read_file_at(AT_FDCWD, path, &content, POLICY_MAX_FILE) < 0)
        return errno == EINVAL ? fail(err, "policy", "the profile %s is not a regular file", path)
                               : fail_errno(err, "read the profile %s", path);
    if (add_document(policy, buf_text(&content), content.size, path, NULL, loader, err) < 0)
        return -1;
    return vec_push(&policy->files, arena_copy(&policy->arena, path)) ? 0 : fail_memory(err);
}

static int add_profile(Policy *policy, const char *name, Loader *loader, Error *err)
{
    ProfileSource source;
    if (profile_find(&loader->arena, name, &source, err) < 0)
        return -1;
    /* A profile that takes the place of a built-in one extends that by their common name. */
    Strings *open = &loader->open;
    if (source.path && open->count > 0 && same(open->items[open->count - 1], source.path) &&
        profile_built_in(name))
        source = (ProfileSource){.text = profile_built_in(name)};
    const char *identity = source.path ?: arena_copy(&loader->arena, name);
    if (strings_contain(open, identity))
        return fail(err, "policy", "the profile \"%s\" extends itself", name);
    if (strings_contain(&loader->seen, identity))
        return 0;
    if (loader->seen.count == MAX_PROFILES)
        return fail(err, "policy", "a policy may extend at most %d profiles", MAX_PROFILES);
    if (!vec_push(open, identity) || !vec_push(&loader->seen, identity))
        return fail_memory(err);
    int status = source.path ? add_users_profile(policy, source.path, loader, err)
                             : add_document(policy, source.text, strlen(source.text), name, NULL,
                                            loader, err);
    open->count--;
    return status;
}
/* NOLINTEND(misc-no-recursion) */

int policy_add_profiles(Policy *policy, const char *const *names, size_t count, Error *err)
{
    CLEANUP(loader_free) Loader loader = {0};
    CLEANUP(policy_release) Policy *draft = policy_new();
    if (!draft)
        return fail_memory(err);
    for (size_t at = 0; at < count; at++) {
        if (add_profile(draft, names[at], &loader, err) < 0) {
            error_set_code(err, "policy_file");
            return -1;
        }
    }
    return policy_merge(policy, draft, err);
}

static int add_file(Policy *policy, const char *path, Error *err)
{
    /* Opening must not wait for a FIFO's writer, but reading does, for `--policy <(...)`. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUF Buf content = {0};
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0 || fcntl(fd, F_SETFL, 0) < 0 ||
        read_all(fd, &content, POLICY_MAX_FILE) < 0)
        return errno == EFBIG ? fail(err, "policy", "%s: a policy may have at most 8 MiB", path)
                              : fail_errno(err, "read the policy file %s", path);

    /* A pipe has no folder for relative paths to start at, and nobody can change it later. */
    bool stored = S_ISREG(info.st_mode) && !same(path, "/dev/stdin") &&
                  !starts_with(path, "/dev/fd/") && !starts_with(path, "/proc/");
    Value file = {0};
    if (stored && policy_parse_value(policy, OPT_READ, path, NULL, NULL, &file, err) < 0)
        return -1;
    const char *base = stored ? path_parent(&policy->arena, file.text) : NULL;
    if (policy_add_document(policy, buf_text(&content), content.size, path, base, err) < 0)
        return -1;
    return stored && !vec_push(&policy->files, file.text) ? fail_memory(err) : 0;
}

int policy_add_file(Policy *policy, const char *path, Error *err)
{
    if (add_file(policy, path, err) == 0)
        return 0;
    error_set_code(err, "policy_file");
    return -1;
}
