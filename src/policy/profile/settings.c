#include "policy/profile/settings.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/json.h"
#include "base/path.h"
#include "base/redact.h"
#include "base/text.h"
#include "policy/host.h"
#include "policy/inspect.h"
#include "policy/secrets/mask.h"
#include "policy/secrets/secrets.h"

enum {
    MAX_FILE_SIZE = 1024 * 1024,
    MAX_ENTRIES = 100000, /* below one folder */
};

SecretFormat settings_format(const char *name)
{
    if (ends_with(name, ".json") || ends_with(name, ".jsonc"))
        return SECRET_JSON;
    return ends_with(name, ".toml") ? SECRET_TOML : SECRET_NONE;
}

/* Returns 1 if the file holds credentials, else 0 or -1. */
static int read_masked(const char *real, SecretFormat format, Buf *masked, Error *err)
{
    AUTO_BUF Buf content = {0};
    AUTO_BUF Buf text = {0};
    if (read_file_at(AT_FDCWD, real, &content, MAX_FILE_SIZE) < 0)
        return fail_errno_as(err, "policy", "copy the settings %s", real);
    if (!text_add_decoded(&text, buf_text(&content), content.size) ||
        strlen(buf_text(&text)) != text.size)
        return fail(err, "policy", "the settings %s are neither UTF-8 nor UTF-16", real);
    mask_text(masked, buf_text(&text), format);
    return text.failed || masked->failed ? fail_memory(err)
                                         : !same(buf_text(masked), buf_text(&text));
}

/* Claude Code lets "env" override its environment, where a secret has its placeholder. */
static void drop_secret_variables(const Policy *policy, Buf *text)
{
    AUTO_JSON json_t *settings = json_loads(buf_text(text), 0, NULL);
    json_t *variables = json_object_get(settings, "env");
    size_t count = json_object_size(variables);
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe (variables, next, name, value) {
        if (policy_has_secret(policy, name))
            json_object_del(variables, name);
    }
    if (json_object_size(variables) < count) {
        buf_resize(text, 0);
        json_add(text, settings, true);
    }
}

const char *settings_copy(View *view, const char *real, SecretFormat format, Error *err)
{
    AUTO_BUF Buf text = {0};
    if (read_masked(real, format, &text, err) < 0)
        return NULL;
    if (format == SECRET_JSON)
        drop_secret_variables(view->policy, &text);
    view->arena->failed |= text.failed;
    return arena_copy(view->arena, buf_text(&text));
}

/* Beside the names that projects use, skills keep files like config.json and token.json. */
static SecretFormat format_in(const char *folder, const char *name)
{
    if (same(folder, ".git") && same(name, "config"))
        return SECRET_INI;
    bool is_likely = starts_with(name, "config.") || name_is_secret(name);
    return secret_format_of(folder, name) ?: is_likely ? settings_format(name) : SECRET_NONE;
}

static void mask_entry(View *view, const char *folder, const char *name, SecretFormat format)
{
    Resolved path;
    /* A link leads only to what some rule shows anyway. */
    if (!resolve_below(view->arena, folder, name, &path) || path.link_count > 0)
        return;
    AUTO_BUF Buf masked = {0};
    Error ignored;
    int found = format == SECRET_WHOLE || format == SECRET_ENTRIES
                    ? -1
                    : read_masked(path.real, format, &masked, &ignored);
    if (found > 0)
        view_stand_in(view, &path, buf_text(&masked), SECRET_MASK_REASON);
    else if (found < 0)
        view_guard(view, &path, MOUNT_HIDE, FROM_GUARD, "may hold credentials");
}

/* Adds the subfolders to `folders`. Returns how many entries there are. */
static size_t mask_entries(View *view, const char *folder, Strings *folders)
{
    const char *own_name = path_name(folder);
    AUTO_DIR DIR *listing = inspect_folder(folder);
    size_t count = 0;
    for (const struct dirent *entry;
         listing && count <= MAX_ENTRIES && (entry = host_next_entry(listing, folder)); count++) {
        const char *name = entry->d_name;
        SecretFormat format = format_in(own_name, name);
        if (format && (format >= SECRET_ENTRIES || !entry_is(listing, entry, DT_DIR)))
            mask_entry(view, folder, name, format);
        else if (entry_is(listing, entry, DT_DIR) && !same(own_name, ".git") &&
                 !same(name, "node_modules") && !same(name, "site-packages"))
            vec_push(folders, path_join(view->arena, folder, name));
    }
    return count;
}

bool settings_mask_folder(View *view, const char *real)
{
    AUTO_VEC Strings folders = {0};
    vec_push(&folders, real);
    size_t count = 0;
    for (size_t next = 0; next < folders.count && count <= MAX_ENTRIES; next++)
        count += mask_entries(view, folders.items[next], &folders);
    view->arena->failed |= folders.failed;
    if (count > MAX_ENTRIES)
        view_warn(view,
                  "--settings %s is left out: it has too many files to search for credentials; "
                  "--read shows it as it is",
                  view_quote(view, real));
    return count <= MAX_ENTRIES;
}
