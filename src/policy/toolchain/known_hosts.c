#include "policy/toolchain/known_hosts.h"

#include <fnmatch.h>
#include <sha1.h>

#include "base/text.h"
#include "policy/network/network.h"
#include "policy/toolchain/cache_parts.h"

#define SYSTEM_LIST "/etc/ssh/ssh_known_hosts"
#define BLANK " \t\r"

enum {
    PORT_SSH = 22,
    MAX_LIST_SIZE = 1 * MIB,
    MAX_NAMED_HOSTS = 64,
};

/* One line; see sshd(8). */
typedef struct {
    const char *marker; /* "@cert-authority ", "@revoked " or "" */
    const char *hosts;
    const char *type;
    const char *key;
} KnownKey;

static const char *take_field(Arena *arena, const char **line)
{
    const char *start = *line + strspn(*line, BLANK);
    *line = start + strcspn(start, BLANK);
    return arena_slice(arena, start, (size_t)(*line - start));
}

static bool parse_line(Arena *arena, const char *line, KnownKey *out)
{
    const char *first = take_field(arena, &line);
    out->marker = *first == '@' ? arena_printf(arena, "%s ", first) : "";
    out->hosts = *first == '@' ? take_field(arena, &line) : first;
    out->type = take_field(arena, &line);
    out->key = take_field(arena, &line);
    return *first != '#' && *out->key;
}

/* One of the two rounds of HMAC, for a key that is no longer than a block. */
static void hash_with_key(const Buf *key, uint8_t pad, const void *data, size_t size, uint8_t *out)
{
    uint8_t block[SHA1_BLOCK_LENGTH];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (i < key->size ? (uint8_t)key->data[i] : 0) ^ pad;
    SHA1_CTX state;
    SHA1Init(&state);
    SHA1Update(&state, block, sizeof block);
    SHA1Update(&state, data, size);
    SHA1Final(out, &state);
}

/* With HashKnownHosts, a name is stored as |1|SALT|HMAC-SHA1, both in base64. */
static bool matches_hash(Arena *arena, const char *hashed, const char *name)
{
    AUTO_BUF Buf salt = {0};
    AUTO_BUF Buf wanted = {0};
    const char *rest = hashed + strlen("|1|");
    if (!base64_add_decoded(&salt, next_word(arena, &rest, '|')) || !rest ||
        !base64_add_decoded(&wanted, rest) || wanted.size != SHA1_DIGEST_LENGTH)
        return false;
    uint8_t digest[SHA1_DIGEST_LENGTH];
    hash_with_key(&salt, 0x36, name, strlen(name), digest);
    hash_with_key(&salt, 0x5c, digest, sizeof digest, digest);
    return memcmp(digest, wanted.data, sizeof digest) == 0;
}

/* In ssh's patterns a bracket is no wildcard, so fnmatch gets both texts without them. */
static const char *without_brackets(Arena *arena, const char *text)
{
    const char *end = *text == '[' ? strchr(text, ']') : NULL;
    return end ? arena_printf(arena, "%.*s %s", (int)(end - text - 1), text + 1, end + 1) : text;
}

static bool matches(Arena *arena, const char *hosts, const char *name)
{
    if (starts_with(hosts, "|1|"))
        return matches_hash(arena, hosts, name);
    bool is_match = false;
    name = without_brackets(arena, name);
    for (const char *pattern; (pattern = next_word(arena, &hosts, ','));) {
        bool is_negated = *pattern == '!';
        if (fnmatch(without_brackets(arena, pattern + is_negated), name, FNM_CASEFOLD) != 0)
            continue;
        if (is_negated)
            return false;
        is_match = true;
    }
    return is_match;
}

/* For HOST or [HOST]:PORT, as ssh writes them. */
static bool is_allowed(Arena *arena, const Rules *rules, const char *name)
{
    const char *end = *name == '[' ? strstr(name, "]:") : NULL;
    const char *host = end ? arena_slice(arena, name + 1, (size_t)(end - name - 1)) : name;
    Endpoint target = {0};
    if (!endpoint_parse_host(host, strlen(host), &target))
        return false;
    target.port = end ? decimal_parse(end + 2, strlen(end + 2), PORT_MAX) : PORT_SSH;
    return target.port > 0 && rules_judge(rules, &target).kind == VERDICT_ALLOWED;
}

/* Hashes and patterns can only be tried against the hosts that the rules name in full. */
static void list_named_hosts(Arena *arena, const Rules *rules, Strings *names)
{
    vec_each (rule, &rules->allow) {
        const char *host = rule->name ?: arena_copy(arena, address_text(rule->range).text);
        const char *name = rule->port == PORT_SSH || rule->port == PORT_ANY
                               ? host
                               : arena_printf(arena, "[%s]:%d", host, rule->port ?: PORT_HTTPS);
        if (names->count < MAX_NAMED_HOSTS && !strings_contain(names, name) &&
            is_allowed(arena, rules, name))
            vec_push(names, name);
    }
}

static void add_key(Buf *out, const KnownKey *known, const char *name)
{
    buf_printf(out, "%s%s %s %s\n", known->marker, name, known->type, known->key);
}

static void filter_line(Buf *out, const char *line, const Rules *rules, const Strings *named)
{
    AUTO_ARENA Arena arena = {0};
    KnownKey known;
    if (!parse_line(&arena, line, &known))
        return;
    /* A revocation holds for every host that comes with this key, whichever rule allows it. */
    if (same(known.marker, "@revoked ")) {
        add_key(out, &known, "*");
        return;
    }
    vec_each (name, named)
        if (matches(&arena, known.hosts, *name))
            add_key(out, &known, *name);
    const char *hosts = known.hosts;
    for (const char *name; (name = next_word(&arena, &hosts, ','));)
        if (!strings_contain(named, name) && is_allowed(&arena, rules, name))
            add_key(out, &known, name);
}

void known_hosts_filter(Buf *out, const char *text, const Rules *rules)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings named = {0};
    list_named_hosts(&arena, rules, &named);
    for (const char *line; (line = next_word(&arena, &text, '\n'));)
        filter_line(out, line, rules, &named);
    out->failed |= arena.failed || named.failed;
}

/* Without a port, a rule allows only the web's. */
static bool names_a_port(const Rules *rules)
{
    vec_each (rule, &rules->allow)
        if (rule->port != 0)
            return true;
    return false;
}

void known_hosts_add(View *view)
{
    AUTO_RULES Rules rules = {0};
    Error ignored; /* network_add has checked the rules */
    if (!policy_has(view->policy, OPT_ALLOW_HOST) ||
        rules_add_policy(&rules, view->policy, &ignored) < 0 || !names_a_port(&rules))
        return;
    const char *lists[] = {SYSTEM_LIST, path_join(view->arena, view->home, ".ssh/known_hosts")};
    AUTO_BUF Buf keys = {0};
    for (size_t i = 0; i < COUNT(lists); i++)
        known_hosts_filter(&keys, read_settings(view, lists[i], MAX_LIST_SIZE), &rules);
    view->arena->failed |= keys.failed;
    if (keys.size > 0)
        view_add_file(view, SYSTEM_LIST, arena_copy(view->arena, buf_text(&keys)),
                      "the known SSH keys of the allowed hosts");
}
