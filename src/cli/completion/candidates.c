#include "cli/completion/candidates.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/subcommands.h"
#include "image/names.h"
#include "policy/plan.h"
#include "policy/profile/profile.h"
#include "tools/toolbox.h"
#include "workspace/listing.h"

static bool is_plain(const char *word)
{
    for (const char *at = word; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.:+/@", *at))
            return false;
    return *word;
}

void candidates_add(Candidates *candidates, const char *word, const char *description)
{
    if (!is_plain(word))
        return;
    buf_printf(&candidates->lines, "%s\t", word);
    text_add_printable(&candidates->lines, description ?: "");
    buf_putc(&candidates->lines, '\n');
}

void candidates_free(Candidates *candidates)
{
    buf_free(&candidates->lines);
    arena_free(&candidates->arena);
}

static void add_subcommands(Candidates *candidates)
{
    const Subcommand *entry;
    for (size_t i = 0; (entry = subcommand_at(i)); i++)
        if (entry->summary)
            candidates_add(candidates, entry->name, entry->summary);
}

static void add_names_with(Candidates *candidates, const char *suffix)
{
    Error ignored;
    Strings names = {0};
    if (store_list(NULL, &candidates->arena, &names, &ignored) == 0)
        vec_each (name, &names)
            candidates_add(candidates, arena_printf(&candidates->arena, "%s%s", *name, suffix),
                           "workspace");
    vec_free(&names);
}

static void add_workspaces(Candidates *candidates)
{
    add_names_with(candidates, "");
    if (!candidates->takes_runs)
        return;
    AUTO_JSON json_t *listed = json_array();
    listing_describe_all(listed);
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *entry = json_array_get(listed, i);
        candidates_add(candidates, json_get_text(entry, "name") ?: "",
                       json_get_text(entry, "workdir"));
    }
}

static void add_copy_ends(Candidates *candidates)
{
    add_names_with(candidates, ":");
}

static json_t *list_of(const Candidates *candidates, const char *operation)
{
    Error ignored;
    AUTO_SANDBOX Sandbox *workspace =
        workspace_open(candidates->workspace ?: "", NULL, 0, &ignored);
    return workspace ? workspace_operate(workspace, operation, NULL, json_object(), &ignored)
                     : NULL;
}

static void add_snapshots(Candidates *candidates)
{
    AUTO_JSON json_t *snapshots = list_of(candidates, "snapshot.list");
    for (size_t i = 0; i < json_array_size(snapshots); i++)
        candidates_add(candidates, json_get_text(json_array_get(snapshots, i), "tag") ?: "",
                       "snapshot");
}

static void add_jobs(Candidates *candidates)
{
    AUTO_JSON json_t *jobs = list_of(candidates, "job.list");
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        const json_t *job = json_array_get(jobs, i);
        long long id = json_integer_value(json_object_get(job, "id"));
        candidates_add(candidates, arena_printf(&candidates->arena, "%lld", id),
                       json_string_value(json_array_get(json_object_get(job, "command"), 0)));
    }
}

static void add_profiles(Candidates *candidates)
{
    Error ignored;
    AUTO_VEC Strings names = {0};
    if (profiles_list(&candidates->arena, &names, &ignored) == 0)
        vec_each (name, &names)
            candidates_add(candidates, *name, "profile");
}

static void add_images(Candidates *candidates)
{
    Error ignored;
    Arena *arena = &candidates->arena;
    AUTO_VEC Strings names = {0};
    if (image_list_names(state_folder(arena, NULL), arena, &names, &ignored) == 0)
        vec_each (name, &names)
            candidates_add(candidates, *name, "image");
}

static void add_tools(Candidates *candidates)
{
    for (const Tool *const *tool = built_in_tools; *tool; tool++)
        candidates_add(candidates, (*tool)->name, "tool");
}

static void add_variables(Candidates *candidates)
{
    for (char **entry = environ; *entry; entry++)
        candidates_add(candidates, arena_slice(&candidates->arena, *entry, strcspn(*entry, "=")),
                       NULL);
}

static void add_choices(Candidates *candidates, const char *choices)
{
    for (const char *at = choices; *at; at += *at == '|') {
        size_t length = strcspn(at, "|");
        candidates_add(candidates, arena_slice(&candidates->arena, at, length), NULL);
        at += length;
    }
}

static void add_signals(Candidates *candidates)
{
    add_choices(candidates, "TERM|INT|HUP|KILL|QUIT|USR1|USR2|STOP|CONT");
}

static const struct {
    const char *placeholder;
    const char *kind;
    void (*add)(Candidates *candidates);
} sources[] = {
    {"COMMAND", "words", add_subcommands},
    {"NAME", "words", add_workspaces},
    {"NAME[=VALUE]", "words", add_variables},
    {"WORKSPACE", "words", add_workspaces},
    {"IMAGE", "words", add_images},
    {"PROFILE", "words", add_profiles},
    {"TAG", "words", add_snapshots},
    {"JOB", "words", add_jobs},
    {"TOOL", "words", add_tools},
    {"SIGNAL", "words", add_signals},
    {"SOURCE", "files", add_copy_ends},
    {"DESTINATION", "files", add_copy_ends},
    {"FILE", "files"},
    {"PATH", "files"},
    {"PATH|HOST", "files"},
    {"SRC DEST", "files"},
    {"DIR", "folders"},
};

void candidates_add_for(Candidates *candidates, const char *placeholder)
{
    if (islower((unsigned char)placeholder[0]))
        add_choices(candidates, placeholder);
    for (size_t i = 0; i < COUNT(sources); i++) {
        if (!same(sources[i].placeholder, placeholder))
            continue;
        candidates->kind = sources[i].kind;
        if (sources[i].add)
            sources[i].add(candidates);
    }
}
