/* Folders that no PATH names, in which a tool keeps its compilers. */
#include "policy/toolchain/search.h"

typedef struct {
    const char *reason;
    const char *program;  /* it is shown only if this is on PATH */
    const char *variable; /* says where it is, on the host and inside */
    const char *base;     /* else this one says where `below` starts, */
    const char *usual;    /* else that starts here in the home */
    const char *below;
    const char *linked;
} Store;

static const Store stores[] = {
    {
        .reason = "rustup's toolchains",
        .program = "cargo",
        .variable = "RUSTUP_HOME",
        .usual = ".rustup",
        .linked = "toolchains",
    },
    {
        .reason = "the Pythons that uv installed",
        .program = "uv",
        .variable = "UV_PYTHON_INSTALL_DIR",
        .base = "XDG_DATA_HOME",
        .usual = ".local/share",
        .below = "uv/python",
    },
    {
        .reason = "the versions that asdf uses by default",
        .program = "asdf",
        .usual = ".tool-versions",
    },
};

/* Where the caller's variables put it, or NULL. */
static const char *chosen_place(Search *search, const Store *store)
{
    const char *place = store->variable ? view_variable(search->view, store->variable) : NULL;
    const char *bases = store->base ? view_variable(search->view, store->base) : NULL;
    if (place || !bases)
        return place;
    return path_join(search->arena, next_word(search->arena, &bases, ':'), store->below);
}

static void add_store(Search *search, const Store *store)
{
    Arena *arena = search->arena;
    const char *chosen = chosen_place(search, store);
    const char *usual = path_join(arena, store->usual, store->below ? store->below : "");
    if (!chosen && !folder_has(search->view->home, usual))
        return;
    Resolved place;
    if (!resolve_ordinary(search->view,
                          chosen ? chosen : path_join(arena, search->view->home, usual), &place) ||
        may_be_steered(search->view, &place) || !search_program(search, store->program))
        return;

    show_path(search, &place, store->reason);
    if (store->linked)
        search_add_links(search, LEAD_PREFIX, path_join(arena, place.real, store->linked), false);
    if (chosen)
        view_set_variable(search->view, store->variable, chosen);
}

void stores_add(Search *search)
{
    for (size_t i = 0; i < COUNT(stores); i++)
        add_store(search, &stores[i]);
}
