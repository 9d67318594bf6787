/* A Plan in words, for a model. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/look.h"
#include "policy/network/network.h"
#include "policy/quantity.h"
#include "policy/secrets/secrets.h"
#include "tools/context/instructions.h"
#include "tools/limits.h"

enum {
    MAX_LISTED = 20 /* of one kind of path or host */
};

typedef struct {
    Buf *out;
    const char *opening;
    size_t count;
} List;

static void list_add(List *list, const char *item)
{
    if (++list->count > MAX_LISTED)
        return;
    buf_puts(list->out, list->count == 1 ? list->opening : ", ");
    text_add_printable(list->out, item);
}

static void list_close(const List *list, const char *closing)
{
    if (list->count > MAX_LISTED)
        buf_printf(list->out, " and %zu more", list->count - MAX_LISTED);
    if (list->count > 0)
        buf_puts(list->out, closing);
}

/* Files */

static void add_place(Buf *out, const char *path, const char *meaning)
{
    buf_puts(out, "- ");
    text_add_printable(out, path);
    buf_printf(out, ": %s\n", meaning);
}

static const char *describe_workdir(const Plan *plan)
{
    const Mount *mount = mounts_find(&plan->mounts, plan->cwd, strlen(plan->cwd));
    if (mount && mount->kind == MOUNT_READ)
        return "the working folder, read-only.";
    if (mount && mount->kind == MOUNT_OVERLAY)
        return "the working folder. Your changes are held for the user to review and apply.";
    if (policy_has(plan->policy, OPT_WORKDIR))
        return "the working folder. These are the user's real files.";
    return "the working folder, which is yours.";
}

/* The guards inside the workdir are named too: a model will run into them, and should know why. */
static void add_rules(Buf *out, const Plan *plan, MountKind kind, const char *opening)
{
    List list = {out, opening};
    vec_each (mount, &plan->mounts) {
        bool guards_work = mount->origin == FROM_GUARD && !(mount->flags & MOUNT_ABSENT) &&
                           path_within(mount->target, plan->cwd);
        if (mount->kind == kind && (mount->origin == FROM_USER || guards_work) &&
            !(mount->flags & MOUNT_HELD) && !same(mount->target, plan->cwd))
            list_add(&list, mount->target);
    }
    list_close(&list, "\n");
}

/* Only the native backend makes private copies of them. */
static void add_held(Buf *out, const Sandbox *sandbox)
{
    const Plan *plan = sandbox_plan(sandbox);
    const json_t *report = json_object_get(sandbox_ticket(sandbox)->profile, "report");
    bool has_copies = same(json_get_text(report, "backend") ?: "", "native");
    List list = {out, has_copies ? "- Your changes to these are held for the user's review: "
                                 : "- Only for the user to change: "};
    vec_each (mount, &plan->mounts)
        if (mount->flags & MOUNT_HELD && !(mount->flags & MOUNT_ABSENT) &&
            path_within(mount->target, plan->cwd))
            list_add(&list, mount->target);
    list_close(&list, "\n");
}

static void add_masked(Buf *out, const Plan *plan)
{
    List list = {out, "- Read-only copies, with a placeholder for each credential: "};
    vec_each (mount, &plan->mounts)
        if (is_masked_copy(mount) && path_within(mount->target, plan->cwd))
            list_add(&list, mount->target);
    list_close(&list, "\n");
}

/* A client seldom starts hutch from a shell in which the project's environment is active. */
static void add_idle_venv(Buf *out, const Plan *plan)
{
    AUTO_ARENA Arena arena = {0};
    struct stat info;
    if (!plan->workdir || policy_has(plan->policy, OPT_PYTHON) ||
        lstat(path_join(&arena, plan->workdir, ".venv"), &info) < 0 || !S_ISDIR(info.st_mode))
        return;
    vec_each (entry, &plan->env)
        if (starts_with(*entry, "PATH=") && strstr(*entry, "/.venv/bin"))
            return;
    add_place(out, ".venv",
              "the project's Python environment. It is not active, so begin a shell call with "
              "`. .venv/bin/activate`; the python tool does not have its packages.");
}

static void add_layout(Buf *out, const Sandbox *sandbox, bool has_private_home)
{
    const Plan *plan = sandbox_plan(sandbox);
    add_place(out, plan->cwd, describe_workdir(plan));
    add_idle_venv(out, plan);
    if (has_private_home && !plan->image)
        add_place(out, plan->home, "your private home, not the user's.");
    const Mount *tmp = mounts_find(&plan->mounts, "/tmp", strlen("/tmp"));
    if (tmp && tmp->kind == MOUNT_TMPFS && tmp->size)
        buf_printf(out, "- /tmp: %s of scratch space, emptied when the sandbox stops.\n",
                   size_text(tmp->size).text);
    add_rules(out, plan, MOUNT_WRITE, "- Also the user's, and writable: ");
    add_rules(out, plan, MOUNT_OVERLAY,
              "- Writable, but changes there never reach the user's files: ");
    add_rules(out, plan, MOUNT_TMPFS, "- More scratch space: ");
    add_held(out, sandbox);
    add_rules(out, plan, MOUNT_READ, "- Read-only: ");
    add_rules(out, plan, MOUNT_HIDE, "- Hidden: ");
    add_masked(out, plan);
    if (plan->image)
        buf_puts(out, "- The rest is a container image, in which you can write anywhere and "
                      "install packages as root. The user's other files are not here.");
    else
        buf_puts(out, "- System programs are read-only, and there is no sudo. The user's other "
                      "files are not here.");
}

/* The network */

static void add_values(Buf *out, const Policy *policy, OptionId id, const char *opening)
{
    List list = {out, opening};
    policy_each (value, policy, id)
        list_add(&list, value->text);
    list_close(&list, ".");
}

static void add_network(Buf *out, const Plan *plan, const Policy *policy)
{
    if (plan->host_network) {
        buf_puts(out, "the host's own, without restriction.");
        return;
    }
    if (network_allows_hosts(policy)) {
        if (!policy_has(policy, OPT_ALLOW_HOST))
            buf_puts(out, "only what follows can be reached.");
        add_values(out, policy, OPT_ALLOW_HOST, "only these hosts can be reached: ");
        add_values(out, policy, OPT_ALLOW_HTTP,
                   " These HTTP requests are allowed, and no others to their hosts: ");
        add_values(out, policy, OPT_SECRET,
                   " Each of these variables is a placeholder, which works as the real key in a "
                   "header of a request to its host: ");
        add_values(out, policy, OPT_DENY_HTTP, " These requests are refused: ");
        add_values(out, policy, OPT_DENY_HOST, " Never these: ");
    } else {
        buf_puts(out, "no internet, so nothing can be downloaded.");
    }
    buf_puts(out, " localhost is the sandbox's own.");
    add_values(out, policy, OPT_HOST_PORT, " These of its ports lead to the user's machine: ");
    add_values(out, policy, OPT_PUBLISH, " The user can reach these ports ([theirs:]yours): ");
    add_values(out, policy, OPT_SOCKET, " These Unix sockets lead outside: ");
}

/* Limits */

static void add_limits(Buf *out, const Plan *plan)
{
    Limits limits = tool_limits(plan);
    const struct {
        uint64_t value;
        QuantityText (*text)(uint64_t);
        const char *meaning;
    } rows[] = {
        {limits.timeout_us, time_text, "of time"},
        {limits.idle_timeout_us, time_text, "without output"},
        {limits.cpu_time_us, time_text, "of processor time"},
        {limits.memory, size_text, "of memory"},
        {limits.file_size, size_text, "for one file"},
        {limits.processes, NULL, "processes"},
        {limits.open_files, NULL, "open files"},
    };
    AUTO_ARENA Arena arena = {0};
    List list = {out, "each call has "};
    for (size_t index = 0; index < COUNT(rows); index++) {
        uint64_t value = rows[index].value;
        const char *amount = rows[index].text ? arena_copy(&arena, rows[index].text(value).text)
                                              : arena_printf(&arena, "%" PRIu64, value);
        if (value)
            list_add(&list, arena_printf(&arena, "%s %s", amount, rows[index].meaning));
    }
    list_close(&list, ". ");
    buf_printf(out,
               "Run servers and long work as background jobs. Output past %d characters goes "
               "to a file.",
               TOOL_OUTPUT_CHARACTERS);
}

static json_t *take_text(Buf *text)
{
    json_t *value = text->failed ? NULL : json_text(buf_text(text));
    buf_free(text);
    return value;
}

static json_t *context_folders(const Context *context)
{
    AUTO_ARENA Arena arena = {0};
    const char *sessions = context_folder(context, &arena, "sessions");
    const char *data = context_folder(context, &arena, "data");
    const char *offloaded =
        arena_printf(&arena,
                     "If earlier turns or long results were moved out of your context, they are in "
                     "%s, and their media in %s.",
                     sessions, data);
    return json_pack("{so so so so so}", "root", json_exact(context->root), "skills_dir",
                     json_text(context_folder(context, &arena, "skills")), "sessions_dir",
                     json_text(sessions), "data_dir", json_text(data), "offloaded",
                     json_text(offloaded));
}

json_t *context_facts(Sandbox *sandbox, const Policy *policy)
{
    const Plan *plan = sandbox_plan(sandbox);
    Context context;
    Error problem;
    bool has_root = context_of_owner(sandbox, &context, &problem) == 0;
    json_t *facts = has_root ? context_folders(&context)
                             : json_pack("{so}", "no_root", json_from_error(&problem));
    json_object_set_new(facts, "workdir", json_text(plan->cwd));
    json_object_set_new(facts, "home", json_text(plan->home));
    AUTO_BUF Buf text = {0};
    add_layout(&text, sandbox, has_root);
    json_object_set_new(facts, "layout", take_text(&text));
    add_network(&text, plan, policy);
    json_object_set_new(facts, "network", take_text(&text));
    add_limits(&text, plan);
    json_object_set_new(facts, "limits", take_text(&text));
    return facts;
}
