/* Following leads. */
#include "policy/toolchain/search.h"

#include <limits.h>

#include "base/io.h"

enum {
    SCRIPT_HEAD = 512
};

void search_add(Search *search, LeadType type, const char *path, bool trusted, bool in_use)
{
    if (!path || search->leads.count > SEARCH_MAX_LEADS)
        return;
    vec_each (lead, &search->leads)
        if (lead->type == type && lead->trusted >= trusted && lead->in_use >= in_use &&
            lead->path != search->named && same(lead->path, path))
            return;
    vec_push(&search->leads, (Lead){type, path, trusted, in_use});
}

/* Most links in the system lead to more of it, and one look says so. */
static bool leaves_system(Arena *arena, const char *link)
{
    char text[PATH_MAX];
    for (int hop = 0; hop < 2; hop++) {
        ssize_t length = readlink(link, text, sizeof text - 1);
        if (length < 0)
            return false;
        text[length] = '\0';
        link = path_clean(arena, path_join(arena, path_parent(arena, link), text));
        if (!path_within(link, "/etc/alternatives"))
            return !is_system(link);
    }
    return true;
}

void search_add_link(Search *search, LeadType type, const char *link, bool trusted)
{
    if (!is_system(link) || leaves_system(search->arena, link))
        search_add(search, type, link, trusted, false);
}

void search_add_links(Search *search, LeadType type, const char *folder, bool trusted)
{
    AUTO_DIR DIR *listing = inspect_folder(folder);
    const struct dirent *entry;
    for (size_t n = 0; listing && n < SEARCH_MAX_ENTRIES && (entry = next_entry(listing)); n++)
        if (entry_is(listing, entry, DT_LNK))
            search_add_link(search, type, path_join(search->arena, folder, entry->d_name), trusted);
}

const char *search_host_path(Search *search, const char *path)
{
    const View *view = search->view;
    if (*path != '/')
        return view->workdir ? path_join(search->arena, view->workdir, path) : NULL;
    if (view->workdir && path_within(path, view->workdir_at))
        return path_move(search->arena, path, view->workdir_at, view->workdir);
    return path;
}

const char *search_program(Search *search, const char *name)
{
    if (strchr(name, '/'))
        return search_host_path(search, name);
    vec_each (folder, &search->path) {
        const char *path = path_join(search->arena, *folder, name);
        struct stat info;
        if (stat(path, &info) == 0 && S_ISREG(info.st_mode) && (info.st_mode & 0111))
            return path;
    }
    return NULL;
}

static Prefix *examine(Search *search, const char *real)
{
    vec_each (prefix, &search->prefixes)
        if (same(prefix->path, real))
            return prefix;
    bool plain = same(real, "/") || same(real, "/usr") || same(real, "/usr/local");
    Prefix prefix = {.path = real, .kind = plain ? NULL : kind_of_prefix(search->arena, real)};
    if (!vec_push(&search->prefixes, prefix))
        return NULL;
    return &search->prefixes.items[search->prefixes.count - 1];
}

/* If `real` is the top of a toolchain, shows it with the way there, and follows what it names. */
static bool adopt(Search *search, const char *real, const Resolved *way, const Lead *lead)
{
    Prefix *prefix = real ? examine(search, real) : NULL;
    if (!prefix || !prefix->kind)
        return false;
    const Kind *kind = prefix->kind;
    if (!prefix->shown || (lead->trusted && !prefix->shown_as_trusted)) {
        prefix->shown = true;
        prefix->shown_as_trusted = lead->trusted;
        show_toolchain(search, real, kind, lead->trusted);
        variables_pass(search, kind->variables);
        if (kind->linked)
            search_add_links(search, LEAD_PREFIX, path_join(search->arena, real, kind->linked),
                             false);
        if (kind->python == PYTHON_VENV)
            python_follow_venv(search, real, lead);
        if (kind->python == PYTHON_MANAGER)
            python_follow_pyenv(search, real, lead);
    }
    show_links(search, way, kind->reason);
    if (lead->in_use && (kind->python == PYTHON_VENV || kind->python == PYTHON_PREFIX))
        python_add_editables(search, real, lead->trusted);
    return true;
}

/* The installation that a folder of programs would belong to, or NULL. */
static const char *prefix_of(Search *search, const char *folder)
{
    static const char *const names[] = {"bin", "sbin", "shims", "condabin", "libexec"};
    if (is_one_of(path_name(folder), names, COUNT(names)))
        return path_parent(search->arena, folder);
    return NULL;
}

/* A Node package needs the packages around it, up to the outermost node_modules. */
static bool show_node_modules(Search *search, const Resolved *path)
{
    static const char name[] = "/node_modules/";
    static const char reason[] = "the packages of a Node.js program";
    const char *at = strstr(path->real, name);
    if (!at)
        return false;
    size_t length = (size_t)(at - path->real) + strlen(name) - 1;
    Resolved modules;
    if (inspect_path(search->view, arena_slice(search->arena, path->real, length), &modules))
        show_path(search, &modules, reason);
    show_links(search, path, reason);
    return true;
}

static void follow_folder(Search *search, const Resolved *folder, Lead lead)
{
    const char *real = folder->real;
    lead.in_use &= !same(path_name(real), "condabin");
    bool known = adopt(search, prefix_of(search, real), folder, &lead);
    if (!lead.trusted || view_is_too_broad(search->view, real) || show_node_modules(search, folder))
        return;
    if (known || is_shown_writable(search->view, real)) {
        show_path(search, folder, "a folder of programs");
        /* Installers drop links here whatever else the prefix holds. */
        if (!known || !is_shared(search->view, path_parent(search->arena, real)))
            return;
    } else {
        show_programs(search, folder);
    }
    search_add_links(search, LEAD_PROGRAM, real, true);
}

static void follow_interpreter(Search *search, const char *script, bool trusted)
{
    char *head = is_system(script) && !path_within(script, "/usr/local")
                     ? NULL
                     : inspect_head(search->view, script, SCRIPT_HEAD);
    if (!head || !starts_with(head, "#!"))
        return;
    python_check_script(search, script, head);
    char *interpreter = head + 2 + strspn(head + 2, " \t");
    interpreter[strcspn(interpreter, " \t\r\n")] = '\0';
    if (*interpreter == '/')
        search_add(search, LEAD_PROGRAM, search_host_path(search, interpreter),
                   trusted && !may_be_planted(search->view, script), true);
}

/*
 * A program that belongs to no toolchain we know. An agent may choose the command, so naming a
 * program in one of the user's folders does not bring the files around it into view.
 */
static void show_lone_program(Search *search, const Resolved *program, bool named)
{
    const char *parent = path_parent(search->arena, program->real);
    bool in_opt = path_within(parent, "/opt");
    if ((in_opt || !named) && !is_system(parent) && !view_is_writable(search->view, parent)) {
        if (show_node_modules(search, program))
            return;
        Resolved folder;
        if ((in_opt || same(path_name(parent), "bin")) &&
            inspect_path(search->view, parent, &folder))
            show_programs(search, &folder);
    }
    show_path(search, program, "a program");
}

static void follow_program(Search *search, const Resolved *program, const Lead *lead)
{
    const char *prefix = prefix_of(search, path_parent(search->arena, program->real));
    if (!adopt(search, prefix, program, lead)) {
        if (lead->trusted)
            show_lone_program(search, program, lead->path == search->named);
        else if (is_system(program->real))
            show_links(search, program, "a program");
    }
    if (lead->in_use && (lead->trusted || view_shows(search->view, program->real)))
        follow_interpreter(search, program->real, lead->trusted);
}

/*
 * Takes the trust from a lead that passes a link which a sandbox may have made. A link to a program
 * can itself be part of a toolchain, as a venv's python is: that one is in use, not the one behind.
 */
static void pass_links(Search *search, const Resolved *path, Lead *lead)
{
    for (size_t i = 0; i < path->link_count; i++) {
        const char *link = path->links[i].path;
        const char *prefix = prefix_of(search, path_parent(search->arena, link));
        if (lead->type == LEAD_PROGRAM && prefix && folder_has(prefix, "pyvenv.cfg")) {
            search_add(search, LEAD_PREFIX, prefix, lead->trusted, lead->in_use);
            lead->in_use = false;
        }
        lead->trusted = lead->trusted && !may_be_planted(search->view, link);
    }
}

static void follow(Search *search, Lead lead)
{
    Resolved path;
    if (!resolve_ordinary(search->view, lead.path, &path))
        return;
    mode_t mode = path.info.st_mode;
    if (lead.type == LEAD_PROGRAM ? !S_ISREG(mode) || !(mode & 0111) : !S_ISDIR(mode))
        return;
    pass_links(search, &path, &lead);
    if (adopt(search, kind_store_of(search->arena, path.real), &path, &lead))
        return;
    if (lead.type == LEAD_PREFIX)
        adopt(search, path.real, &path, &lead);
    else if (lead.type == LEAD_FOLDER)
        follow_folder(search, &path, lead);
    else
        follow_program(search, &path, &lead);
}

void search_run(Search *search)
{
    for (size_t i = 0; i < search->leads.count && i < SEARCH_MAX_LEADS; i++)
        follow(search, search->leads.items[i]);
    if (search->leads.count > SEARCH_MAX_LEADS)
        view_warn(search->view,
                  "PATH leads to more than %d folders and links, so some toolchains may be "
                  "missing; show them with --read",
                  SEARCH_MAX_LEADS);
}
