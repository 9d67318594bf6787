/* `hutch profile ls|show`. */
#include "cli/policy/profile.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/text.h"
#include "policy/file.h"
#include "policy/profile/profile.h"

/* As it is written, whether or not it makes a valid policy. */
static json_t *read_profile(const char *name, const ProfileSource *source, Error *err)
{
    AUTO_BUF Buf content = {0};
    if (source->text)
        return json_parse(source->text, strlen(source->text), name, "policy_file", err);
    if (read_file_at(AT_FDCWD, source->path, &content, POLICY_MAX_FILE) == 0)
        return json_parse(buf_text(&content), content.size, source->path, "policy_file", err);
    fail_errno_as(err, "policy_file", "read the profile %s", source->path);
    return NULL;
}

static json_t *describe(Arena *arena, const char *name)
{
    Error problem;
    ProfileSource source = {0};
    AUTO_JSON json_t *profile = profile_find(arena, name, &source, &problem) == 0
                                    ? read_profile(name, &source, &problem)
                                    : NULL;
    return json_pack("{ss so so so}", "name", name, "path", json_text(source.path), "description",
                     json_text(json_get_text(profile, "description")), "error",
                     json_text(profile ? NULL : problem.message));
}

static int list(bool as_json, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    if (profiles_list(&arena, &names, err) < 0)
        return -1;
    int width = 0;
    vec_each (name, &names)
        width = MAX(width, (int)strlen(*name));
    AUTO_JSON json_t *all = json_array();
    AUTO_BUF Buf out = {0};
    vec_each (name, &names) {
        json_t *entry = describe(&arena, *name);
        if (json_array_append_new(all, entry) < 0)
            return fail_memory(err);
        const char *path = json_get_text(entry, "path");
        const char *remark = json_get_text(entry, "error") ?: json_get_text(entry, "description");
        buf_printf(&out, "%-*s  %-8s  ", width, *name, path ? "yours" : "built-in");
        text_add_printable(&out, remark ?: path ?: "");
        buf_putc(&out, '\n');
    }
    return as_json ? print_json(all, err) : print_text(&out, err);
}

static int show(const char *name, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    ProfileSource source;
    CLEANUP(policy_release) Policy *checked = policy_new();
    if (!checked)
        return fail_memory(err);
    if (profile_find(&arena, name, &source, err) < 0 ||
        policy_add_profiles(checked, &name, 1, err) < 0)
        return -1;
    AUTO_JSON json_t *profile = read_profile(name, &source, err);
    return profile ? print_json(profile, err) : -1;
}

static int run(const Arguments *arguments, Error *err)
{
    const Strings *words = &arguments->words;
    if (words->count == 1 && same(words->items[0], "ls"))
        return list(arguments_has(arguments, "json"), err);
    if (words->count == 2 && same(words->items[0], "show"))
        return show(words->items[1], err);
    fail(err, "usage", "`hutch profile` takes ls, or show and a name");
    return with_fix(err, "hutch profile ls, or: hutch profile show claude");
}

const Subcommand profile_subcommand = {
    .name = "profile",
    .usage = "ls|show [PROFILE] [--json]",
    .summary = "list the profiles, or print one",
    .details = "  ls            list the built-in profiles and yours\n"
               "  show PROFILE  check one, and print it as a policy file\n"
               "\n"
               "Yours are the files NAME.json in ~/.config/hutch/profiles. `hutch explain "
               "--profile NAME` shows what one comes to in the current folder.",
    .example = "hutch profile show claude",
    .flags = (const Flag[]){{"json", NULL, "print the list as JSON"}, {0}},
    .max_words = 2,
    .run = run,
};
