#include "sandbox/profile.h"

#include "base/pack.h"
#include "policy/image/record.h"
#include "policy/network/network.h"
#include "policy/refusal.h"

enum {
    /* Each command copies the view. With more entries, its failures are not explained. */
    MAX_VIEW_PACKED = 2000
};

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
            mount_is_in_memory(mount) && mount->size && !(mount->flags & MOUNT_HELD)
                ? json_text(mount->target)
                : NULL;
        if (name)
            json_object_set_new(sizes, json_string_value(name),
                                json_integer((json_int_t)mount->size));
    }
    return sizes;
}

static json_t *report_json(const Plan *plan, const Launched *launched, const Coverage *coverage,
                           bool has_cgroup)
{
    const Enforcement *enforcement = &launched->enforcement;
    return json_pack("{ss so ss ss so so s{si sb sb} so so}", "backend", launched->backend->name,
                     "backend_version", json_text(coverage->version), "network", network_mode(plan),
                     "limits", has_cgroup ? "cgroup" : "watchdog", "enforced",
                     walls_json(coverage->enforced), "unenforced", walls_json(coverage->unenforced),
                     "landlock", "abi", enforcement->landlock_abi, "files",
                     enforcement->landlock_files, "scopes", enforcement->landlock_scopes, "tmpfs",
                     tmpfs_json(plan), "dropped_env", json_texts(&plan->dropped_env));
}

static json_t *image_json(const Plan *plan)
{
    return json_pack("{so so ss}", "name", json_text(plan->image->name), "id",
                     json_text(plan->image->id), "ids",
                     plan->subids.uid ? "subordinate" : "single");
}

json_t *profile_describe(const Plan *plan, const Launched *launched, bool has_cgroup)
{
    Coverage coverage;
    backend_describe(launched, plan, &coverage);
    json_t *warnings = json_texts(&plan->warnings);
    vec_each (warning, &coverage.warnings)
        json_array_append_new(warnings, json_text(*warning));
    vec_free(&coverage.warnings);
    json_t *report = report_json(plan, launched, &coverage, has_cgroup);
    if (plan->image)
        json_object_set_new(report, "image", image_json(plan));
    return json_pack("{so so}", "report", report, "warnings", warnings);
}

void profile_pack(Buf *out, const Plan *plan, const char *cgroup, const char *log)
{
    pack_texts(out, &plan->env);
    pack_texts(out, &plan->watched);
    pack_text(out, plan->cwd);
    pack_text(out, plan->image ? plan->user ?: "root" : NULL);
    pack_text(out, cgroup);
    pack_text(out, log);
    pack_bytes(out, &plan->limits, sizeof plan->limits);
    pack_number(out, policy_has(plan->policy, OPT_MAX_OUTPUT));
    pack_number(out, policy_flag(plan->policy, OPT_MERGE_STDERR));
    pack_number(out, policy_flag(plan->policy, OPT_ALLOW_CLIPBOARD));
    pack_number(out, policy_flag(plan->policy, OPT_ALLOW_NESTING));
    if (plan->mounts.count <= MAX_VIEW_PACKED)
        mounts_pack(out, &plan->mounts);
}

void profile_read_report(Profile *profile, const Ticket *ticket)
{
    json_decref(profile->report);
    json_decref(profile->warnings);
    profile->report = json_incref(json_object_get(ticket->profile, "report"));
    profile->warnings = json_incref(json_object_get(ticket->profile, "warnings"));
}

int profile_read(Profile *profile, const Ticket *ticket, Error *err)
{
    profile_free(profile);
    profile_read_report(profile, ticket);
    size_t size = ticket->settings.size;
    const char *copy = arena_slice(&profile->arena, buf_text(&ticket->settings), size);
    if (profile->arena.failed)
        return fail_memory(err);
    Unpacker in = {.at = copy, .end = copy + size};
    unpack_texts(&in, &profile->env);
    unpack_texts(&in, &profile->watched);
    profile->cwd = unpack_text(&in);
    profile->user = unpack_text(&in);
    profile->cgroup = unpack_text(&in);
    profile->log = unpack_text(&in);
    unpack_bytes(&in, &profile->limits, sizeof profile->limits);
    profile->sets_max_output = unpack_number(&in);
    profile->merge_stderr = unpack_number(&in);
    profile->allow_clipboard = unpack_number(&in);
    profile->allow_nesting = unpack_number(&in);
    profile->view = in.at;
    profile->view_size = (size_t)(in.end - in.at);
    if (in.failed || !profile->cwd)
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
