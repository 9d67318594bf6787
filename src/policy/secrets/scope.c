#include "policy/secrets/scope.h"

#include "base/pack.h"
#include "policy/host.h"
#include "policy/survey.h"

void secret_scope_pack(const View *view, const MaskedFiles *masked, Buf *out)
{
    pack_text(out, view->home);
    pack_text(out, view->workdir);
    pack_texts(out, &view->writable);
    pack_number(out, masked->count);
    vec_each (file, masked) {
        pack_text(out, file->path);
        pack_number(out, file->format);
    }
    vec_each (rule, &view->rules) {
        if (rule->origin < FROM_GIT || !mount_has_source(rule) || rule->flags & MOUNT_OURS)
            continue;
        pack_text(out, rule->source);
        pack_number(out, rule->flags);
        pack_number(out, rule->origin);
    }
}

int secret_scope_unpack(SecretScope *scope, Error *err)
{
    Unpacker in = unpack_start(&scope->packed);
    scope->home = unpack_text(&in);
    scope->workdir = unpack_text(&in);
    unpack_texts(&in, &scope->writable);
    for (uint64_t left = unpack_number(&in); left > 0 && !in.failed; left--) {
        MaskedFile file = {.path = unpack_text(&in)};
        file.format = (SecretFormat)unpack_number(&in);
        in.failed |= !file.path || !vec_push(&scope->masked, file);
    }
    while (in.at < in.end && !in.failed) {
        Mount rule = {.kind = MOUNT_READ, .source = unpack_text(&in)};
        rule.target = rule.source;
        rule.flags = (unsigned)unpack_number(&in);
        rule.origin = (Origin)unpack_number(&in);
        in.failed |= !rule.source || !vec_push(&scope->rules, rule);
    }
    if (in.failed || !scope->home)
        return fail(err, "protocol", "the list of places to search for credentials makes no sense");
    return 0;
}

int secret_search(const SecretScope *scope, SecretSearch *found, Error *err)
{
    static const char *const no_variables[] = {NULL};
    Policy *policy = policy_new();
    if (!policy)
        return fail_memory(err);
    View view = {.arena = &found->arena,
                 .policy = policy,
                 .environment = no_variables,
                 .home = scope->home,
                 .workdir = scope->workdir,
                 .workdir_at = scope->workdir,
                 .rules = scope->rules,
                 .writable = scope->writable};
    vec_each (file, &scope->masked)
        vec_push(&found->masked, *file);
    host_forget_trouble();
    survey_project(&view, &found->folders);
    secrets_cover(&view, &found->masked);
    vec_each (guard, &view.guards)
        if ((guard->kind == MOUNT_FILE || guard->kind == MOUNT_HIDE) && !guard->barred)
            vec_push(&found->guards, *guard);

    bool is_incomplete = found->arena.failed || found->folders.failed || found->guards.failed ||
                         found->masked.failed || view.guards.failed || view.secret_files.failed;
    vec_free(&view.guards);
    vec_free(&view.warnings);
    vec_free(&view.repositories);
    vec_free(&view.secret_files);
    vec_free(&view.settings_folders);
    vec_free(&view.sockets);
    vec_free(&view.listed_tops);
    policy_free(policy);
    return is_incomplete ? fail_memory(err) : host_check_trouble(err);
}

void secret_search_free(SecretSearch *found)
{
    vec_free(&found->folders);
    vec_free(&found->guards);
    vec_free(&found->masked);
    arena_free(&found->arena);
}
