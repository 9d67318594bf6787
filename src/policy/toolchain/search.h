/*
 * The search for toolchains: a queue of leads, each of which may show something and add more.
 *
 * A lead is trusted while it comes from the caller (PATH, the command, a variable) through links
 * and files that no sandbox wrote. A trusted lead may show a plain folder of programs. Any other
 * shows something only if it ends at one of the kinds of toolchain in kind.c.
 */
#pragma once

#include "base/path.h"
#include "policy/inspect.h"
#include "policy/toolchain/kind.h"

enum {
    SEARCH_MAX_LEADS = 1024,
    SEARCH_MAX_ENTRIES = 8192, /* read from one folder */
};

typedef enum {
    LEAD_FOLDER,  /* a folder of programs */
    LEAD_PROGRAM, /* one program */
    LEAD_PREFIX,  /* the top of an installation, if it is one */
} LeadType;

typedef struct {
    LeadType type;
    const char *path;
    bool trusted;
    bool in_use; /* likely to run, so worth the cost of reading its #! line or its packages */
} Lead;

typedef struct {
    const char *path;
    const Kind *kind; /* NULL if it is no toolchain */
    bool shown;
    bool shown_as_trusted;
} Prefix;

typedef struct {
    View *view;
    Arena *arena;
    const char *named; /* the command, if it is given by its path */
    Strings path;      /* the folders on PATH, as host paths */
    VEC(Lead) leads;
    VEC(Prefix) prefixes; /* those examined so far */
    Strings sites;        /* folders of Python packages that have been read */
    Strings found;        /* the folders and files of toolchains that are in view */
    unsigned warnings;
} Search;

/* search.c */
void search_add(Search *search, LeadType type, const char *path, bool trusted, bool in_use);
/* Makes a lead of a link, or of each link in a folder, unless it stays within the system. */
void search_add_link(Search *search, LeadType type, const char *link, bool trusted);
void search_add_links(Search *search, LeadType type, const char *folder, bool trusted);
void search_run(Search *search);
/* The host path of a program as a shell inside would find it, or NULL. */
const char *search_program(Search *search, const char *name);
/* The host path for one that a command would use, which may be relative; NULL if there is none. */
const char *search_host_path(Search *search, const char *path);

/* trust.c */
/* Whether every sandbox sees this path anyway. */
bool is_system(const char *path);
/* Whether other things than one toolchain live in this prefix, as in ~/.local. */
bool is_shared(const View *view, const char *prefix);
/* Whether a rule shows it writable. Not `--write /`, which leaves the home and /tmp private. */
bool is_shown_writable(const View *view, const char *real);
/* The git checkout that holds a path, else the folder whose .venv does, else the workdir; or NULL.
 */
const char *project_of(const View *view, const char *real);
/* Whether this sandbox, or a likely earlier one, could have written a file or link. */
bool may_be_planted(const View *view, const char *real);
/* Whether that goes for any link on the way. */
bool may_be_steered(const View *view, const Resolved *path);
/* Like resolve_path, but fails for a way through /proc, /sys or /dev. */
bool resolve_ordinary(const View *view, const char *path, Resolved *out);

/* show.c */
void show_links(Search *search, const Resolved *path, const char *reason);
void show_path(Search *search, const Resolved *path, const char *reason);
/* Those of a list of names that a folder has. */
void show_parts(Search *search, const char *folder, const char *parts, const char *reason);
/* A folder of programs and, if it is called bin, the libraries and data beside it. */
void show_programs(Search *search, const Resolved *folder);
void show_toolchain(Search *search, const char *prefix, const Kind *kind, bool trusted);
void mask_secrets(Search *search, const char *folder, const Secret *secrets);

/* python.c */
void python_follow_venv(Search *search, const char *venv, const Lead *lead);
void python_follow_pyenv(Search *search, const char *root, const Lead *lead);
void python_add_editables(Search *search, const char *prefix, bool trusted);
void python_add_user_site(Search *search);
/* Says why a program that `pip install --user` made will not find its package. */
void python_check_script(Search *search, const char *real, const char *head);

/* store.c */
void stores_add(Search *search);

/* variables.c */
void variables_add_leads(Search *search);
/* Passes on a list of variables, in which NAME* stands for all that start so. */
void variables_pass(Search *search, const char *names);
void variables_pass_search_paths(Search *search);
