/* The policy's part of the public API. */
#include <hutch.h>

#include "policy/explain.h"
#include "policy/file.h"

hutch_policy *hutch_policy_new(void)
{
    return policy_new();
}

void hutch_policy_free(hutch_policy *policy)
{
    policy_free(policy);
}

int hutch_policy_set_pair(hutch_policy *policy, const char *name, const char *source,
                          const char *target, hutch_error **error)
{
    Error err;
    if (same(name, "profile") && source && !target)
        return policy_add_profiles(policy, &source, 1, &err) < 0 ? error_export(&err, error) : 0;
    int id = option_find(name, false, &err);
    if (id < 0 || policy_add(policy, id, source, target, NULL, &err) < 0)
        return error_export(&err, error);
    return 0;
}

int hutch_policy_set(hutch_policy *policy, const char *name, const char *value, hutch_error **error)
{
    return hutch_policy_set_pair(policy, name, value, NULL, error);
}

int hutch_policy_add_json(hutch_policy *policy, const char *json, hutch_error **error)
{
    Error err;
    if (policy_add_document(policy, json, strlen(json), "policy", NULL, &err) < 0)
        return error_export(&err, error);
    return 0;
}

int hutch_policy_add_file(hutch_policy *policy, const char *path, hutch_error **error)
{
    Error err;
    return policy_add_file(policy, path, &err) < 0 ? error_export(&err, error) : 0;
}

static char *to_text(const json_t *value)
{
    Buf text = {0};
    json_add(&text, value, true);
    return buf_take(&text);
}

char *hutch_policy_schema(void)
{
    AUTO_JSON json_t *schema = options_schema();
    return schema ? to_text(schema) : NULL;
}

static char *explain(const Policy *policy, const char *const *words, Error *err)
{
    Strings subjects = {.items = (const char **)words};
    while (words && words[subjects.count])
        subjects.count++;
    CLEANUP(plan_release) Plan *plan = plan_compile(policy, NULL, err);
    AUTO_JSON json_t *answer = plan ? explain_json(plan, &subjects, err) : NULL;
    char *text = answer ? to_text(answer) : NULL;
    if (answer && !text)
        fail_memory(err);
    return text;
}

char *hutch_explain(const hutch_policy *policy, const char *const *subjects, hutch_error **error)
{
    Error err;
    char *text = explain(policy, subjects, &err);
    if (!text)
        error_export(&err, error);
    return text;
}
