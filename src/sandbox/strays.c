#include "sandbox/strays.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/beside.h"
#include "sandbox/widen/present_view.h"

void strays_note_words(Process *process, const Command *command)
{
    AUTO_BUF Buf words = {0};
    vec_each (word, &command->argv)
        if (strpbrk(*word, "/|") || strstr(*word, "..") || strstr(*word, "$?"))
            buf_printf(&words, "%s\n", *word);
    process->words = arena_copy(&process->link.profile.arena, buf_text(&words));
}

/* Where the command's words have FOLDER/NAME, and not just the start of a longer name; or NULL. */
static const char *find_path(const Process *process, Arena *arena, const char *folder,
                             const char *name)
{
    const char *path = arena_printf(arena, "%s/%s", folder, name);
    for (const char *at = process->words; !arena->failed && (at = strstr(at, path)); at++)
        if (strchr("/\n\t '\"`;&|)<>,", at[strlen(path)]))
            return at;
    return NULL;
}

/* Whether it starts a word, as an expanded "~" does and a string in code or data does not. */
static bool is_shell_word(const Process *process, const char *at)
{
    return at && (at == process->words || strchr("\n =>", at[-1]));
}

static bool means_private_home(const Process *process, Arena *arena, const char *name)
{
    static const char *const homes[] = {"~", "$HOME", "${HOME}", "$HOME\""};
    for (size_t i = 0; i < COUNT(homes); i++)
        if (find_path(process, arena, homes[i], name))
            return true;
    return false;
}

/* As in `cd ..`, `-o ..` and `--out=../`, which leave the name to the program. */
static bool names_parent(const Process *process)
{
    for (const char *at = process->words; (at = strstr(at, "..")); at++)
        if ((at == process->words || strchr("\n ='\"", at[-1])) &&
            strchr("\n '\";&)", at[at[2] == '/' ? 3 : 2]))
            return true;
    return false;
}

typedef enum {
    STRAY_PRIVATE, /* on purpose */
    STRAY_IN_DOUBT,
    STRAY_LOST,
} Judgement;

static Judgement judge(const Process *process, Arena *arena, const char *path)
{
    const char *folder = path_parent(arena, path);
    const char *name = path_name(path);
    bool is_beside = same(folder, path_parent(arena, process->link.profile.cwd));
    if (is_beside && find_path(process, arena, "..", name))
        return STRAY_LOST;
    if (same(folder, system_tmp) || beside_is_cache(name))
        return STRAY_PRIVATE;
    bool may_be_mistaken = is_beside && !means_private_home(process, arena, name);
    /* A workspace keeps its home, so nothing is lost, and no reply need tell what the host has. */
    if (!process->link.is_single)
        return !may_be_mistaken        ? STRAY_PRIVATE
               : names_parent(process) ? STRAY_LOST
                                       : STRAY_IN_DOUBT;
    bool is_on_host = lstat(path, &(struct stat){0}) == 0;
    const char *in_full = find_path(process, arena, folder, name);
    if (is_on_host || is_shell_word(process, in_full) || (may_be_mistaken && names_parent(process)))
        return STRAY_LOST;
    return may_be_mistaken || in_full ? STRAY_IN_DOUBT : STRAY_PRIVATE;
}

static void warn(Result *result, const char *path, const char *rest)
{
    AUTO_BUF Buf line = {0};
    text_add_printable(&line, path);
    buf_puts(&line, rest);
    json_array_append_new(result->warnings, json_text(buf_text(&line)));
}

static void fail_lost(const char *path, Result *result)
{
    AUTO_BUF Buf quoted = {0};
    text_add_quoted(&quoted, path);
    const char *word = buf_text(&quoted);
    fail(&result->error, "stray_output",
         "the command wrote %s in a private folder of the sandbox, and not on the host", word);
    error_set_fix(&result->error,
                  "write in the workdir, or have %s on the host and pass --write %s", word, word);
    result->has_error = true;
}

/* `hutch allow` makes the mount point of a path that it adds, and the folders above that. */
static bool leads_to_mount(const Mounts *view, const char *path)
{
    vec_each (mount, view)
        if (path_within(mount->target, path))
            return true;
    return false;
}

void strays_report(const Process *process, Result *result)
{
    AUTO_ARENA Arena arena = {0};
    const char *list = process->outcome.strays;
    const char *end = list + sizeof process->outcome.strays;
    AUTO_VEC Mounts view = {0};
    if (*list == '/')
        present_view_read(process, &arena, &view);
    for (const char *at = list; at < end && *at == '/' && memchr(at, 0, (size_t)(end - at));
         at += strlen(at) + 1) {
        const char *path = path_clean(&arena, at);
        Judgement judgement =
            leads_to_mount(&view, path) ? STRAY_PRIVATE : judge(process, &arena, path);
        if (judgement == STRAY_LOST && !result->has_error)
            fail_lost(path, result);
        else if (judgement != STRAY_PRIVATE)
            warn(result, path,
                 " was written in the private home, and not on the host; "
                 "--write FOLDER shows a real folder");
    }
}
