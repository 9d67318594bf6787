#include "workspace/environment.h"

#include <strings.h>

#include "base/redact.h"
#include "policy/network/network.h"

typedef struct {
    char text[256];
} Name;

static Name name_of(const char *variable)
{
    Name name = {0};
    memcpy(name.text, variable, MIN(strcspn(variable, "="), sizeof name.text - 1));
    return name;
}

static const char *value_of(const char *variable)
{
    const char *sign = strchr(variable, '=');
    return sign ? sign + 1 : "";
}

static const char *find_variable(const char *const *list, size_t count, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < count && list[i]; i++)
        if (strncmp(list[i], name, length) == 0 && list[i][length] == '=')
            return list[i];
    return NULL;
}

/* The path of a key file is not the key, and the guard that hides the file needs it. */
static bool is_credential(const char *variable)
{
    const char *value = value_of(variable);
    if (value_is_secret(value))
        return true;
    return name_is_secret(name_of(variable).text) && !(value[0] == '/' && access(value, F_OK) == 0);
}

/* The network relay reads these from the keeper's environment. */
static bool is_proxy_setting(const char *variable)
{
    Name name = name_of(variable);
    const char *last_word = strrchr(name.text, '_');
    return last_word && strcasecmp(last_word, "_proxy") == 0;
}

/* It is about where a keeper runs, so it comes from whoever starts one and is never stored. */
static bool is_host_setting(const char *variable)
{
    return starts_with(variable, "HUTCH_CGROUP=") || starts_with(variable, "HUTCH_BACKEND=") ||
           starts_with(variable, "HUTCH_ISOLATION=");
}

static bool is_used(const char *variable, const Plan *plan)
{
    return find_variable(plan->env.items, plan->env.count, name_of(variable).text) ||
           is_proxy_setting(variable) || secrets_come_from(network_secrets(plan), variable);
}

int environment_record(json_t *record, const char *const *environment, const Plan *plan, Error *err)
{
    AUTO_JSON json_t *stored = json_array();
    AUTO_JSON json_t *withheld = json_array();
    int failed = 0;
    if (secrets_check_variables(network_secrets(plan), err) < 0)
        return -1;
    for (size_t i = 0; environment[i]; i++) {
        const char *variable = environment[i];
        Name name = name_of(variable);
        if (find_variable(environment, i, name.text) || !strchr(variable, '=') ||
            is_host_setting(variable))
            continue;
        /* Toolchains and guards are found through variables that hold paths. */
        bool is_path = value_of(variable)[0] == '/' || starts_with(value_of(variable), "~/");
        bool used = is_used(variable, plan);
        if (!used && !is_path)
            continue;
        if (!is_credential(variable) && !secrets_appear_in(network_secrets(plan), variable))
            failed |= json_array_append_new(stored, json_exact(variable));
        else if (used)
            failed |= json_array_append_new(withheld, json_text(name.text));
    }
    failed |= json_object_set(record, "environment", stored);
    failed |= json_object_set(record, "withheld", withheld);
    return failed ? fail_memory(err) : 0;
}

static const char *withheld_name(const json_t *record, size_t index)
{
    return json_text_at(json_object_get(record, "withheld"), index);
}

void environment_withheld(const json_t *record, const char *const *environment, Strings *out)
{
    const char *name;
    for (size_t i = 0; (name = withheld_name(record, i)); i++) {
        const char *variable = find_variable(environment, SIZE_MAX, name);
        if (variable)
            vec_push(out, variable);
    }
}

json_t *environment_credentials(const json_t *record, const Strings *known)
{
    json_t *credentials = json_array();
    const char *name;
    for (size_t i = 0; (name = withheld_name(record, i)); i++) {
        const char *variable = find_variable(known->items, known->count, name);
        if (!variable && environ)
            variable = find_variable((const char *const *)environ, SIZE_MAX, name);
        if (variable)
            json_array_append_new(credentials, json_exact(variable));
    }
    return credentials;
}

/* Only a few settings: the caller's LD_ variables might name files that a sandbox wrote. */
void environment_for_keeper(Strings *out)
{
    for (char **variable = environ; variable && *variable; variable++)
        if (ends_with(name_of(*variable).text, "SAN_OPTIONS") || is_host_setting(*variable))
            vec_push(out, *variable);
}

static int set_variables(const json_t *variables, Error *err)
{
    for (size_t i = 0; i < json_array_size(variables); i++) {
        AUTO_BUF Buf text = {0};
        char *sign = json_add_exact(&text, json_array_get(variables, i)) && text.data
                         ? strchr(text.data, '=')
                         : NULL;
        if (!sign || sign == text.data)
            continue;
        *sign = '\0';
        if (setenv(text.data, sign + 1, 1) < 0)
            return fail_memory(err);
    }
    return 0;
}

int environment_enter(const json_t *record, const json_t *credentials, Error *err)
{
    if (set_variables(json_object_get(record, "environment"), err) < 0)
        return -1;
    return set_variables(credentials, err);
}

void environment_warnings(const json_t *record, Arena *arena, Strings *out)
{
    const char *name;
    for (size_t i = 0; (name = withheld_name(record, i)); i++)
        if (!getenv(name))
            vec_push(out,
                     arena_printf(arena,
                                  "%s is not set: credentials are not stored, and the process that "
                                  "started this workspace lacked it; stop the workspace, and use "
                                  "it from one that has it",
                                  name));
}

Policy *policy_without_credentials(const Policy *policy, Strings *moved, Error *err)
{
    CLEANUP(policy_release) Policy *copy = policy_copy(policy, err);
    if (!copy)
        return NULL;
    /* Backwards, since the last value for a name counts and an environment's first does. */
    for (size_t i = policy->values[OPT_ENV].count; i-- > 0;) {
        const char *variable = policy->values[OPT_ENV].items[i].text;
        if (strchr(variable, '=') && is_credential(variable) && !is_proxy_setting(variable) &&
            vec_push(moved, variable))
            copy->values[OPT_ENV].items[i].text = arena_copy(&copy->arena, name_of(variable).text);
    }
    return check_memory(copy->arena.failed || moved->failed ? NULL : TAKE(copy), err);
}
