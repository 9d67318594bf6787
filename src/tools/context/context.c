#include "tools/context/context.h"

#include <stdio.h>

#include "base/path.h"
#include "policy/look.h"
#include "workspace/builtin_call.h"
#include "workspace/sources.h"

#define ROOT_NAME ".hutch"

static int set_root(Context *context, Sandbox *sandbox, const char *root, Error *err)
{
    context->sandbox = sandbox;
    if ((size_t)snprintf(context->root, sizeof context->root, "%s", root) >= sizeof context->root)
        return fail(err, "policy", "the path of the workspace's home is too long");
    return 0;
}

int context_of_owner(Sandbox *sandbox, Context *context, Error *err)
{
    const Plan *plan = sandbox_plan(sandbox);
    AUTO_ARENA Arena arena = {0};
    /* An image's user may have no home. */
    const char *root = path_join(&arena, plan->image ? "/var/tmp" : plan->home, ROOT_NAME);
    const Mount *holder = mounts_holder_of_path(&plan->mounts, root);
    if (!holder || !(holder->kind == MOUNT_TMPFS || holder->kind == MOUNT_IMAGE ||
                     (holder->flags & MOUNT_OURS))) {
        fail(err, "policy", "skills and offloaded files have no place: %s is not private", root);
        return with_fix(err, "show the folders that you need instead of your whole home");
    }
    return arena.failed ? fail_memory(err) : set_root(context, sandbox, root, err);
}

int context_of_facts(Sandbox *workspace, const json_t *facts, Context *context, Error *err)
{
    AUTO_BUF Buf root = {0};
    if (!json_add_exact(&root, json_object_get(facts, "root")))
        return json_to_error(json_object_get(facts, "no_root"), err);
    return set_root(context, workspace, buf_text(&root), err);
}

int context_of_client(Sandbox *workspace, Context *context, Error *err)
{
    AUTO_JSON json_t *facts = workspace_ask(workspace, &(Question){REQUEST_CONTEXT_FACTS}, err);
    return facts ? context_of_facts(workspace, facts, context, err) : -1;
}

const char *context_folder(const Context *context, Arena *arena, const char *name)
{
    return path_join(arena, context->root, name);
}

int context_send_file(const Context *context, const char *builtin, const char *path,
                      const void *data, size_t size, Error *err)
{
    AUTO_BUILTIN_CALL BuiltinCall call = BUILTIN_CALL;
    char count[24];
    snprintf(count, sizeof count, "%zu", size);
    const char *argv[] = {builtin, path, count, NULL};
    if (builtin_call_start(&call, context->sandbox, argv, "write", path, err) < 0)
        return -1;
    return builtin_call_exchange(&call, &(Buf){(char *)data, size}, NULL, 0, err);
}

int context_rename(const Context *context, const char *from, const char *to, Error *err)
{
    const char *argv[] = {"file.rename", from, to, NULL};
    return builtin_call_run(context->sandbox, argv, "rename", from, NULL, 0, err);
}

int context_check_source(const Store *store, const char *path, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    return sources_resolve(store, path, FOLLOW_WITHIN, &arena, err) ? 0 : -1;
}

int context_check_source_for(const Sandbox *workspace, const char *path, Error *err)
{
    AUTO_STORE Store *store = workspace_store(workspace, err);
    return store ? context_check_source(store, path, err) : -1;
}
