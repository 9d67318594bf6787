#include "mcp/gateway/expand.h"

#include "base/path.h"
#include "mcp/gateway/config.h"
#include "policy/variable.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_" DIGITS

/* An editor fills these in by asking its user, running a command of its own, or from its settings.
 */
static const char *const editor_references[] = {
    "${input:", "${command:", "${config:", "${workspaceFolder:"};

int config_check_references(const char *text, Error *err)
{
    for (const char *at = text; (at = strstr(at, "${")); at++) {
        for (size_t index = 0; index < COUNT(editor_references); index++) {
            const char *opening = editor_references[index];
            /* ${input:-x} and ${input:0:3} are a shell's. */
            if (!starts_with(at, opening) || strchr("-+=? " DIGITS, at[strlen(opening)]))
                continue;
            fail(err, "mcp_config", "only an editor can fill in %.*s}",
                 (int)MIN(strcspn(at, "}"), 80), at);
            return with_fix(err, "write ${NAME} there, and give the workspace --env NAME");
        }
    }
    return 0;
}

/*
 * Only the sandbox's own variables: a project's file may have been written from inside, and must
 * not be able to fetch one of the host's. The rest are Cursor's and Visual Studio Code's.
 */
void config_add_variables(Arena *arena, const Plan *plan, Strings *environment)
{
    vec_each (entry, &plan->env)
        vec_push(environment, *entry);
    vec_push(environment, arena_printf(arena, "workspaceFolder=%s", plan->cwd));
    vec_push(environment, arena_printf(arena, "userHome=%s", plan->home));
    vec_push(environment, arena_printf(arena, "workspaceFolderBasename=%s", path_name(plan->cwd)));
    vec_push(environment, "pathSeparator=/");
    vec_push(environment, "/=/");
}

typedef struct {
    const char *name;
    size_t length;
    const char *fallback; /* or NULL */
    const char *end;      /* at its "}" */
} Reference;

/* `at` is at a "${". What is no reference to a variable is left for a shell. */
static bool read_reference(const char *at, Reference *out)
{
    const char *name = at + strlen(starts_with(at, "${env:") ? "${env:" : "${");
    size_t length = *name == '/' ? 1 : strspn(name, NAME_CHARACTERS);
    const char *fallback = starts_with(name + length, ":-") ? name + length + 2 : NULL;
    const char *end = fallback ? fallback + strcspn(fallback, "{}") : name + length;
    *out = (Reference){name, length, fallback, end};
    return length > 0 && !strchr(DIGITS, name[0]) && *end == '}';
}

static void list_references(const char *text, const char *header, json_t *names)
{
    Reference found;
    for (const char *at = text ?: ""; (at = strstr(at, "${")); at++) {
        if (!read_reference(at, &found))
            continue;
        AUTO_FREE char *name = strndup(found.name, found.length);
        json_object_set_new(names, name, json_text(header));
    }
}

json_t *config_list_variables(const json_t *server)
{
    json_t *names = json_object();
    const char *header;
    json_t *value;
    json_object_foreach (json_object_get(server, "headers"), header, value)
        list_references(json_string_value(value), header, names);
    list_references(json_get_text(server, "url"), NULL, names);
    return names;
}

/* `*at` is at a "${", and moves on. */
static int expand_one(Arena *arena, Buf *out, const char **at, const Strings *environment,
                      Error *err)
{
    Reference found;
    if (!read_reference(*at, &found)) {
        buf_putc(out, *(*at)++);
        return 0;
    }
    const char *name = arena_slice(arena, found.name, found.length);
    const char *value = variable_value(environment, name);
    if (found.fallback && (!value || !value[0])) {
        buf_add(out, found.fallback, (size_t)(found.end - found.fallback));
    } else if (value) {
        buf_puts(out, value);
    } else {
        fail(err, "mcp_config", "${%s} has no value in the workspace", name);
        return with_fix(err, "make the workspace with --env %s", name);
    }
    *at = found.end + 1;
    return out->size > CONFIG_MAX_SIZE ? fail(err, "mcp_config", "a value grows past the limit")
                                       : 0;
}

const char *config_expand(Arena *arena, const char *text, const Strings *environment, Error *err)
{
    if (config_check_references(text, err) < 0)
        return NULL;
    AUTO_BUF Buf out = {0};
    while (*text) {
        if (!starts_with(text, "${"))
            buf_putc(&out, *text++);
        else if (expand_one(arena, &out, &text, environment, err) < 0)
            return NULL;
    }
    arena->failed |= out.failed;
    return arena_copy(arena, buf_text(&out));
}
