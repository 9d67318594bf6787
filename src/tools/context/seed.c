#include "tools/context/skill_source.h"
#include "tools/context/skills.h"

#define SECTION "skills" /* {"seeded": [the values of --skill that have been added]} */

static bool is_seeded(const json_t *seeded, const char *path)
{
    AUTO_JSON json_t *value = json_exact(path);
    return json_array_has(seeded, value);
}

/* Each is checked before any is added, so that a fault is refused the same way at every start. */
static int list_pending(const Store *store, const Policy *policy, const json_t *seeded,
                        Strings *pending, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings names = {0};
    policy_each (path, policy, OPT_SKILL) {
        if (is_seeded(seeded, path->text) || strings_contain(pending, path->text))
            continue;
        SkillSource source;
        if (context_check_source(store, path->text, err) < 0 ||
            skill_source_inspect(&arena, path->text, &source, err) < 0)
            return -1;
        if (strings_contain(&names, source.name)) {
            fail(err, "skill", "--skill %s: another is named \"%s\" too", path->text, source.name);
            return with_fix(err, "give each skill a name of its own");
        }
        if (!vec_push(&names, source.name) || !vec_push(pending, path->text))
            return fail_memory(err);
    }
    return 0;
}

int skills_seed(Sandbox *sandbox, const Store *store, const Policy *policy, Error *err)
{
    if (!policy_has(policy, OPT_SKILL))
        return 0;
    if (policy->values[OPT_SKILL].count > SKILLS_MAX)
        return fail(err, "skill", "--skill can be given at most %d times", SKILLS_MAX);
    AUTO_JSON json_t *section = section_read(store, SECTION, err);
    if (!section)
        return -1;
    if (!json_is_array(json_object_get(section, "seeded")))
        json_object_set_new(section, "seeded", json_array());
    json_t *seeded = json_object_get(section, "seeded");
    AUTO_VEC Strings pending = {0};
    Context context;
    if (list_pending(store, policy, seeded, &pending, err) < 0 ||
        context_of_owner(sandbox, &context, err) < 0)
        return -1;
    vec_each (path, &pending) {
        AUTO_JSON json_t *added = skills_add(&context, *path, false, err);
        if (!added && !same(err->code, "exists"))
            return -1;
        json_array_append_new(seeded, json_exact(*path));
    }
    return pending.count > 0 ? section_write(store, SECTION, section, err) : 0;
}
