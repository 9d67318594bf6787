/* What must hold for any merge of git configurations. A unit test and a fuzz target check it. */
#pragma once

#include <fnmatch.h>

#include "policy/git/merge.h"

/* Kept apart from the table in merge.c, so that a key cannot be added there unnoticed. */
static inline bool may_pass(const char *key, const ConfigMerge *merge)
{
    static const char always[] =
        "@(branch.*.@(description|merge|rebase|remote|pushremote)"
        "|remote.*.@(url|pushurl|fetch|tagopt)|submodule.*.@(url|active|branch)|submodule.active"
        "|core.sparsecheckout?(cone)|index.sparse|extensions.worktreeconfig"
        "|@(core|lfs).repositoryformatversion)";
    static const char if_new[] =
        "@(core.@(autocrlf|bare|eol|filemode|ignorecase|logallrefupdates|precomposeunicode)"
        "|core.@(quotepath|symlinks)|advice.detachedhead|extensions.@(objectformat|refstorage)"
        "|commit.gpgsign|gc.auto|init.defaultbranch|pull.@(ff|rebase)"
        "|remote.*.@(partialclonefilter|promisor)|user.@(email|name))";
    static const char never[] = "@(core.@(editor|fsmonitor|hookspath|pager|sshcommand)"
                                "|alias.*|credential.helper|include.path)";
    if (merge->trust == TRUST_MOSTLY_HOSTS)
        return fnmatch(never, key, FNM_EXTMATCH) != 0;
    return fnmatch(always, key, FNM_EXTMATCH) == 0 ||
           (merge->trust == TRUST_NEW_REPOSITORY && fnmatch(if_new, key, FNM_EXTMATCH) == 0);
}

static inline const char *key_of(Arena *arena, const Setting *setting)
{
    return arena_printf(arena, "%s%s%s.%s", setting->section, setting->subsection ? "." : "",
                        setting->subsection ?: "", setting->name);
}

static inline bool is_same_key(const Setting *a, const Setting *b)
{
    return same(a->section, b->section) && same(a->name, b->name) &&
           !a->subsection == !b->subsection && same(a->subsection ?: "", b->subsection ?: "");
}

static inline void add_values(Buf *out, const Settings *settings, const Setting *key)
{
    vec_each (setting, settings)
        if (is_same_key(setting, key))
            setting_write_line(out, setting);
}

static inline bool agree_on(const Setting *key, const Settings *a, const Settings *b)
{
    AUTO_BUF Buf left = {0};
    AUTO_BUF Buf right = {0};
    add_values(&left, a, key);
    add_values(&right, b, key);
    return same(buf_text(&left), buf_text(&right));
}

/* It may only be removed, or lead to the repository's own tree. */
static inline bool is_harmless_worktree(const Setting *key, const Settings *passed,
                                        const ConfigMerge *merge)
{
    vec_each (setting, passed)
        if (is_same_key(setting, key) &&
            !(merge->own_tree && same(setting->value ?: "", merge->own_tree)))
            return false;
    return true;
}

/* Returns what is wrong with the merge, or NULL. */
static inline const char *config_merge_fault(Arena *arena, const ConfigMerge *merge)
{
    enum {
        BASE,
        THEIRS,
        HOST,
        PASSED,
        WHOLE,
        TEXTS
    };
    AUTO_BUF Buf passed = {0};
    AUTO_BUF Buf whole = {0};
    AUTO_VEC Strings held = {0};
    config_merge(arena, merge, &passed, &whole, &held);

    const char *texts[] = {merge->base, merge->theirs, merge->host, buf_text(&passed),
                           buf_text(&whole)};
    Settings in[TEXTS] = {0};
    bool parses[TEXTS];
    for (int i = 0; i < TEXTS; i++)
        parses[i] = settings_parse(arena, texts[i], &in[i]);

    const char *fault = NULL;
    if (parses[HOST] && !(parses[PASSED] && parses[WHOLE]))
        fault = "a result does not parse";
    if (!parses[HOST] && !same(texts[PASSED], texts[HOST]))
        fault = "a host's text that does not parse was changed";
    for (int i = 0; parses[HOST] && i < TEXTS; i++)
        vec_each (key, &in[i]) {
            const char *name = key_of(arena, key);
            bool they_changed = !agree_on(key, &in[BASE], &in[THEIRS]);
            bool has_passed = !agree_on(key, &in[HOST], &in[PASSED]);
            bool is_allowed = setting_is(key, "core.worktree")
                                  ? is_harmless_worktree(key, &in[PASSED], merge)
                                  : may_pass(name, merge);
            if (has_passed && !is_allowed)
                fault = "a key outside the allow-list passed";
            else if (has_passed && !(they_changed && agree_on(key, &in[THEIRS], &in[PASSED])))
                fault = "what passed is not the sandbox's change";
            else if (has_passed && !agree_on(key, &in[BASE], &in[HOST]))
                fault = "a change of the host's was lost";
            else if (!agree_on(key, &in[WHOLE], &in[they_changed ? THEIRS : HOST]))
                fault = "the whole text is not the host's with the sandbox's changes";
            else if (!agree_on(key, &in[PASSED], &in[WHOLE]) && !strings_contain(&held, name))
                fault = "a held key is not named";
        }
    for (int i = 0; i < TEXTS; i++)
        vec_free(&in[i]);
    return fault;
}
