/* The subcommands that are rows of workspace/operations.c. */
#include "base/path.h"
#include "base/text.h"
#include "cli/here.h"
#include "cli/hints.h"
#include "cli/subcommands.h"
#include "cli/syntax.h"
#include "workspace/handle.h"
#include "workspace/listing.h"
#include "workspace/review/kept_run.h"

static int write_text(void *listener UNUSED, const Buf *text, Error *err)
{
    return print_text(text, err);
}

static void write_note(void *listener UNUSED, const char *line)
{
    print_note("%s", line);
}

/* true for a switch, and for any other flag the list of its values. */
static json_t *flags_to_json(const Arguments *arguments)
{
    AUTO_JSON json_t *flags = json_object();
    vec_each (given, &arguments->flags) {
        const char *name = given->flag->name;
        if (!json_object_get(flags, name) &&
            json_object_set_new(flags, name, given->value ? json_array() : json_true()) < 0)
            return NULL;
        if (given->value &&
            json_array_append_new(json_object_get(flags, name), json_exact(given->value)) < 0)
            return NULL;
    }
    return TAKE(flags);
}

/* `store` is NULL for an operation that needs none. */
static int perform(const Arguments *arguments, const Store *store, Strings words, Error *err)
{
    const Operation *operation = operation_find(arguments->verb);
    AUTO_SANDBOX Sandbox *workspace = store ? handle_attach_unowned(store, err) : NULL;
    AUTO_JSON json_t *flags = flags_to_json(arguments);
    if (!flags || (store && !workspace))
        return fail_memory(err);
    OperationCall call =
        OPERATION_CALL(.workspace = workspace, .store = store, .words = words, .arguments = flags,
                       .write = write_text, .note = write_note, .is_command = true,
                       .as_text = !arguments_has(arguments, "json"),
                       .text_is_on_screen = isatty(STDOUT_FILENO),
                       .notes_are_on_screen = isatty(STDERR_FILENO));
    AUTO_JSON json_t *answer = operation_run(operation->name, &call, err);
    if (!answer || json_is_null(answer))
        return answer ? 0 : -1;
    if (!call.as_text)
        return print_json(answer, err);
    AUTO_BUF Buf text = {0};
    if (operation->show)
        operation->show(answer, &text);
    return print_text(&text, err);
}

/* Some operations also take the name of a `hutch run` or `hutch mcp`. */
static Store *open_store(const Arguments *arguments, const char *name, Error *err)
{
    AUTO_STORE Store *store = listing_open(name, err);
    if (!store || same(store->name, name) || operation_find(arguments->verb)->traits & REACHES_RUNS)
        return TAKE(store);
    fail(err, "usage", "%s is no workspace, but the sandbox of a `hutch %.3s`", name, name);
    with_fix(err,
             "it ends with that command; until then it takes `hutch allow`, `answer` and `log`");
    return NULL;
}

/* One that fails does not keep the others from their turn. */
static int perform_for_each(const Arguments *arguments, Error *err)
{
    int status = 0;
    vec_each (name, &arguments->words) {
        AUTO_STORE Store *store = open_store(arguments, *name, err);
        if (store && perform(arguments, store, (Strings){0}, err) == 0)
            continue;
        if (same(err->code, "no_workspace"))
            error_set_fix(err, "hutch ls lists them");
        print_error(err);
        status = EXIT_REFUSED;
    }
    return status;
}

/* As in `hutch diff src/`, by git's habit. Returns -1. */
static int hint_name_first(const Arguments *arguments, const char *word, Arena *arena, Error *err)
{
    const char *likely = access(word, F_OK) == 0 ? here_find_cow(arena) : NULL;
    if (!likely || same(likely, word))
        return -1;
    AUTO_BUF Buf path = {0};
    text_add_quoted(&path, word);
    fail(err, "usage", "%s is a path, and the workspace's name must come first", buf_text(&path));
    return with_fix(err, "hutch %s %s %s", arguments->verb, likely, buf_text(&path));
}

static int perform_in(const char *name, const Arguments *arguments, Error *err)
{
    bool takes_paths = operation_find(arguments->verb)->traits & TAKES_PATHS;
    AUTO_ARENA Arena arena = {0};
    AUTO_STORE Store *store = open_store(arguments, name, err);
    if (!store)
        return takes_paths ? hint_name_first(arguments, name, &arena, err) : -1;
    /* As with git, a path starts at the current folder for somebody who is in the project. */
    bool is_inside =
        takes_paths && arguments->words.count > 1 && here_in_workspace(name, &arena).below;
    AUTO_FREE char *here = is_inside ? getcwd(NULL, 0) : NULL;
    AUTO_VEC Strings words = {0};
    for (size_t i = 1; i < arguments->words.count; i++) {
        const char *word = arguments->words.items[i];
        vec_push(&words, here && *word ? path_join(&arena, here, word) : word);
    }
    return words.failed || arena.failed || (is_inside && !here)
               ? fail_memory(err)
               : perform(arguments, store, words, err);
}

/* Puts the workspace's name for each NAME in the fix, so that it can be pasted. Returns -1. */
static int name_in_fix(const char *name, Error *err)
{
    static const char mark[] = " NAME";
    AUTO_BUF Buf fix = {0};
    const char *rest = err->fix;
    for (const char *found; (found = strstr(rest, mark)); rest = found + strlen(mark))
        buf_printf(&fix, "%.*s %s", (int)(found - rest), rest, name);
    buf_puts(&fix, rest);
    return fix.size ? with_fix(err, "%s", buf_text(&fix)) : -1;
}

static int run_operation(const Arguments *arguments, Error *err)
{
    const Operation *operation = operation_find(arguments->verb);
    if (operation->needs == NEEDS_NOTHING || !operation->run)
        return perform(arguments, NULL, arguments->words, err);
    if (starts_with(operation->usage, "NAME..."))
        return perform_for_each(arguments, err);
    AUTO_ARENA Arena arena = {0};
    const char *name = arguments->words.count ? arguments->words.items[0]
                                              : here_find_cow(&arena) ?: kept_run_find_held(&arena);
    if (!name)
        return hint_missing_operand(subcommand_find(operation->name, err), &arguments->words, err);
    if (!arguments->words.count)
        print_note("the changes of %s", name);
    return perform_in(name, arguments, err) < 0 ? name_in_fix(name, err) : 0;
}

/* The numbers of words follow from the usage: those before the first bracket are required. */
static Subcommand subcommand_of(const Operation *operation)
{
    const char *usage = operation->usage;
    Subcommand made = {operation->name,
                       usage,
                       operation->run ? operation->summary : NULL,
                       operation->details,
                       operation->example,
                       operation->flags,
                       .max_words = strstr(usage, "...") ? -1 : 0,
                       .run = run_operation};
    for (const char *at = usage; *at && *at != '['; at += strspn(at, " ")) {
        at += strcspn(at, " ");
        made.min_words++;
    }
    AUTO_ARENA Arena arena = {0};
    while (made.max_words >= 0 && *syntax_operand(&arena, usage, (size_t)made.max_words))
        made.max_words++;
    return made;
}

const Subcommand *const *operation_subcommands(void)
{
    static Subcommand made[MAX_OPERATIONS];
    static const Subcommand *list[MAX_OPERATIONS];
    if (list[0])
        return list;
    size_t count = 0;
    for (const Operation *operation = operations; operation->name; operation++)
        if (operation->usage) {
            made[count] = subcommand_of(operation);
            list[count] = &made[count];
            count++;
        }
    return list;
}
