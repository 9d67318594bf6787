#include "policy/secrets/names.h"

typedef struct {
    const char *name;
    SecretFormat format;
    const char *folder; /* in which alone it counts, or NULL */
} KnownName;

static const KnownName known_names[] = {
    {".dev.vars", SECRET_DOTENV},
    {".flaskenv", SECRET_DOTENV},
    {".envrc", SECRET_INI},
    {".netrc", SECRET_NETRC},
    {".npmrc", SECRET_INI},
    {".pypirc", SECRET_INI},
    {".yarnrc.yml", SECRET_INI},
    {".git-credentials", SECRET_WHOLE},
    {".pgpass", SECRET_WHOLE},
    {".aws", SECRET_ENTRIES},
    {"terraform.tfstate.d", SECRET_WHOLE},
    {".claude.json", SECRET_JSON},
    {".mcp.json", SECRET_JSON},
    {"mcp.json", SECRET_JSON},
    {"opencode.json", SECRET_JSON},
    {"opencode.jsonc", SECRET_JSON},
    {"settings.json", SECRET_JSON, ".claude"},
    {"settings.local.json", SECRET_JSON, ".claude"},
    {"settings.json", SECRET_JSON, ".gemini"},
    {"settings.json", SECRET_JSON, ".vscode"},
    {"settings.json", SECRET_JSON, ".zed"},
    {"config.toml", SECRET_TOML, ".codex"},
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

/* These are made to be committed, and a command has to be able to edit them. */
static bool is_template(const char *name)
{
    static const char *const words[] = {"example", "sample", "template", ".dist", ".schema"};
    for (size_t at = 0; at < COUNT(words); at++)
        if (strstr(name, words[at]))
            return true;
    return false;
}

SecretFormat secret_format_of(const char *folder, const char *name)
{
    for (const KnownName *known = known_names; known < known_names + COUNT(known_names); known++)
        if (same(name, known->name) && (!known->folder || same(folder, known->folder)))
            return known->format;
    if (starts_with(name, ".env") || ends_with(name, ".env"))
        return is_template(name)          ? SECRET_NONE
               : ends_with(name, ".json") ? SECRET_JSON
                                          : SECRET_DOTENV;
    const char *terraform = strstr(name, ".tf");
    if (!terraform)
        return SECRET_NONE;
    if (same(terraform, ".tfstate") ||
        (starts_with(terraform, ".tfstate.") && ends_with(name, ".backup")))
        return SECRET_WHOLE;
    return same(terraform, ".tfvars") ? SECRET_INI : SECRET_NONE;
}
