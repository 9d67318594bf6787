#include "policy/toolchain/kind.h"

#include <fnmatch.h>

#include "base/io.h"
#include "policy/toolchain/search.h"

#define COMPILER_VARIABLES "CC CXX AR LD RANLIB STRIP CFLAGS CXXFLAGS CPPFLAGS LDFLAGS"

static const Secret python_secrets[] = {{"pip.conf", ""}, {".env", ""}, {0}};
static const Secret node_secrets[] = {{"etc/npmrc", ""}, {0}};
static const Secret nvm_secrets[] = {{"versions/node/*/etc/npmrc", ""}, {0}};
static const Secret java_secrets[] = {{"conf/management/jmxremote.password", ""}, {0}};
static const Secret maven_secrets[] = {{"conf/settings.xml", "<settings/>\n"}, {0}};
static const Secret manager_secrets[] = {{"versions/*/pip.conf", ""}, {0}};
/* Channel URLs carry tokens, and the other two are where conda's manual says to keep keys. */
static const Secret conda_secrets[] = {
    {".condarc", "{}\n"},
    {"condarc", "{}\n"},
    {"condarc.d", ""},
    {".mambarc", "{}\n"},
    {"pip.conf", ""},
    {"pkgs", ""},
    {"etc/npmrc", ""},
    {"conda-meta/state", "{}\n"},
    {"etc/conda/activate.d/env_vars.sh", ""},
    {"envs/*/.condarc", "{}\n"},
    {"envs/*/pip.conf", ""},
    {"envs/*/conda-meta/state", "{}\n"},
    {"envs/*/etc/conda/activate.d/env_vars.sh", ""},
    {0},
};

/* The first that fits wins: a conda environment may hold Python, Node and a JDK at once. */
static const Kind kinds[] = {
    {
        .reason = "a Python virtual environment",
        .markers = "pyvenv.cfg",
        .extent = EXTENT_EITHER,
        .parts = USUAL_PARTS " pyvenv.cfg",
        .secrets = python_secrets,
        .python = PYTHON_VENV,
    },
    {
        .reason = "a conda environment",
        .markers = "conda-meta",
        .secrets = conda_secrets,
        .variables = "CONDA_DEFAULT_ENV CONDA_SHLVL CONDA_BUILD_SYSROOT CONDA_EXE "
                     "CONDA_PYTHON_EXE GDAL_DATA PROJ_DATA " COMPILER_VARIABLES,
        .python = PYTHON_PREFIX,
    },
    {
        .reason = "Homebrew",
        .markers = "Cellar bin",
        .extent = EXTENT_PARTS,
        .parts = USUAL_PARTS " sbin opt Cellar Homebrew Library etc/openssl@3 "
                             "etc/ca-certificates etc/fonts",
        .variables = "HOMEBREW_CELLAR HOMEBREW_REPOSITORY",
    },
    {
        .reason = "pyenv, or a version manager like it",
        .markers = "shims versions",
        .parts = "bin libexec plugins shims version versions",
        .secrets = manager_secrets,
        .variables = "PYENV_VERSION RBENV_VERSION NODENV_VERSION GOENV_VERSION JENV_VERSION",
        .linked = "versions",
        .python = PYTHON_MANAGER,
    },
    {
        .reason = "asdf or mise",
        .markers = "shims installs",
        .extent = EXTENT_PARTS,
        .parts = "bin lib libexec installs plugins shims",
        .variables = "ASDF_DIR",
    },
    {
        .reason = "nvm",
        .markers = "nvm.sh versions",
        .extent = EXTENT_PARTS,
        .parts = "nvm.sh nvm-exec alias versions",
        .secrets = nvm_secrets,
        .variables = "NVM_BIN NVM_INC",
    },
    {
        .reason = "Cargo's programs",
        .markers = "bin/rustup",
        .extent = EXTENT_PARTS,
        .parts = "bin env",
    },
    {
        .reason = "a Go toolchain",
        .markers = "bin/go pkg/tool",
    },
    {
        .reason = "a Java runtime",
        .markers = "bin/java release",
        .secrets = java_secrets,
    },
    {
        .reason = "Maven",
        .markers = "bin/mvn boot",
        .secrets = maven_secrets,
    },
    {
        .reason = "a Node.js installation",
        .markers = "bin/node lib/node_modules",
        .extent = EXTENT_EITHER,
        .secrets = node_secrets,
    },
    {
        .reason = "a Rust toolchain",
        .markers = "bin/rustc lib/rustlib",
        .extent = EXTENT_EITHER,
    },
    {
        .reason = "a GCC toolchain",
        .markers = "lib/gcc bin",
        .extent = EXTENT_EITHER,
    },
    {
        .reason = "a Python installation",
        .markers = "lib/py*/os.py bin",
        .extent = EXTENT_EITHER,
        .secrets = python_secrets,
        .python = PYTHON_PREFIX,
    },
};

static const Kind managed_kind = {.reason = "a toolchain from a version manager"};
static const Kind nix_kind = {
    .reason = "the Nix or Guix store",
    .variables = "NIX_CC* NIX_BINTOOLS* NIX_CFLAGS_* NIX_LDFLAGS* NIX_PKG_CONFIG_* NIX_STORE "
                 "NIX_HARDENING_ENABLE LOCALE_ARCHIVE* GUIX_LOCPATH " COMPILER_VARIABLES,
};

static const char *const nix_stores[] = {"/nix/store", "/gnu/store"};

/* The folders in which managers keep one folder for each version. */
static const char *const managed_folders[] = {
    "*/uv/python",          "*/.pyenv/versions",      "*/.rbenv/versions",  "*nvm/versions/node",
    "*/.rustup/toolchains", "*/.sdkman/candidates/*", "*/.asdf/installs/*", "*/mise/installs/*",
};

void pattern_expand(Arena *arena, const char *folder, const char *pattern, Strings *found)
{
    const char *star = strchr(pattern, '*');
    if (!star) {
        if (folder_has(folder, pattern))
            vec_push(found, path_join(arena, folder, pattern));
        return;
    }
    const char *start = star;
    while (start > pattern && start[-1] != '/')
        start--;
    if (start > pattern)
        folder =
            path_join(arena, folder, arena_slice(arena, pattern, (size_t)(start - pattern - 1)));
    const char *rest = start;
    const char *wanted = next_word(arena, &rest, '/');

    AUTO_DIR DIR *listing = inspect_folder(folder);
    const struct dirent *entry;
    for (size_t n = 0; listing && n < SEARCH_MAX_ENTRIES && (entry = next_entry(listing)); n++) {
        if (fnmatch(wanted, entry->d_name, 0) != 0)
            continue;
        const char *path = path_join(arena, folder, entry->d_name);
        if (!rest || folder_has(path, rest))
            vec_push(found, rest ? path_join(arena, path, rest) : path);
    }
}

static bool has_markers(Arena *arena, const char *folder, const char *markers)
{
    for (const char *marker; (marker = next_word(arena, &markers, ' '));) {
        AUTO_VEC Strings found = {0};
        pattern_expand(arena, folder, marker, &found);
        if (found.count == 0)
            return false;
    }
    return true;
}

bool kind_is_managed(const char *real)
{
    AUTO_ARENA Arena scratch = {0};
    const char *parent = path_parent(&scratch, real);
    for (size_t i = 0; i < COUNT(managed_folders); i++)
        if (fnmatch(managed_folders[i], parent, 0) == 0)
            return true;
    return false;
}

const Kind *kind_of_prefix(Arena *arena, const char *real)
{
    for (size_t i = 0; i < COUNT(nix_stores); i++)
        if (ends_with(real, nix_stores[i]))
            return &nix_kind;
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (has_markers(arena, real, kinds[i].markers))
            return &kinds[i];
    return kind_is_managed(real) && folder_has(real, "bin") ? &managed_kind : NULL;
}

const char *kind_store_of(Arena *arena, const char *real)
{
    for (size_t i = 0; i < COUNT(nix_stores); i++) {
        const char *store = strstr(real, nix_stores[i]);
        size_t length = strlen(nix_stores[i]);
        if (store && store[length] == '/')
            return arena_slice(arena, real, (size_t)(store - real) + length);
    }
    const char *cellar = strstr(real, "/Cellar/");
    return cellar && cellar > real ? arena_slice(arena, real, (size_t)(cellar - real)) : NULL;
}
