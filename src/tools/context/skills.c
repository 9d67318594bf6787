#include "tools/context/skills.h"

#include "base/path.h"
#include "base/random.h"
#include "base/text.h"
#include "tools/context/skill_source.h"
#include "workspace/files.h"

enum {
    MAX_DESCRIPTION = 1024, /* the characters that the Agent Skills format allows */
};

static const char *skill_path(const Context *context, Arena *arena, const char *name)
{
    return path_join(arena, context_folder(context, arena, "skills"), name);
}

static bool is_missing(const Error *err)
{
    return err->errnum == ENOENT || err->errnum == ENOTDIR;
}

static int fail_unknown(const char *name, Error *err)
{
    fail(err, "no_skill", "the workspace has no skill \"%.80s\"", name);
    return with_fix(err, "`hutch skill ls` lists them");
}

/* Reading */

static json_t *load(const Context *context, Confined *parser, const char *folder, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf content = {0};
    const char *path = path_join(&arena, folder, SKILL_FILE);
    if (file_load(context->sandbox, path, &content, SKILL_MAX_FILE, err) < 0)
        return NULL;
    return skill_file_read(parser, &content, path, err);
}

static json_t *describe(const char *folder, const json_t *parsed, const Error *problem)
{
    return json_pack("{so sO? so so}", "name", json_text(path_name(folder)), "description",
                     json_object_get(parsed, "description"), "path", json_text(folder), "error",
                     parsed ? json_null() : json_from_error(problem));
}

/* Whatever else lies in skills/ is the model's own business. */
static bool may_be_skill(const json_t *entry)
{
    Error ignored;
    const char *name = json_get_text(entry, "name");
    const char *type = json_get_text(entry, "type") ?: "";
    return name && skill_check_name(name, &ignored) == 0 &&
           (same(type, "folder") || same(type, "link"));
}

static json_t *list_candidates(const Context *context, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *folder = context_folder(context, &arena, "skills");
    AUTO_JSON json_t *entries = file_list(context->sandbox, folder, err);
    if (!entries && !is_missing(err))
        return NULL;
    json_t *names = json_array();
    for (size_t index = 0; index < json_array_size(entries); index++)
        if (may_be_skill(json_array_get(entries, index)))
            json_array_append(names, json_object_get(json_array_get(entries, index), "name"));
    return names;
}

json_t *skills_list(const Context *context, Error *err)
{
    AUTO_JSON json_t *names = list_candidates(context, err);
    if (!names)
        return NULL;
    AUTO_ARENA Arena arena = {0};
    AUTO_CONFINED Confined parser = {0};
    AUTO_JSON json_t *skills = json_array();
    for (size_t index = 0; index < json_array_size(names); index++) {
        const char *name = json_text_at(names, index);
        const char *folder = skill_path(context, &arena, name);
        if (index == SKILLS_MAX) {
            fail(err, "skill", "this and %zu more are past the limit of %d skills",
                 json_array_size(names) - index - 1, SKILLS_MAX);
            json_array_append_new(skills, describe(folder, NULL, err));
            break;
        }
        AUTO_JSON json_t *parsed = load(context, &parser, folder, err);
        if (!parsed && !same(err->code, "file") && !same(err->code, "skill"))
            return NULL;
        if (parsed || !is_missing(err))
            json_array_append_new(skills, describe(folder, parsed, err));
    }
    return TAKE(skills);
}

json_t *skills_read(const Context *context, const char *name, Error *err)
{
    if (skill_check_name(name, err) < 0)
        return NULL;
    AUTO_ARENA Arena arena = {0};
    AUTO_CONFINED Confined parser = {0};
    const char *folder = skill_path(context, &arena, name);
    AUTO_JSON json_t *parsed = load(context, &parser, folder, err);
    if (!parsed) {
        if (is_missing(err))
            fail_unknown(name, err);
        return NULL;
    }
    json_t *skill = describe(folder, parsed, NULL);
    json_object_set(skill, "body", json_object_get(parsed, "body"));
    return skill;
}

void skill_add_summary(Buf *out, const char *description)
{
    AUTO_BUF Buf line = {0};
    size_t count = 0;
    for (const char *at = description; *at && count < MAX_DESCRIPTION; count++) {
        size_t gap = strspn(at, " \t\r\n");
        size_t length = gap ?: MAX(utf8_length(at, strnlen(at, 4)), 1);
        buf_add(&line, gap ? " " : at, gap ? 1 : length);
        at += length;
    }
    text_add_printable(out, buf_text(&line));
}

/* Adding and removing. A skill comes and goes whole, by way of a folder that no listing shows. */

static const char *spare_path(const Context *context, Arena *arena)
{
    unsigned long long number = random_for_name();
    return skill_path(context, arena, arena_printf(arena, ".%016llx", number));
}

static void discard(const Context *context, const char *path)
{
    Error ignored;
    file_remove(context->sandbox, path, HUTCH_RECURSIVE, &ignored);
}

static int fail_taken(const char *name, Error *err)
{
    fail(err, "exists", "the workspace has a skill named \"%s\" already", name);
    return with_fix(err, "remove that one first, or add with --replace");
}

static int check_room(const Context *context, const char *name, bool replace, Error *err)
{
    AUTO_JSON json_t *names = list_candidates(context, err);
    if (!names)
        return -1;
    for (size_t index = 0; index < json_array_size(names); index++)
        if (same(json_text_at(names, index), name))
            return replace ? 0 : fail_taken(name, err);
    if (json_array_size(names) >= SKILLS_MAX)
        return fail(err, "skill", "the workspace has %d skills, which is the limit", SKILLS_MAX);
    return 0;
}

static int put_in_place(const Context *context, const char *copy, const char *target, bool replace,
                        Error *err)
{
    if (context_rename(context, copy, target, err) == 0)
        return 0;
    if (err->errnum != ENOTEMPTY && err->errnum != EEXIST && err->errnum != ENOTDIR)
        return -1;
    if (!replace)
        return fail_taken(path_name(target), err);
    AUTO_ARENA Arena arena = {0};
    const char *old = spare_path(context, &arena);
    if (context_rename(context, target, old, err) < 0)
        return -1;
    int outcome = context_rename(context, copy, target, err);
    if (outcome == 0 || context_rename(context, old, target, &(Error){0}) < 0)
        discard(context, old);
    return outcome;
}

json_t *skills_add(const Context *context, const char *source, bool replace, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    SkillSource found;
    if (skill_source_inspect(&arena, source, &found, err) < 0 ||
        check_room(context, found.name, replace, err) < 0 ||
        file_make_folder(context->sandbox, context_folder(context, &arena, "skills"), err) < 0)
        return NULL;
    const char *copy = spare_path(context, &arena);
    const char *target = skill_path(context, &arena, found.name);
    if (arena.failed) {
        fail_memory(err);
        return NULL;
    }
    AUTO_CONFINED Confined parser = {0};
    AUTO_JSON json_t *parsed = file_copy_in(context->sandbox, found.folder, copy, err) < 0
                                   ? NULL
                                   : load(context, &parser, copy, err);
    if (parsed && put_in_place(context, copy, target, replace, err) == 0)
        return describe(target, parsed, NULL);
    discard(context, copy);
    return NULL;
}

int skills_remove(const Context *context, const char *name, Error *err)
{
    if (skill_check_name(name, err) < 0)
        return -1;
    AUTO_ARENA Arena arena = {0};
    const char *path = skill_path(context, &arena, name);
    const char *old = spare_path(context, &arena);
    if (context_rename(context, path, old, err) < 0)
        return is_missing(err) ? fail_unknown(name, err) : -1;
    return file_remove(context->sandbox, old, HUTCH_RECURSIVE, err);
}
