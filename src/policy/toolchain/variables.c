/* The variables that lead to toolchains, and those that toolchains need. */
#include "base/redact.h"
#include "policy/toolchain/search.h"

static const struct {
    const char *name;
    bool in_use;
} homes[] = {
    {"VIRTUAL_ENV", true}, {"CONDA_PREFIX", true}, {"UV_PROJECT_ENVIRONMENT", true},
    {"PYENV_ROOT", true},  {"RBENV_ROOT"},         {"ASDF_DATA_DIR"},
    {"NVM_DIR"},           {"JAVA_HOME"},          {"MAVEN_HOME"},
    {"M2_HOME"},           {"GRADLE_HOME"},        {"GOROOT"},
    {"HOMEBREW_PREFIX"},   {"CUDA_HOME"},
};

/* These select a version, perhaps of a system toolchain, so they are always passed. */
static const char choices[] = "RUSTUP_TOOLCHAIN GOTOOLCHAIN GOFLAGS UV_PYTHON";

static const char *const search_paths[] = {
    "LD_LIBRARY_PATH",   "LIBRARY_PATH", "CPATH",     "PKG_CONFIG_PATH",
    "CMAKE_PREFIX_PATH", "PYTHONPATH",   "NODE_PATH",
};

void variables_add_leads(Search *search)
{
    for (size_t i = 0; i < COUNT(homes); i++) {
        const char *value = view_variable(search->view, homes[i].name);
        const char *path = value ? search_host_path(search, value) : NULL;
        if (!path)
            continue;
        /* If it leads to nothing that is shown, it is dropped and reported like any other. */
        view_set_variable(search->view, homes[i].name, value);
        search_add(search, LEAD_PREFIX, path, true, homes[i].in_use);
        search_add(search, LEAD_FOLDER, path_join(search->arena, path, "bin"), true,
                   homes[i].in_use);
    }
    variables_pass(search, choices);
}

static void pass(View *view, const char *name)
{
    const char *value = view_variable(view, name);
    if (value && !name_is_secret(name) && !value_is_secret(value))
        view_set_variable(view, name, value);
}

void variables_pass(Search *search, const char *names)
{
    View *view = search->view;
    for (const char *name; (name = next_word(search->arena, &names, ' '));) {
        if (!ends_with(name, "*")) {
            pass(view, name);
            continue;
        }
        for (const char *const *entry = view->environment; *entry; entry++)
            if (strncmp(*entry, name, strlen(name) - 1) == 0)
                pass(view, arena_slice(search->arena, *entry, strcspn(*entry, "=")));
    }
}

static bool is_in_toolchain(Search *search, const char *path)
{
    Resolved entry;
    if (!resolve_ordinary(search->view, path, &entry))
        return false;
    if (is_system(entry.real))
        return true;
    vec_each (found, &search->found)
        if (path_within(entry.real, *found))
            return true;
    return false;
}

/* A search path shows nothing. It keeps the entries that lie in a toolchain or in the system. */
void variables_pass_search_paths(Search *search)
{
    for (size_t i = 0; i < COUNT(search_paths); i++) {
        AUTO_BUF Buf kept = {0};
        const char *list = view_variable(search->view, search_paths[i]);
        const char *entry;
        for (int n = 0; n < SEARCH_MAX_LEADS && (entry = next_word(search->arena, &list, ':')); n++)
            if (is_in_toolchain(search, entry))
                buf_printf(&kept, "%s%s", kept.size ? ":" : "", entry);
        if (kept.size && !kept.failed)
            view_set_variable(search->view, search_paths[i], arena_copy(search->arena, kept.data));
    }
}
