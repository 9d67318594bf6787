/* What a Python installation names outside itself: its base interpreter and editable installs. */
#include <fnmatch.h>
#include <limits.h>
#include <strings.h>

#include "base/io.h"
#include "policy/toolchain/search.h"

enum {
    MAX_FILE = 256 * 1024,
    MAX_EDITABLES = 256, /* files, and paths in each */
    MAX_WARNINGS = 3,
    PROJECT_DEPTH = 3, /* from a module up to its pyproject.toml: project/src/space/module */
};

/* Import hooks that hold their paths as string literals. */
static const char *const finders[] = {
    "__editable___*_finder.py", /* setuptools */
    "_editable_impl_*.py",      /* hatchling and PDM */
    "_*_editable.py",           /* scikit-build-core */
    "_*_editable_loader.py",    /* meson-python */
};

/* With a flat layout, the folder to import from is the whole checkout. */
static const Secret project_secrets[] = {
    {".git", ""}, {".env*", ""}, {".netrc", ""}, {".npmrc", ""}, {".pypirc", ""}, {0},
};

/* The value in a line "key = value", or NULL if it has another key. */
static const char *value_of(const char *line, const char *key)
{
    if (strncasecmp(line, key, strlen(key)) != 0)
        return NULL;
    line += strlen(key);
    line += strspn(line, " \t");
    return *line == '=' ? line + 1 + strspn(line + 1, " \t") : NULL;
}

/* Neither bin/python nor `home` is trusted: any run that installs packages can write a venv. */
void python_follow_venv(Search *search, const char *venv, const Lead *lead)
{
    Arena *arena = search->arena;
    char *text = inspect_file(search->view, path_join(arena, venv, "pyvenv.cfg"), MAX_FILE);
    const char *home = NULL;
    bool shares_packages = false;
    for (const char *line, *value; (line = next_line(&text));) {
        if (!home)
            home = value_of(line, "home");
        if ((value = value_of(line, "include-system-site-packages")))
            shares_packages = strcasecmp(value, "true") == 0;
    }
    bool trusted = lead->trusted && !may_be_planted(search->view, path_join(arena, venv, "bin"));
    search_add(search, LEAD_PROGRAM, path_join(arena, venv, "bin/python"), false, false);
    if (home && *home == '/' && !is_system(home)) {
        search_add(search, LEAD_FOLDER, home, false, false);
        if (shares_packages && trusted && lead->in_use)
            search_add(search, LEAD_PREFIX, path_parent(arena, home), true, true);
    }
}

/* Ignores the project's .python-version, by which a sandbox could choose what it is shown. */
void python_follow_pyenv(Search *search, const char *root, const Lead *lead)
{
    Arena *arena = search->arena;
    const char *list = view_variable(search->view, "PYENV_VERSION");
    if (!list) {
        char *text = inspect_file(search->view, path_join(arena, root, "version"), PATH_MAX);
        list = next_line(&text);
    }
    const char *name = next_word(arena, &list, ':');
    if (name && *name && !strchr(name, '/') && lead->in_use)
        search_add(search, LEAD_PREFIX, arena_printf(arena, "%s/versions/%s", root, name),
                   lead->trusted, true);
}

static bool is_in_project(Search *search, const Resolved *source)
{
    const char *folder = source->real;
    for (int i = 0; i <= PROJECT_DEPTH && !view_is_too_broad(search->view, folder); i++) {
        if (folder_has(folder, "pyproject.toml") || folder_has(folder, "setup.py") ||
            folder_has(folder, "setup.cfg"))
            return true;
        folder = path_parent(search->arena, folder);
    }
    return false;
}

/* A project's venv may show more of that project: whoever wrote the venv could read it anyway. */
static bool may_lead_to(const View *view, const char *file, const Resolved *source)
{
    if (view_is_writable(view, file) || may_be_steered(view, source))
        return false;
    const char *project = project_of(view, file);
    return !project || path_within(source->real, project);
}

static void add_editable(Search *search, const char *file, const char *path, bool trusted)
{
    static const char reason[] = "an editable install";
    View *view = search->view;
    Resolved source;
    if (!resolve_ordinary(search->view, path, &source) &&
        !resolve_ordinary(search->view, arena_printf(search->arena, "%s.py", path), &source))
        return;
    if (is_system(source.real) || view_shows(view, source.real)) {
        show_links(search, &source, reason);
        return;
    }
    if (!is_in_project(search, &source))
        return;
    if (trusted && may_lead_to(view, file, &source)) {
        show_path(search, &source, reason);
        mask_secrets(search, source.real, project_secrets);
    } else if (search->warnings++ < MAX_WARNINGS) {
        view_warn(view,
                  "an editable install is not shown, since a sandbox could have written %s; "
                  "if it is yours, add --read %s",
                  view_quote(view, path_name(file)), view_quote(view, source.real));
    }
}

static void read_path_file(Search *search, const char *file, char *text, bool trusted)
{
    const char *site = path_parent(search->arena, file);
    const char *line;
    for (int n = 0; n < MAX_EDITABLES && (line = next_line(&text)); n++)
        if (*line == '/' || starts_with(line, "../"))
            add_editable(search, file, path_join(search->arena, site, line), trusted);
}

/* Unquotes, in place, the next string literal that starts with a slash. */
static const char *next_path_literal(char **text)
{
    char *at = *text;
    while ((at = strpbrk(at, "'\"")) && at[1] != '/')
        at++;
    if (!at)
        return NULL;
    char quote = *at++;
    char *start = at;
    char *out = at;
    while (*at && *at != quote && *at != '\n') {
        if (*at == '\\' && at[1])
            at++;
        *out++ = *at++;
    }
    *text = at + (*at != '\0');
    *out = '\0';
    return start;
}

static void read_finder(Search *search, const char *file, char *text, bool trusted)
{
    const char *path;
    for (int n = 0; n < MAX_EDITABLES && (path = next_path_literal(&text)); n++) {
        if (same(path_name(path), "__init__.py"))
            path = path_parent(search->arena, path);
        add_editable(search, file, path, trusted);
    }
}

static bool is_finder(const char *name)
{
    for (size_t i = 0; *name == '_' && i < COUNT(finders); i++)
        if (fnmatch(finders[i], name, 0) == 0)
            return true;
    return false;
}

static void read_site(Search *search, const char *site, bool trusted)
{
    if (strings_contain(&search->sites, site))
        return;
    vec_push(&search->sites, site);
    AUTO_DIR DIR *listing = inspect_folder(site);
    const struct dirent *entry;
    size_t files = 0;
    for (size_t n = 0; listing && n < SEARCH_MAX_ENTRIES && (entry = next_entry(listing)); n++) {
        bool finder = is_finder(entry->d_name);
        if ((!finder && !ends_with(entry->d_name, ".pth")) || files++ >= MAX_EDITABLES)
            continue;
        const char *file = path_join(search->arena, site, entry->d_name);
        char *text = inspect_file(search->view, file, MAX_FILE);
        if (text)
            (finder ? read_finder : read_path_file)(search, file, text, trusted);
    }
}

void python_add_editables(Search *search, const char *prefix, bool trusted)
{
    Arena *arena = search->arena;
    /* Where the interpreter's name gives the version, conda's crowded lib need not be listed. */
    const char *pattern = "lib/py*/site-packages";
    char name[32] = "";
    if (readlink(path_join(arena, prefix, "bin/python"), name, sizeof name - 1) > 0 &&
        starts_with(name, "python3.") && !strchr(name, '/') &&
        folder_has(prefix, arena_printf(arena, "lib/%s", name)))
        pattern = arena_printf(arena, "lib/%s/site-packages", name);
    else if (folder_has(prefix, "conda-meta"))
        return;

    AUTO_VEC Strings sites = {0};
    pattern_expand(arena, prefix, pattern, &sites);
    for (size_t i = 0; i < MIN(sites.count, 4); i++)
        read_site(search, sites.items[i], trusted);
}

static const char *user_base(Search *search)
{
    const char *base = view_variable(search->view, "PYTHONUSERBASE");
    return base ? base : path_join(search->arena, search->view->home, ".local");
}

void python_add_user_site(Search *search)
{
    static const char reason[] = "--user-site";
    Resolved lib;
    if (!resolve_ordinary(search->view, path_join(search->arena, user_base(search), "lib"), &lib) ||
        may_be_steered(search->view, &lib))
        return;
    show_links(search, &lib, reason);
    variables_pass(search, "PYTHONUSERBASE");

    AUTO_VEC Strings sites = {0};
    pattern_expand(search->arena, lib.real, "py*/site-packages", &sites);
    vec_each (site, &sites) {
        show_parts(search, lib.real, path_below(*site, lib.real), reason);
        read_site(search, *site, true);
    }
}

void python_check_script(Search *search, const char *real, const char *head)
{
    View *view = search->view;
    const char *base = user_base(search);
    if (!policy_flag(view->policy, OPT_USER_SITE) && strstr(head, "sys.argv[0] = ") &&
        same(path_parent(search->arena, real), path_join(search->arena, base, "bin")) &&
        !view_shows(view, path_join(search->arena, base, "lib")))
        view_warn(view,
                  "%s comes from pip install --user, and needs --user-site to find its package",
                  view_quote(view, path_name(real)));
}
