#include "policy/git/wrapper/signing.h"

#include <strings.h>

#include "base/path.h"
#include "policy/git/wrapper/wrapper.h"
#include "policy/inspect.h"

#define GPG_SCRIPT SCRIPT_FOLDER "/gpg-with-agent"
#define GPG_KEYS "/run/hutch/gnupg"

enum {
    MAX_PUBLIC_KEY_SIZE = 16 * 1024
};

static const char gpg_body[] = {
#include "policy/git/wrapper/gpg.sh.h"
    0};

static const char *const public_keyrings[] = {"pubring.kbx", "pubring.gpg", "public-keys.d"};
static const char *const sign_keys[] = {"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated"};

typedef struct {
    View *view;
    const Config *user;
    const Config *local;
    Buf *settings;
} Signer;

static bool is_on(const Config *config, const char *key)
{
    static const char *const words[] = {"false", "no", "off", "0", ""};
    const Entry *entry = config_find(config, key);
    for (size_t at = 0; entry && entry->setting.value && at < COUNT(words); at++)
        if (strcasecmp(entry->setting.value, words[at]) == 0)
            return false;
    return entry;
}

static const char *value_of(const Signer *signer, const char *key)
{
    const Entry *entry = config_find(signer->local, key) ?: config_find(signer->user, key);
    return entry && entry->setting.value ? entry->setting.value : "";
}

static void copy_setting(const Signer *signer, const char *key)
{
    const Entry *entry = config_find(signer->user, key);
    if (entry)
        setting_write(signer->settings, &entry->setting);
}

static bool passes_socket(const Mount *rule)
{
    return rule->origin == FROM_USER && rule->flags & MOUNT_IS_SOCKET;
}

/* Both give the socket's place inside, or NULL if it was not passed. */
static const char *find_ssh_agent(View *view)
{
    const char *named = view_variable(view, "SSH_AUTH_SOCK");
    Resolved agent;
    if (!named || *named != '/' || !resolve_path(view->arena, named, &agent))
        return NULL;
    vec_each (rule, &view->rules)
        if (passes_socket(rule) && same(rule->source, agent.real))
            return rule->target;
    return NULL;
}

static const char *find_gpg_agent(const View *view)
{
    static const char *const names[] = {"S.gpg-agent", "S.gpg-agent.extra"};
    vec_each (rule, &view->rules)
        if (passes_socket(rule) && is_one_of(path_name(rule->source), names, COUNT(names)))
            return rule->target;
    return NULL;
}

static bool is_public_key(const char *text)
{
    return starts_with(text, "ssh-") || starts_with(text, "ecdsa-") ||
           starts_with(text, "sk-ssh-") || starts_with(text, "sk-ecdsa-");
}

/* The setting names the key's file, which is not inside, or that of its private half. */
static const char *read_public_key(View *view, const char *setting)
{
    const char *path = config_path(view, setting, NULL);
    Resolved file;
    if (!path ||
        !inspect_path(view,
                      ends_with(path, ".pub") ? path : arena_printf(view->arena, "%s.pub", path),
                      &file))
        return NULL;
    char *text = inspect_file(view, file.real, MAX_PUBLIC_KEY_SIZE);
    char *key = next_line(&text);
    if (!key || !is_public_key(key) || !strchr(key, ' '))
        return NULL;
    char *data = strchr(key, ' ') + 1;
    data[strcspn(data, " ")] = '\0';
    return strchr(key, '\'') ? NULL : key;
}

static bool use_ssh_agent(const Signer *signer)
{
    View *view = signer->view;
    view->git.ssh_agent = find_ssh_agent(view);
    if (!view->git.ssh_agent)
        return false;
    /* Only a variable outranks a path in the repository's own file. */
    const char *key = read_public_key(view, value_of(signer, "user.signingkey"));
    if (key)
        view_set_variable(view, "GIT_CONFIG_PARAMETERS",
                          arena_printf(view->arena, "'user.signingkey=key::%s'", key));
    else if (!*value_of(signer, "user.signingkey"))
        buf_puts(signer->settings, "[gpg \"ssh\"]\n\tdefaultKeyCommand = ssh-add -L\n");
    return true;
}

static void show_public_keyrings(View *view)
{
    const char *home = view_variable(view, "GNUPGHOME");
    home = home && *home == '/' ? home : path_join(view->arena, view->home, ".gnupg");
    for (size_t at = 0; at < COUNT(public_keyrings); at++) {
        Resolved keys;
        if (!inspect_path(view, path_join(view->arena, home, public_keyrings[at]), &keys) ||
            view_is_steered(view, &keys))
            continue;
        /* It comes with --socket, so it is the user's rule, and reaches into the hidden folder. */
        view_add(view, (Mount){.kind = MOUNT_READ,
                               .flags = MOUNT_AS_OWNER |
                                        (S_ISDIR(keys.info.st_mode) ? MOUNT_IS_FOLDER : 0),
                               .target = path_join(view->arena, GPG_KEYS, public_keyrings[at]),
                               .source = keys.real,
                               .origin = FROM_USER,
                               .reason = "the public keys for the agent that --socket passes"});
    }
}

static bool use_gpg_agent(const Signer *signer)
{
    View *view = signer->view;
    const char *socket = find_gpg_agent(view);
    if (!socket)
        return false;
    show_public_keyrings(view);
    AUTO_BUF Buf script = {0};
    buf_puts(&script, "#!/bin/sh\n");
    script_add_variable(&script, "agent", socket);
    buf_puts(&script, gpg_body);
    view->arena->failed |= script.failed;
    view_add_file(view, GPG_SCRIPT, arena_copy(view->arena, buf_text(&script)),
                  "signs with the agent that --socket passes");
    buf_puts(signer->settings, "[gpg]\n\tprogram = " GPG_SCRIPT "\n");
    return true;
}

static bool use_agent(const Signer *signer)
{
    const char *format = value_of(signer, "gpg.format");
    if (!policy_has(signer->view->policy, OPT_SOCKET))
        return false;
    return same(format, "ssh") ? use_ssh_agent(signer)
                               : !same(format, "x509") && use_gpg_agent(signer);
}

void signing_add(View *view, const Config *user, const Config *local, Buf *settings)
{
    Signer signer = {view, user, local, settings};
    if (is_on(user, sign_keys[0]) && !config_find(local, sign_keys[0]))
        view->git.signing = SIGNING_PREFERRED;
    for (size_t at = 0; at < COUNT(sign_keys); at++)
        if (is_on(local, sign_keys[at]))
            view->git.signing = SIGNING_REQUIRED;

    view->git.has_agent = use_agent(&signer);
    if (!view->git.has_agent)
        return;
    copy_setting(&signer, "gpg.format");
    copy_setting(&signer, "user.signingkey");
    for (size_t at = 0; at < COUNT(sign_keys); at++)
        copy_setting(&signer, sign_keys[at]);
}
