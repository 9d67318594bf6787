/* Project files from which an editor or agent client takes commands to run outside the sandbox. */
#include "base/path.h"
#include "policy/compile.h"
#include "policy/host.h"

/* Those of one folder stand together, so that a missing folder is looked for once. */
static const char *const client_files[] = {
    ".mcp.json",          ".claude/settings.json", ".claude/settings.local.json",
    ".codex/config.toml", ".cursor/mcp.json",      ".vscode/mcp.json",
    ".vscode/tasks.json",
};

static const char reason[] =
    "names commands that an editor or agent client runs on the host (--write allows it)";

void clients_guard(View *view)
{
    const char *absent = NULL;
    for (size_t at = 0; view->workdir && at < COUNT(client_files); at++) {
        const char *name = client_files[at];
        Resolved path = {.real = path_join(view->arena, view->workdir, name), .missing = ENOENT};
        const char *top = arena_slice(view->arena, name, strcspn(name, "/"));
        struct stat info;
        if ((absent && same(absent, top)) ||
            host_lstat(path_join(view->arena, view->workdir, top), &info) < 0)
            absent = top;
        else
            resolve_below(view->arena, view->workdir, name, &path);

        if (S_ISDIR(path.info.st_mode))
            continue;
        view_guard(view, &path, MOUNT_READ, FROM_GUARD, reason);
        if (path.missing)
            view_watch(view, path.real);
    }
}
