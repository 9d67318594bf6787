#include "sandbox/profile.h"

#include "policy/network/network.h"

static const char *const wall_names[WALL_COUNT] = {
    [WALL_FILES] = "files",     [WALL_PROTECTED_PATHS] = "protected_paths",
    [WALL_NETWORK] = "network", [WALL_PROCESSES] = "processes",
    [WALL_IPC] = "ipc",         [WALL_SYSCALLS] = "syscalls",
};

static json_t *walls_json(unsigned walls)
{
    json_t *names = json_array();
    for (Wall wall = 0; wall < WALL_COUNT; wall++)
        if (walls & WALL(wall))
            json_array_append_new(names, json_string(wall_names[wall]));
    return names;
}

static json_t *tmpfs_json(const Plan *plan)
{
    json_t *sizes = json_object();
    vec_each (mount, &plan->mounts) {
        AUTO_JSON json_t *name =
            mount->kind == MOUNT_TMPFS && mount->size && !(mount->flags & MOUNT_HELD)
                ? json_text(mount->target)
                : NULL;
        if (name)
            json_object_set_new(sizes, json_string_value(name),
                                json_integer((json_int_t)mount->size));
    }
    return sizes;
}

static json_t *report_json(const Plan *plan, const Launched *launched, const Coverage *coverage,
                           const char *cgroup)
{
    const Enforcement *enforcement = &launched->enforcement;
    return json_pack("{ss so ss ss so so s{si sb sb} so so}", "backend", launched->backend->name,
                     "backend_version", json_text(coverage->version), "network", network_mode(plan),
                     "limits", cgroup ? "cgroup" : "watchdog", "enforced",
                     walls_json(coverage->enforced), "unenforced", walls_json(coverage->unenforced),
                     "landlock", "abi", enforcement->landlock_abi, "files",
                     enforcement->landlock_files, "scopes", enforcement->landlock_scopes, "tmpfs",
                     tmpfs_json(plan), "dropped_env", json_texts(&plan->dropped_env));
}

static json_t *exact_list(const Strings *texts)
{
    json_t *list = json_array();
    vec_each (text, texts)
        json_array_append_new(list, json_exact(*text));
    return list;
}

#define LIMIT_COUNT (sizeof(Limits) / sizeof(uint64_t))

json_t *profile_describe(const Plan *plan, const Launched *launched, const char *cgroup)
{
    Coverage coverage;
    backend_describe(launched, plan, &coverage);
    json_t *warnings = json_texts(&plan->warnings);
    vec_each (warning, &coverage.warnings)
        json_array_append_new(warnings, json_text(*warning));
    vec_free(&coverage.warnings);

    uint64_t values[LIMIT_COUNT];
    memcpy(values, &plan->limits, sizeof values);
    json_t *limits = json_array();
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        json_array_append_new(limits, json_integer((json_int_t)values[i]));
    return json_pack("{ss so so so so so sb sb sb so so}", "wire", WIRE_VERSION, "cgroup",
                     json_exact(cgroup ?: ""), "env", exact_list(&plan->env), "watched",
                     exact_list(&plan->watched), "cwd", json_exact(plan->cwd), "limits", limits,
                     "sets_max_output", policy_has(plan->policy, OPT_MAX_OUTPUT), "merge_stderr",
                     policy_flag(plan->policy, OPT_MERGE_STDERR), "allow_clipboard",
                     policy_flag(plan->policy, OPT_ALLOW_CLIPBOARD), "report",
                     report_json(plan, launched, &coverage, cgroup), "warnings", warnings);
}

static const char *read_exact(Arena *arena, const json_t *value)
{
    AUTO_BUF Buf bytes = {0};
    arena->failed |= !json_add_exact(&bytes, value);
    return arena_copy(arena, buf_text(&bytes));
}

static void read_list(Arena *arena, Strings *texts, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        arena->failed |= !vec_push(texts, read_exact(arena, json_array_get(list, i)));
}

void profile_read_report(Profile *profile, const json_t *json)
{
    json_decref(profile->report);
    json_decref(profile->warnings);
    profile->report = json_incref(json_object_get(json, "report"));
    profile->warnings = json_incref(json_object_get(json, "warnings"));
}

int profile_read(Profile *profile, const json_t *json, Error *err)
{
    profile_free(profile);
    if (!same(json_get_text(json, "wire") ?: "", WIRE_VERSION)) {
        fail(err, "installation", "the workspace is held open by another release of hutch");
        return with_fix(err, "stop it; the next call starts it again");
    }
    read_list(&profile->arena, &profile->env, json_object_get(json, "env"));
    read_list(&profile->arena, &profile->watched, json_object_get(json, "watched"));
    profile->cwd = read_exact(&profile->arena, json_object_get(json, "cwd"));
    const char *cgroup = read_exact(&profile->arena, json_object_get(json, "cgroup"));
    profile->cgroup = *cgroup ? cgroup : NULL;
    profile->sets_max_output = json_is_true(json_object_get(json, "sets_max_output"));
    profile->merge_stderr = json_is_true(json_object_get(json, "merge_stderr"));
    profile->allow_clipboard = json_is_true(json_object_get(json, "allow_clipboard"));
    profile_read_report(profile, json);

    uint64_t values[LIMIT_COUNT];
    const json_t *limits = json_object_get(json, "limits");
    for (size_t i = 0; i < LIMIT_COUNT; i++)
        values[i] = (uint64_t)json_integer_value(json_array_get(limits, i));
    memcpy(&profile->limits, values, sizeof values);
    if (profile->arena.failed || json_array_size(limits) != LIMIT_COUNT)
        return fail(err, "protocol", "cannot read the description of the sandbox");
    return 0;
}

void profile_free(Profile *profile)
{
    arena_free(&profile->arena);
    vec_free(&profile->env);
    vec_free(&profile->watched);
    json_decref(profile->report);
    json_decref(profile->warnings);
    *profile = (Profile){0};
}
