#include "policy/git/config.h"

#include "base/path.h"
#include "policy/git/repository.h"
#include "policy/inspect.h"

typedef VEC(Entry) Entries;

const char *config_path(View *view, const char *value, const char *base)
{
    if (!value || !*value || starts_with(value, "%(prefix)"))
        return NULL;
    if (starts_with(value, "~/"))
        return path_join(view->arena, view->home, value + 1 + strspn(value + 1, "/"));
    if (*value == '~' || (*value != '/' && !base))
        return NULL;
    return path_join(view->arena, base ? base : "/", value);
}

const char *config_user_file(View *view, const char *name)
{
    const char *base = view_variable(view, "XDG_CONFIG_HOME");
    if (base && *base == '/')
        return arena_printf(view->arena, "%s/git/%s", base, name);
    return arena_printf(view->arena, "%s/.config/git/%s", view->home, name);
}

static bool matches_folder(View *view, const char *pattern, const char *text, bool any_case)
{
    const char *below = ends_with(pattern, "/") ? "**" : "";
    return pattern_matches(arena_printf(view->arena, "%s%s", pattern, below), text, any_case);
}

static bool matches_gitdir(View *view, const Entry *include, const char *gitdir)
{
    const char *pattern = strchr(include->setting.subsection, ':') + 1;
    bool any_case = starts_with(include->setting.subsection, "gitdir/i:");
    const char *start = *pattern == '/' ? NULL : "**";
    if (starts_with(pattern, "~/") || starts_with(pattern, "./")) {
        start = *pattern == '~' ? view->home : path_parent(view->arena, include->file);
        pattern += 2;
    }
    if (!start)
        return matches_folder(view, pattern, gitdir, any_case);
    if (*start != '/')
        return matches_folder(view, arena_printf(view->arena, "**/%s", pattern), gitdir, any_case);
    /* The folder is matched to the letter, since its name may hold a "[" or a "*". */
    return path_within(gitdir, start) &&
           (!*pattern || matches_folder(view, pattern, path_below(gitdir, start), any_case));
}

static bool matches_branch(View *view, const char *pattern, const char *gitdir)
{
    static const char label[] = "ref: refs/heads/";
    char *text = inspect_file(view, path_join(view->arena, gitdir, "HEAD"), GIT_MAX_POINTER);
    const char *head = next_line(&text);
    return head && starts_with(head, label) &&
           matches_folder(view, pattern, head + strlen(label), false);
}

static bool matches_remote(const char *pattern, const Config *local)
{
    for (size_t i = 0; local && i < local->entries.count; i++) {
        const Setting *setting = &local->entries.items[i].setting;
        if (same(setting->section, "remote") && same(setting->name, "url") && setting->value &&
            pattern_matches(pattern, setting->value, false))
            return true;
    }
    return false;
}

static bool condition_holds(View *view, const Entry *include, const IncludeContext *around)
{
    static const char branch[] = "onbranch:";
    static const char remote[] = "hasconfig:remote.*.url:";
    const char *condition = include->setting.subsection;
    if (!condition)
        return true;
    if (!around)
        return false;
    if (starts_with(condition, "gitdir:") || starts_with(condition, "gitdir/i:"))
        return matches_gitdir(view, include, around->gitdir);
    if (starts_with(condition, branch))
        return matches_branch(view, condition + strlen(branch), around->gitdir);
    return starts_with(condition, remote) &&
           matches_remote(condition + strlen(remote), around->local);
}

static bool is_include(const Setting *setting)
{
    return same(setting->name, "path") &&
           same(setting->section, setting->subsection ? "includeif" : "include");
}

/* Pushes the file's settings, last first, so that they are the next to come off `pending`. */
static void open_file(View *view, Config *config, Entry model, Entries *pending)
{
    Resolved found;
    ConfigFile file = {.path = model.file};
    const char *text = NULL;
    if (inspect_path(view, file.path, &found) && S_ISREG(found.info.st_mode))
        text = inspect_file(view, found.real, CONFIG_MAX_SIZE);
    if (text) {
        AUTO_VEC Settings settings = {0};
        AUTO_BUF Buf scrubbed = {0};
        settings_parse(view->arena, text, &settings);
        file.real = found.real;
        if (config->scrub && settings_scrub(view->arena, text, &settings, &scrubbed))
            file.scrubbed = arena_copy(view->arena, buf_text(&scrubbed));
        view->arena->failed |= scrubbed.failed;
        model.trusted &= !view_is_writable(view, found.real) && !view_is_steered(view, &found);
        for (size_t i = settings.count; i > 0; i--) {
            model.setting = settings.items[i - 1];
            vec_push(pending, model);
        }
    }
    vec_push(&config->files, file);
}

void config_load(View *view, Config *config, const char *path, const IncludeContext *around)
{
    AUTO_VEC Entries pending = {0};
    open_file(view, config, (Entry){.file = path, .applies = true, .trusted = true}, &pending);
    while (pending.count > 0) {
        Entry entry = pending.items[--pending.count];
        vec_push(&config->entries, entry);
        if (!is_include(&entry.setting) || config->files.count >= CONFIG_MAX_FILES)
            continue;
        entry.applies = entry.applies && condition_holds(view, &entry, around);
        entry.file = config_path(view, entry.setting.value, path_parent(view->arena, entry.file));
        if (entry.file)
            open_file(view, config, entry, &pending);
    }
    view->arena->failed |= pending.failed || config->entries.failed || config->files.failed;
}

void config_load_user(View *view, Config *config, const IncludeContext *around)
{
    const char *system = view_variable(view, "GIT_CONFIG_SYSTEM");
    const char *global = view_variable(view, "GIT_CONFIG_GLOBAL");
    if (!view_variable(view, "GIT_CONFIG_NOSYSTEM"))
        config_load(view, config, system && *system == '/' ? system : "/etc/gitconfig", around);
    if (global && *global == '/') {
        config_load(view, config, global, around);
    } else {
        config_load(view, config, config_user_file(view, "config"), around);
        config_load(view, config, path_join(view->arena, view->home, ".gitconfig"), around);
    }
}

const Entry *config_find(const Config *config, const char *key)
{
    for (size_t i = config->entries.count; i > 0; i--) {
        const Entry *entry = &config->entries.items[i - 1];
        if (entry->applies && setting_is(&entry->setting, key))
            return entry;
    }
    return NULL;
}

void config_free(Config *config)
{
    vec_free(&config->entries);
    vec_free(&config->files);
}
