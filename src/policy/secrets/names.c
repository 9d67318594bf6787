#include "policy/secrets/names.h"

typedef struct {
    const char *name;
    SecretFormat format;
    const char *folder; /* in which alone it counts, or NULL */
} KnownName;

static const KnownName known_names[] = {
    {".dev.vars", SECRET_DOTENV},
    {".flaskenv", SECRET_DOTENV},
    {".netrc", SECRET_NETRC},
    {".npmrc", SECRET_INI},
    {".pypirc", SECRET_INI},
    {".yarnrc.yml", SECRET_INI},
    {".git-credentials", SECRET_WHOLE},
    {".pgpass", SECRET_WHOLE},
    {".aws", SECRET_WHOLE},
    {"terraform.tfstate.d", SECRET_WHOLE},
    {".mcp.json", SECRET_JSON},
    {"mcp.json", SECRET_JSON},
    {"opencode.json", SECRET_JSON},
    {"opencode.jsonc", SECRET_JSON},
    {"settings.json", SECRET_JSON, ".claude"},
    {"settings.local.json", SECRET_JSON, ".claude"},
    {"settings.json", SECRET_JSON, ".gemini"},
    {"settings.json", SECRET_JSON, ".vscode"},
    {"settings.json", SECRET_JSON, ".zed"},
    {"config.toml", SECRET_INI, ".codex"},
};

const char *const usual_secret_names[] = {
    ".env",
    ".env.local",
    ".env.development",
    ".env.development.local",
    ".env.production",
    ".env.production.local",
    ".env.staging",
    ".env.test",
    ".envrc",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".aws",
    ".mcp.json",
    "opencode.json",
    "terraform.tfstate",
    "terraform.tfstate.backup",
};
const size_t usual_secret_name_count = COUNT(usual_secret_names);

SecretFormat secret_format_of(const char *folder, const char *name)
{
    /* This runs for every entry that the survey reads, so first letters are compared in line. */
    for (const KnownName *known = known_names; known < known_names + COUNT(known_names); known++)
        if (*name == *known->name && same(name, known->name) &&
            (!known->folder || same(folder, known->folder)))
            return known->format;
    if (starts_with(name, ".env") || ends_with(name, ".env"))
        return SECRET_DOTENV;
    const char *state = strstr(name, ".tfstate");
    if (state && (same(state, ".tfstate") || ends_with(state, ".backup")))
        return SECRET_WHOLE;
    return SECRET_NONE;
}
