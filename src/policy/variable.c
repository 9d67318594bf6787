#include "policy/variable.h"

bool variable_matches(const char *entry, const char *pattern)
{
    while (*pattern && *pattern != '*' && *pattern != '=' && *pattern == *entry) {
        pattern++;
        entry++;
    }
    return *pattern == '*' || ((!*pattern || *pattern == '=') && (!*entry || *entry == '='));
}

const char *variable_find(const char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (environment = environment ?: (const char *const *)environ; environment && *environment;
         environment++)
        if (**environment == *name && strncmp(*environment, name, length) == 0 &&
            (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

const char *variable_value(const Strings *env, const char *name)
{
    size_t length = strlen(name);
    vec_each (entry, env)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

static const char **find_same_name(const Strings *env, const char *entry)
{
    size_t length = strcspn(entry, "=") + 1;
    vec_each (other, env)
        if (strncmp(*other, entry, length) == 0)
            return other;
    return NULL;
}

void variable_put(Strings *env, const char *entry)
{
    const char **old = find_same_name(env, entry);
    if (old)
        *old = entry;
    else
        vec_push(env, entry);
}

void variable_put_default(Strings *env, const char *entry)
{
    if (!find_same_name(env, entry))
        vec_push(env, entry);
}

bool policy_sets_variable(const Policy *policy, const char *name)
{
    static const OptionId ids[] = {OPT_ENV, OPT_UNSET_ENV};
    for (size_t at = 0; at < COUNT(ids); at++)
        policy_each (given, policy, ids[at])
            if (variable_matches(given->text, name) || variable_matches(name, given->text))
                return true;
    return false;
}
