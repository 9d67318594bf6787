#include "policy/profile/profile.h"

#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/profile/home.h"
#include "policy/variable.h"

#define ENDING ".json"

static const struct {
    const char *name;
    const char *text;
} built_in[] = {
    {"claude",
     (const char[]){
#include "src/policy/profile/claude.json.h"
         '\0'}},
    {"codex",
     (const char[]){
#include "src/policy/profile/codex.json.h"
         '\0'}},
    {"gemini",
     (const char[]){
#include "src/policy/profile/gemini.json.h"
         '\0'}},
    {"opencode",
     (const char[]){
#include "src/policy/profile/opencode.json.h"
         '\0'}},
};

const char *profile_built_in(const char *name)
{
    for (size_t at = 0; at < COUNT(built_in); at++)
        if (same(name, built_in[at].name))
            return built_in[at].text;
    return NULL;
}

/* A relative value would lead into whichever project is current, so it is ignored. */
const char *profiles_folder(Arena *arena, const char *const *environment)
{
    const char *config = variable_find(environment, "XDG_CONFIG_HOME");
    if (config && *config == '/')
        return path_join(arena, config, "hutch/profiles");
    const char *home = variable_find(environment, "HOME");
    return home && *home == '/' ? path_join(arena, home, ".config/hutch/profiles") : NULL;
}

static const char *own_folder_of_profiles(Arena *arena)
{
    return environ ? profiles_folder(arena, (const char *const *)environ) : NULL;
}

int profiles_list(Arena *arena, Strings *names, Error *err)
{
    for (size_t at = 0; at < COUNT(built_in); at++)
        vec_push(names, built_in[at].name);
    const char *folder = own_folder_of_profiles(arena);
    AUTO_DIR DIR *listing = folder ? open_listing(AT_FDCWD, folder) : NULL;
    if (folder && !listing && errno != ENOENT && errno != ENOTDIR)
        return fail_errno_as(err, "policy_file", "list %s", folder);
    for (const struct dirent *entry; listing && (entry = next_entry(listing));) {
        if (!ends_with(entry->d_name, ENDING))
            continue;
        const char *name =
            arena_slice(arena, entry->d_name, strlen(entry->d_name) - strlen(ENDING));
        if (is_plain_name(name) && !profile_built_in(name))
            vec_push(names, name);
    }
    strings_sort(names);
    return names->failed || arena->failed ? fail_memory(err) : 0;
}

static int refuse_unknown(Arena *arena, const char *name, const char *path, Error *err)
{
    AUTO_VEC Strings names = {0};
    if (profiles_list(arena, &names, err) < 0)
        return -1;
    fail(err, "policy_file", "there is no profile \"%s\"", name);
    vec_each (known, &names)
        if (text_distance(name, *known) <= strlen(name) / 3 || strcasecmp(name, *known) == 0 ||
            (starts_with(name, *known) && strchr("-.", name[strlen(*known)])))
            return with_fix(err, "did you mean %s? `hutch profile ls` lists them", *known);
    return with_fix(err, "`hutch profile ls` lists them%s%s", path ? "; this one would be " : "",
                    path ?: "");
}

int profile_find(Arena *arena, const char *name, ProfileSource *out, Error *err)
{
    if (!is_plain_name(name)) {
        fail(err, "policy_file", "\"%.100s\" is not the name of a profile", name);
        return with_fix(err, strchr(name, '/') ? "--policy FILE reads a file by its path"
                                               : "a name has " PLAIN_NAME_RULE);
    }
    const char *folder = own_folder_of_profiles(arena);
    const char *path = folder ? arena_printf(arena, "%s/%s" ENDING, folder, name) : NULL;
    if (arena->failed)
        return fail_memory(err);
    /* A file that cannot be read must fail, and not give way to a wider built-in profile. */
    struct stat info;
    if (path && (lstat(path, &info) == 0 || (errno != ENOENT && errno != ENOTDIR))) {
        *out = (ProfileSource){.path = path};
        return 0;
    }
    *out = (ProfileSource){.text = profile_built_in(name)};
    return out->text ? 0 : refuse_unknown(arena, name, path, err);
}
