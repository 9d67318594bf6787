#include "changes/clutter.h"
#include "cli/changes/commands.h"
#include "cli/here.h"
#include "cli/hints.h"
#include "workspace/review/kept_run.h"

typedef struct {
    bool displayed;
    bool colour;
} Screen;

static int choose_screen(const Arguments *arguments, Screen *out, Error *err)
{
    const char *when = arguments_value(arguments, "color") ?: "auto";
    if (!same(when, "auto") && !same(when, "always") && !same(when, "never"))
        return fail(err, "usage", "--color takes auto, always or never, not \"%s\"", when);
    bool terminal = isatty(STDOUT_FILENO);
    bool wanted = !*(getenv("NO_COLOR") ?: "") && !same(getenv("TERM") ?: "", "dumb");
    out->colour = same(when, "always") || (same(when, "auto") && terminal && wanted);
    out->displayed = terminal || out->colour;
    return 0;
}

static int print_piece(void *context, const Buf *patch, Error *err)
{
    const Screen *screen = context;
    if (!screen->displayed)
        return print_text(patch, err);
    AUTO_BUF Buf text = {0};
    patch_add_displayed(&text, patch, screen->colour);
    return print_text(&text, err);
}

static int print_patch(const Changes *changes, bool with_git, Screen screen, Error *err)
{
    AUTO_BUF Buf notes = {0};
    PatchRequest request = {screen.displayed ? PATCH_NO_BINARY : 0, with_git, print_piece, &screen};
    if (report_patch(changes, &request, &notes, err) < 0)
        return -1;
    for (const char *line = buf_text(&notes), *end; (end = strchr(line, '\n')); line = end + 1)
        print_note("%.*s", (int)(end - line), line);
    return 0;
}

static int print_stat(const Changes *changes, bool with_git, Error *err)
{
    AUTO_BUF Buf table = {0};
    return report_stat(changes, 0, with_git, &table, err) < 0 ? -1 : print_text(&table, err);
}

/* A reviewer is shown all that `apply` would write, so this only tells how to have less of it. */
static void note_clutter(const char *name, Changes *changes)
{
    AUTO_BUF Buf names = {0};
    clutter_leave_out(changes, "", &names);
    if (names.size > 0)
        print_note("packages or caches among these: %s; `hutch discard %s PATH...` drops them",
                   buf_text(&names), name);
}

static int show(const Arguments *arguments, Error *err)
{
    if (arguments_has(arguments, "stat") && arguments_has(arguments, "json"))
        return fail(err, "usage", "give either --stat or --json");
    Screen screen;
    AUTO_TARGET Target target = {0};
    AUTO_CHANGES Changes changes = CHANGES_INIT;
    if (choose_screen(arguments, &screen, err) < 0 || target_open(&target, arguments, err) < 0 ||
        review_scan(target.store, &target.paths, &changes, err) < 0)
        return -1;

    if (arguments_has(arguments, "json")) {
        AUTO_JSON json_t *report = report_json(&changes, err);
        return report ? print_json(report, err) : -1;
    }
    bool with_git = paths_name_git(&target.paths);
    if ((arguments_has(arguments, "stat") ? print_stat(&changes, with_git, err)
                                          : print_patch(&changes, with_git, screen, err)) < 0)
        return -1;
    if (target.paths.count == 0 && isatty(STDERR_FILENO))
        note_clutter(target.store->name, &changes);
    return 0;
}

static int run_diff(const Arguments *arguments, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Arguments named = *arguments;
    const char *name = named.words.count ? NULL : here_find_cow(&arena) ?: kept_run_find_held(&arena);
    if (name)
        named.words = (Strings){.items = &name, .count = 1};
    if (!named.words.count)
        return hint_missing_operand(&diff_subcommand, &named.words, err);
    if (name)
        print_note("the changes of %s", name);
    return show(&named, err) < 0 ? name_in_fix(&named, err) : 0;
}

const Subcommand diff_subcommand = {
    .name = "diff",
    .usage = "[NAME [PATH...]] [--stat|--json]",
    .summary = "show held changes, or those of a copy-on-write workspace",
    .details = "Prints a patch that `git apply` takes. What a patch cannot say goes to stderr.\n"
               "After --cow, what is in .git is shown only if a PATH names it. NAME may be left\n"
               "out where just one such workspace holds the current folder.",
    .example = "hutch diff run-3fa9 --stat",
    .flags =
        (const Flag[]){
            {"stat", NULL, "print one line for each file"},
            {"json", NULL, "list the changes as JSON"},
            {"color", "auto|always|never", "whether to colour the patch"},
            {0},
        },
    .max_words = -1,
    .run = run_diff,
};
