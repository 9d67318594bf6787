/* The workspace and the paths that a command line names. */
#include "base/path.h"
#include "base/text.h"
#include "cli/changes/commands.h"
#include "cli/here.h"

/* As in `hutch diff src/`, by git's habit. Returns -1. */
static int hint_name_first(const Arguments *arguments, Arena *arena, Error *err)
{
    const char *word = arguments->words.items[0];
    const char *likely = access(word, F_OK) == 0 ? here_find_cow(arena) : NULL;
    if (!likely || same(likely, word))
        return -1;
    AUTO_BUF Buf path = {0};
    text_add_quoted(&path, word);
    fail(err, "usage", "%s is a path, and the workspace's name must come first", buf_text(&path));
    return with_fix(err, "hutch %s %s %s", arguments->verb, likely, buf_text(&path));
}

int target_open(Target *target, const Arguments *arguments, Error *err)
{
    const Strings *words = &arguments->words;
    target->store = store_open(NULL, words->items[0], err);
    if (!target->store)
        return hint_name_first(arguments, &target->arena, err);
    if (words->count == 1)
        return 0;

    /* As with git, a path starts at the current folder for somebody who is in the project. */
    Workdir workdir;
    if (review_workdir(target->store, &target->arena, &workdir, err) < 0)
        return -1;
    AUTO_FREE char *here = getcwd(NULL, 0);
    bool inside = here && workdir.source && path_within(here, workdir.source);
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i];
        vec_push(&target->paths, inside && *word ? path_join(&target->arena, here, word) : word);
    }
    return target->paths.failed || target->arena.failed ? fail_memory(err) : 0;
}

void target_close(Target *target)
{
    store_close(target->store);
    vec_free(&target->paths);
    arena_free(&target->arena);
}

int name_in_fix(const Arguments *arguments, Error *err)
{
    static const char mark[] = " NAME";
    AUTO_BUF Buf fix = {0};
    const char *rest = err->fix;
    for (const char *found; (found = strstr(rest, mark)); rest = found + strlen(mark))
        buf_printf(&fix, "%.*s %s", (int)(found - rest), rest, arguments->words.items[0]);
    buf_puts(&fix, rest);
    return fix.size ? with_fix(err, "%s", buf_text(&fix)) : -1;
}

void note_if_stopped(const Store *store, bool was_running)
{
    if (was_running && isatty(STDERR_FILENO))
        print_note("%s was stopped for this, with any jobs; its next command starts it again",
                   store->name);
}
