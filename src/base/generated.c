#include "base/generated.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/util.h"

static const struct {
    const char *name;
    const char *proof; /* a file in it, where the name alone could be that of a source folder */
} generated[] = {
    {"node_modules"},
    {"__pycache__"},
    {".venv"},
    {".tox"},
    {".nox"},
    {".mypy_cache"},
    {".pytest_cache"},
    {".ruff_cache"},
    {"venv", "pyvenv.cfg"},
    {"env", "pyvenv.cfg"},
    {"target", "CACHEDIR.TAG"},
};

static bool holds(int parent, const char *name, const char *file)
{
    struct stat info;
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder >= 0 && fstatat(folder, file, &info, AT_SYMLINK_NOFOLLOW) == 0;
}

const char *generated_folder_proof(const char *name)
{
    for (size_t i = 0; i < COUNT(generated); i++)
        if (same(name, generated[i].name))
            return generated[i].proof ?: "";
    return NULL;
}

bool is_generated_folder(int parent, const char *name)
{
    const char *proof = generated_folder_proof(name);
    return proof && (!*proof || holds(parent, name, proof));
}
