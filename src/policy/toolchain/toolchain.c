/* Where the search starts. */
#include "policy/toolchain/toolchain.h"

#include "policy/toolchain/search.h"

/* Thousands of entries, too many to list on each launch. */
static const char *const system_folders[] = {"/usr/bin", "/bin", "/usr/sbin", "/sbin"};
/* Those of them that are often pointed at /opt, by update-alternatives or by hand. */
static const char *const system_links[] = {"/usr/bin/java", "/usr/bin/node", "/usr/bin/python3"};
/* Makefiles and `uv run` use these without activating them. */
static const char *const project_venvs[] = {".venv", "venv"};

static void split_path(Search *search)
{
    const char *list = view_variable(search->view, "PATH");
    for (const char *entry; (entry = next_word(search->arena, &list, ':'));) {
        const char *folder = search_host_path(search, entry);
        if (folder && search->path.count <= SEARCH_MAX_LEADS &&
            !strings_contain(&search->path, folder))
            vec_push(&search->path, folder);
    }
}

static bool is_system_folder(const char *path)
{
    return is_one_of(path, system_folders, COUNT(system_folders));
}

static void add_first_leads(Search *search)
{
    const View *view = search->view;
    if (view->program && *view->program) {
        const char *program = search_program(search, view->program);
        search->named = strchr(view->program, '/') ? program : NULL;
        search_add(search, LEAD_PROGRAM, program, true, true);
    }
    variables_add_leads(search);
    for (size_t i = 0; view->workdir && i < COUNT(project_venvs); i++)
        if (folder_has(view->workdir, project_venvs[i]))
            search_add(search, LEAD_PREFIX, search_host_path(search, project_venvs[i]), false,
                       true);
    vec_each (folder, &search->path)
        if (!is_system_folder(*folder))
            search_add(search, LEAD_FOLDER, *folder, true, true);
    for (size_t i = 0; i < COUNT(system_links); i++)
        search_add_link(search, LEAD_PROGRAM, system_links[i], true);
}

void toolchains_add(View *view)
{
    Search search = {.view = view, .arena = view->arena};
    split_path(&search);
    add_first_leads(&search);
    stores_add(&search);
    search_run(&search);
    if (policy_flag(view->policy, OPT_USER_SITE))
        python_add_user_site(&search);
    variables_pass_search_paths(&search);

    view->arena->failed |= search.path.failed || search.leads.failed || search.prefixes.failed ||
                           search.sites.failed || search.found.failed;
    vec_free(&search.path);
    vec_free(&search.leads);
    vec_free(&search.prefixes);
    vec_free(&search.sites);
    vec_free(&search.found);
}
