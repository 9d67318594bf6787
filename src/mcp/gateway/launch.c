#include "mcp/gateway/launch.h"

#include "base/path.h"
#include "base/text.h"
#include "mcp/gateway/config.h"
#include "mcp/gateway/expand.h"
#include "mcp/rpc.h"
#include "os/spawn.h"
#include "policy/secrets/mask.h"
#include "tools/confined/confined.h"
#include "tools/limits.h"
#include "workspace/files.h"

#define DEFAULT_START_SECONDS 60
#define NO_END "3650d"

enum {
    MAX_PAGES = CATALOG_MAX_TOOLS
};

static uint64_t microseconds(const json_t *server, const char *key)
{
    return (uint64_t)(json_number_value(json_object_get(server, key)) * 1e6);
}

uint64_t launch_start_patience_us(const json_t *server)
{
    return microseconds(server, "startup_timeout_sec") ?: DEFAULT_START_SECONDS * UINT64_C(1000000);
}

uint64_t launch_call_patience_us(const json_t *server, const Plan *plan)
{
    return microseconds(server, "tool_timeout_sec") ?: tool_limits(plan).timeout_us;
}

/* The command */

typedef struct {
    Arena arena;
    Strings known; /* what ${NAME} may name */
    Strings argv;
} Scratch;

static void scratch_free(Scratch *scratch)
{
    vec_free(&scratch->known);
    vec_free(&scratch->argv);
    arena_free(&scratch->arena);
}

static const char *expand(Scratch *scratch, const json_t *value, Error *err)
{
    return config_expand(&scratch->arena, json_string_value(value) ?: "", &scratch->known, err);
}

static int collect_argv(Scratch *scratch, const json_t *server, Error *err)
{
    const json_t *args = json_object_get(server, "args");
    for (size_t index = 0; index <= json_array_size(args); index++) {
        const json_t *given =
            index == 0 ? json_object_get(server, "command") : json_array_get(args, index - 1);
        const char *word = expand(scratch, given, err);
        if (!word)
            return -1;
        vec_push(&scratch->argv, word);
    }
    return vec_push(&scratch->argv, NULL) ? 0 : fail_memory(err);
}

static int suggest_showing(const char *path, Error *err)
{
    AUTO_BUF Buf quoted = {0};
    text_add_quoted(&quoted, path);
    return with_fix(err, "it is read inside; --read %s shows it, also to the model",
                    buf_text(&quoted));
}

/*
 * It is read from inside, for the same reason that variables come from there. A mask is told by the
 * values, since a link or a copy gives it any name.
 */
static int load_env_file(Sandbox *sandbox, const char *path, Arena *arena, Strings *variables,
                         Error *err)
{
    AUTO_BUF Buf content = {0};
    if (file_load(sandbox, path, &content, CONFIG_MAX_SIZE, err) < 0)
        return err->errnum == ENOENT || err->errnum == EACCES ? suggest_showing(path, err) : -1;
    AUTO_CONFINED Confined parser = {0};
    AUTO_JSON json_t *list = confined_ask(&parser, ASK_ENV_FILE, json_raw(&content), NULL, err);
    if (!list)
        return -1;
    for (size_t i = 0; i < json_array_size(list); i++)
        vec_push(variables, arena_copy(arena, json_text_at(list, i) ?: ""));
    if (variables->failed || arena->failed)
        return fail_memory(err);
    vec_each (variable, variables) {
        if (!strstr(*variable, SECRET_PLACEHOLDER))
            continue;
        fail(err, "mcp_config", "the value of %.*s is masked", (int)strcspn(*variable, "="),
             *variable);
        return suggest_showing(path, err);
    }
    return 0;
}

/* Before "env", which therefore wins. */
static int add_env_file(Command *command, Scratch *scratch, Sandbox *sandbox, const json_t *server,
                        Error *err)
{
    const json_t *given = json_object_get(server, "envFile");
    if (!given)
        return 0;
    const char *name = expand(scratch, given, err);
    if (!name)
        return -1;
    Arena *arena = &scratch->arena;
    const char *path = path_clean(arena, path_join(arena, sandbox_plan(sandbox)->cwd, name));
    AUTO_VEC Strings variables = {0};
    if (load_env_file(sandbox, path, arena, &variables, err) < 0)
        return with_context(err, "envFile %s", path);
    vec_each (variable, &variables)
        if (command_assign(command, *variable, err) < 0)
            return -1;
    return 0;
}

static int set_surroundings(Command *command, Scratch *scratch, const json_t *server, Error *err)
{
    const char *name;
    json_t *given;
    json_object_foreach (json_object_get(server, "env"), name, given) {
        const char *value = expand(scratch, given, err);
        if (!value || command_set(command, "env",
                                  arena_printf(&scratch->arena, "%s=%s", name, value), err) < 0)
            return -1;
    }
    const char *cwd = expand(scratch, json_object_get(server, "cwd"), err);
    if (!cwd || (cwd[0] && command_set(command, "cwd", cwd, err) < 0))
        return -1;
    return scratch->arena.failed || scratch->known.failed ? fail_memory(err) : 0;
}

/* A server has a tool's limits on size. Those on time are for each call, not for its life. */
static int set_limits(Command *command, const Plan *plan, Error *err)
{
    Limits limits = tool_limits(plan);
    const struct {
        OptionId id;
        uint64_t value;
    } sizes[] = {{OPT_MEMORY, limits.memory},
                 {OPT_PROCESSES, limits.processes},
                 {OPT_FILE_SIZE, limits.file_size},
                 {OPT_MAX_OUTPUT, KIB}};
    for (size_t i = 0; i < COUNT(sizes); i++)
        if (sizes[i].value &&
            policy_store(command->options, sizes[i].id, (Value){.number = sizes[i].value}, err) < 0)
            return -1;
    if ((plan->limits.timeout_us && command_set(command, "timeout", NO_END, err) < 0) ||
        (plan->limits.idle_timeout_us && command_set(command, "idle_timeout", NO_END, err) < 0))
        return -1;
    return command_set(command, "merge_stderr", "false", err);
}

static int start_process(Peer *peer, Sandbox *sandbox, const json_t *server, Error *err)
{
    const Plan *plan = sandbox_plan(sandbox);
    CLEANUP(scratch_free) Scratch scratch = {0};
    config_add_variables(&scratch.arena, plan, &scratch.known);
    if (collect_argv(&scratch, server, err) < 0)
        return -1;
    AUTO_COMMAND Command *command = command_new(scratch.argv.items);
    if (!command)
        return fail_memory(err);
    command->input_open = true;
    command->background = true;
    if (add_env_file(command, &scratch, sandbox, server, err) < 0 ||
        set_surroundings(command, &scratch, server, err) < 0 || set_limits(command, plan, err) < 0)
        return -1;
    return peer_start(peer, sandbox, command, err);
}

static int start_remote(Peer *peer, const Remote *remote, const Plan *workspace, Error *err)
{
    const char *program = program_path(PROGRAM_REMOTE, err);
    AUTO_COMMAND Command *command = program ? command_new((const char *[]){program, NULL}) : NULL;
    if (!command)
        return program ? fail_memory(err) : -1;
    command->input_open = true;
    if (set_limits(command, workspace, err) < 0 ||
        peer_start(peer, remote_sandbox(remote), command, err) < 0)
        return -1;
    peer_tell(peer, json_incref(remote_settings(remote)));
    return 0;
}

/* The greeting */

static json_t *ask(Peer *peer, const char *method, json_t *params, uint64_t deadline_us, Error *err)
{
    return peer_drive_query(peer, &(Query){method, params, deadline_us, .cancel_fd = -1}, err);
}

/* `err` holds the refusal of `initialize`, which says more if the server is not stateless. */
static int greet_stateless(Peer *peer, uint64_t deadline_us, Error *err)
{
    Error second;
    peer_set_revision(peer, revision_newest(true));
    AUTO_JSON json_t *result = ask(peer, "server/discover", json_object(), deadline_us, &second);
    if (!result)
        return with_context(err, "it refused initialize");
    const json_t *tools = json_object_get(json_object_get(result, "capabilities"), "tools");
    if (json_get_flag(tools, "listChanged"))
        peer_tell(peer,
                  rpc_request(0, "subscriptions/listen",
                              json_pack("{s{sb}}", "notifications", "toolsListChanged", true)));
    return 0;
}

/*
 * The specification suggests server/discover first, but an older server may meet that with silence
 * or a crash. A stateless one must answer `initialize` with an error, so this order never waits.
 */
static int greet(Peer *peer, uint64_t deadline_us, Error *err)
{
    json_t *offer = json_pack("{ss s{} so}", "protocolVersion", revision_newest(false)->name,
                              "capabilities", "clientInfo", rpc_identity());
    AUTO_JSON json_t *result = ask(peer, "initialize", offer, deadline_us, err);
    if (!result)
        return same(err->code, "server_error") ? greet_stateless(peer, deadline_us, err) : -1;
    if (!revision_find(json_object_get(result, "protocolVersion"), false))
        return fail(err, "gateway", "it speaks the unknown protocol version \"%.40s\"",
                    json_get_text(result, "protocolVersion") ?: "");
    peer_tell(peer, rpc_notification("notifications/initialized", NULL));
    return 0;
}

int launch_server(Peer *peer, Sandbox *sandbox, const json_t *server, const Remote *remote,
                  uint64_t deadline_us, Error *err)
{
    int started = remote ? start_remote(peer, remote, sandbox_plan(sandbox), err)
                         : start_process(peer, sandbox, server, err);
    return started < 0 ? -1 : greet(peer, deadline_us, err);
}

static bool has_empty_cursor(const json_t *page)
{
    return rpc_text_is(json_object_get(page, "nextCursor"), "");
}

/*
 * An empty cursor is a cursor like any other. But some servers write one where they mean none, and
 * when it is sent back they refuse it or start again. Their list has ended.
 */
static bool shows_end(const json_t *previous, const json_t *page, const json_t *first,
                      const Error *err)
{
    if (!has_empty_cursor(previous))
        return false;
    return page ? json_equal(json_object_get(page, "tools"), first)
                : same(err->code, "server_error");
}

static int fetch_pages(Peer *peer, const char *prefix, uint64_t deadline_us, Catalog *catalog,
                       Buf *notes, Error *err)
{
    AUTO_JSON json_t *first = NULL;
    AUTO_JSON json_t *previous = NULL;
    for (int count = 0; count < MAX_PAGES; count++) {
        json_t *params = json_pack("{sO*}", "cursor", json_object_get(previous, "nextCursor"));
        AUTO_JSON json_t *page = ask(peer, "tools/list", params, deadline_us, err);
        if (shows_end(previous, page, first, err))
            return 0;
        if (!page)
            return same(err->code, "server_error") ? with_context(err, "it refused tools/list")
                                                   : -1;
        if (catalog_add(catalog, prefix, json_object_get(page, "tools"), notes, err) < 0)
            return -1;
        if (!json_is_string(json_object_get(page, "nextCursor")))
            return 0;
        first = first ?: json_incref(json_object_get(page, "tools"));
        json_decref(previous);
        previous = TAKE(page);
    }
    return fail(err, "gateway", "its list of tools has more than %d pages", MAX_PAGES);
}

int launch_fetch_tools(Peer *peer, const json_t *server, const char *prefix, uint64_t deadline_us,
                       Catalog *catalog, Error *err)
{
    AUTO_BUF Buf notes = {0};
    int outcome = fetch_pages(peer, prefix, deadline_us, catalog, &notes, err);
    if (outcome == 0)
        catalog_filter(catalog, server, &notes);
    peer_log(peer, buf_text(&notes), notes.size);
    return outcome;
}

void launch_suggest_fix(const json_t *server, Error *err)
{
    static const char *downloaders[] = {"npx", "pnpx", "bunx", "uvx", "pipx"};
    const char *program = json_get_text(server, "command") ?: "";
    bool is_missing = same(err->code, "not_found");
    if (err->fix[0])
        return;
    if (is_missing && strchr(program, ' '))
        with_fix(err, "\"command\" is the program alone; its arguments go in \"args\"");
    else if (is_missing)
        with_fix(err, "install it in the workspace with --npm or --pip, or show it with --read");
    else if (is_one_of(path_name(program), downloaders, COUNT(downloaders)))
        with_fix(err,
                 "%s may need to download the server: install that with --npm or --pip instead, or "
                 "allow the registry with --allow-host",
                 path_name(program));
    else if (same(err->code, "timeout"))
        with_fix(err, "if it needs more than %g s, raise its \"startup_timeout_sec\"",
                 (double)launch_start_patience_us(server) / 1e6);
}
