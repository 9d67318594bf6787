#include "policy/explain.h"

#include <sys/stat.h>

#include "policy/look.h"
#include "policy/network/network.h"
#include "policy/network/request_rule.h"

/* In a name that is not there, these endings are more likely a file's than a domain's. */
static const char *const file_endings[] = {
    ".c",    ".cfg", ".conf", ".cpp", ".csv",  ".db",  ".go",  ".h",   ".html", ".ini",
    ".java", ".js",  ".json", ".key", ".lock", ".log", ".md",  ".out", ".pdf",  ".pem",
    ".png",  ".py",  ".rs",   ".sh",  ".toml", ".ts",  ".txt", ".xml", ".yaml", ".yml",
};

bool subject_is_host(const char *subject)
{
    struct stat info;
    if (strchr("/.~", *subject) || lstat(subject, &info) == 0)
        return false;
    if (request_rule_is_meant(subject) && strpbrk(subject, "/:"))
        return true;
    if (strstr(subject, "://") || same(subject, "localhost"))
        return true;
    for (size_t at = 0; at < COUNT(file_endings); at++)
        if (ends_with(subject, file_endings[at]))
            return false;
    return !strpbrk(subject, "/ ") && strpbrk(subject, ".:");
}

const char *explain_kind(const Mount *mount)
{
    if (mount->flags & MOUNT_CACHE)
        return mount_kind_name(MOUNT_OVERLAY);
    bool is_held = (mount->flags & MOUNT_HELD) && mount->kind != MOUNT_TMPFS;
    return is_held ? "held" : mount_kind_name(mount->kind);
}

static json_t *mount_to_json(const Mount *mount)
{
    bool has_path =
        mount_has_source(mount) || mount->kind == MOUNT_DEVICE || mount->kind == MOUNT_LINK;
    json_t *entry = json_pack(
        "{ss so so so}", "kind", explain_kind(mount), "target", json_text(mount->target), "source",
        json_text(has_path ? mount->source : NULL), "reason", json_text(mount->reason));
    if (mount->kind == MOUNT_TMPFS) {
        json_object_set_new(entry, "size", json_integer((json_int_t)mount->size));
        json_object_set_new(entry, "mode", json_sprintf("%04o", mount->mode));
    }
    if (mount->layers)
        json_object_set_new(entry, "upper", json_text(mount->layers));
    return entry;
}

uint64_t explain_limit(const Plan *plan, OptionId id)
{
    if (id == OPT_MAX_OUTPUT)
        return plan->limits.max_output;
    if (id == OPT_PROCESSES)
        return plan->limits.processes;
    return same(options[id].area, "Limits") ? policy_number(plan->policy, id) : 0;
}

static json_t *limits_to_json(const Plan *plan)
{
    json_t *limits = json_object();
    for (int id = 0; id < OPT_COUNT; id++) {
        uint64_t number = explain_limit(plan, id);
        if (number)
            json_object_set_new(limits, options[id].name,
                                options[id].type == VALUE_TIME ? json_real((double)number / 1e6)
                                                               : json_integer((json_int_t)number));
    }
    return limits;
}

static json_t *plan_to_json(const Plan *plan)
{
    json_t *mounts = json_array();
    json_t *held = json_array();
    vec_each (mount, &plan->mounts)
        if (!(mount->flags & MOUNT_ABSENT))
            json_array_append_new(mounts, mount_to_json(mount));
        else if (mount->flags & MOUNT_HELD)
            json_array_append_new(held, json_text(mount->target));
    json_t *names = json_array();
    vec_each (entry, &plan->env)
        json_array_append_new(names, json_text_sized(*entry, strcspn(*entry, "=")));
    return json_pack("{so so so so so so ss so so so}", "mounts", mounts, "held_if_created", held,
                     "env", names, "dropped_env", json_texts(&plan->dropped_env), "cwd",
                     json_text(plan->cwd), "limits", limits_to_json(plan), "network",
                     network_mode(plan), "network_rules", network_describe(plan), "watched",
                     json_texts(&plan->watched), "warnings", json_texts(&plan->warnings));
}

static json_t *path_to_json(Plan *plan, const char *subject, Error *err)
{
    PathVerdict verdict;
    if (explain_path(plan, subject, &verdict, err) < 0)
        return NULL;
    json_t *entry = json_pack("{so sb sb so so}", "path", json_text(verdict.path), "readable",
                              verdict.readable, "writable", verdict.writable, "reason",
                              json_text(verdict.reason), "fix", json_text(verdict.fix));
    if (!entry)
        fail_memory(err);
    return entry;
}

json_t *explain_json(Plan *plan, const Strings *subjects, Error *err)
{
    AUTO_JSON json_t *answer = subjects->count ? json_pack("{s[] s[] so}", "paths", "hosts",
                                                           "warnings", json_texts(&plan->warnings))
                                               : plan_to_json(plan);
    if (!answer) {
        fail_memory(err);
        return NULL;
    }
    vec_each (subject, subjects) {
        bool is_host = subject_is_host(*subject);
        json_t *verdict =
            is_host ? network_explain(plan, *subject, err) : path_to_json(plan, *subject, err);
        if (!verdict)
            return NULL;
        json_array_append_new(json_object_get(answer, is_host ? "hosts" : "paths"), verdict);
    }
    return TAKE(answer);
}
