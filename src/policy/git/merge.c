#include "policy/git/merge.h"

#include <ctype.h>

typedef enum {
    ANY_VALUE,
    PLAIN_URL,
    IN_NEW_REPOSITORY, /* harmless, but in one of the user's it would change how git behaves */
} Condition;

/* "*" stands for a subsection. */
static const struct {
    const char *key;
    Condition condition;
} allowed[] = {
    {"branch.*.description"},
    {"branch.*.merge"},
    {"branch.*.rebase"},
    {"branch.*.remote", PLAIN_URL},
    {"branch.*.pushremote", PLAIN_URL},
    {"remote.*.url", PLAIN_URL},
    {"remote.*.pushurl", PLAIN_URL},
    {"remote.*.fetch"},
    {"remote.*.tagopt"},
    {"submodule.*.url", PLAIN_URL},
    {"submodule.*.active"},
    {"submodule.*.branch"},
    {"submodule.active"},
    {"core.sparsecheckout"},
    {"core.sparsecheckoutcone"},
    {"index.sparse"},
    {"extensions.worktreeconfig"},
    {"core.repositoryformatversion"},
    {"lfs.repositoryformatversion"},
    {"core.autocrlf", IN_NEW_REPOSITORY},
    {"core.bare", IN_NEW_REPOSITORY},
    {"core.eol", IN_NEW_REPOSITORY},
    {"core.filemode", IN_NEW_REPOSITORY},
    {"core.ignorecase", IN_NEW_REPOSITORY},
    {"core.logallrefupdates", IN_NEW_REPOSITORY},
    {"core.precomposeunicode", IN_NEW_REPOSITORY},
    {"core.symlinks", IN_NEW_REPOSITORY},
    {"advice.detachedhead", IN_NEW_REPOSITORY},
    {"extensions.objectformat", IN_NEW_REPOSITORY},
    {"extensions.refstorage", IN_NEW_REPOSITORY},
    {"gc.auto", IN_NEW_REPOSITORY},
    {"commit.gpgsign", IN_NEW_REPOSITORY},
    {"core.quotepath", IN_NEW_REPOSITORY},
    {"init.defaultbranch", IN_NEW_REPOSITORY},
    {"pull.ff", IN_NEW_REPOSITORY},
    {"pull.rebase", IN_NEW_REPOSITORY},
    {"remote.*.partialclonefilter", IN_NEW_REPOSITORY},
    {"remote.*.promisor", IN_NEW_REPOSITORY},
    {"user.email", IN_NEW_REPOSITORY},
    {"user.name", IN_NEW_REPOSITORY},
};

/* One configuration's settings by key, and within a key in their order. */
typedef VEC(const Setting *) Sorted;

typedef struct {
    const Setting *const *first;
    size_t count;
} Values;

typedef struct {
    const Setting *key;
    Values values; /* none if the key was removed */
    bool passes;
    bool is_written;
} Change;

typedef VEC(Change) Changes;

static int compare_sections(const Setting *a, const Setting *b)
{
    return strcmp(a->section, b->section)
               ?: (a->subsection != NULL) - (b->subsection != NULL)
               ?: strcmp(a->subsection ?: "", b->subsection ?: "");
}

static int compare_keys(const Setting *a, const Setting *b)
{
    return compare_sections(a, b) ?: strcmp(a->name, b->name);
}

static int compare_in_order(const void *left, const void *right)
{
    const Setting *a = *(const Setting *const *)left;
    const Setting *b = *(const Setting *const *)right;
    return compare_keys(a, b) ?: (a > b) - (a < b);
}

typedef struct {
    Settings settings;
    Sorted sorted;
    bool is_whole;
} Parsed;

static void parsed_free(Parsed *parsed)
{
    vec_free(&parsed->settings);
    vec_free(&parsed->sorted);
}

static Parsed parse(Arena *arena, const char *text)
{
    Parsed parsed = {0};
    parsed.is_whole = settings_parse(arena, text, &parsed.settings);
    vec_each (setting, &parsed.settings)
        arena->failed |= !vec_push(&parsed.sorted, setting);
    vec_sort(&parsed.sorted, compare_in_order);
    return parsed;
}

static Values values_of(const Parsed *parsed, const Setting *key)
{
    const Sorted *sorted = &parsed->sorted;
    size_t low = 0;
    for (size_t high = sorted->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_keys(sorted->items[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t end = low;
    while (end < sorted->count && compare_keys(sorted->items[end], key) == 0)
        end++;
    return (Values){end > low ? &sorted->items[low] : NULL, end - low};
}

static bool same_values(Values a, Values b)
{
    for (size_t i = 0; a.count == b.count && i < a.count; i++) {
        const char *left = a.first[i]->value;
        const char *right = b.first[i]->value;
        if (left && right ? !same(left, right) : left != right)
            return false;
    }
    return a.count == b.count;
}

/* No remote helper ("ext::", or a scheme of its own), no option for ssh, and no password. */
static bool is_plain_url(const char *url, bool may_have_password)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git://", "file://"};
    for (const char *at = url; *at; at++)
        if (iscntrl((unsigned char)*at) || strchr("`$;|&<>\"\\", *at))
            return false;
    const char *rest = url;
    for (size_t i = 0; i < COUNT(schemes); i++)
        if (starts_with(url, schemes[i]))
            rest += strlen(schemes[i]);
    const char *login_end = memchr(rest, '@', strcspn(rest, "/"));
    if (login_end && (login_end[1] == '-' ||
                      (!may_have_password && memchr(rest, ':', (size_t)(login_end - rest)))))
        return false;
    return *rest != '-' && (rest != url || !(strstr(url, "::") || strstr(url, "://")));
}

static bool may_name_a_program(const Change *change)
{
    static const char *const sections[] = {
        "alias",      "browser", "bundle",   "credential",  "diff",     "difftool", "filter",
        "gpg",        "guitool", "help",     "hook",        "http",     "imap",     "include",
        "includeif",  "init",    "instaweb", "interactive", "lfs",      "man",      "merge",
        "mergetool",  "pager",   "protocol", "sendemail",   "sequence", "tar",      "trailer",
        "uploadpack", "url",     "web"};
    static const char *const parts[] = {"askpass", "attributes", "bundle",   "cmd",  "command",
                                        "editor",  "fsmonitor",  "hook",     "pack", "pager",
                                        "proxy",   "server",     "template", "vcs"};
    bool found = is_one_of(change->key->section, sections, COUNT(sections));
    for (size_t i = 0; i < COUNT(parts); i++)
        found |= strstr(change->key->name, parts[i]) != NULL;
    for (size_t i = 0; i < change->values.count; i++)
        found |= starts_with(change->values.first[i]->value ?: "", "!");
    return found;
}

static bool is_allowed(Arena *arena, const ConfigMerge *merge, const Change *change)
{
    const Setting *key = change->key;
    const char *name =
        arena_printf(arena, "%s%s.%s", key->section, key->subsection ? ".*" : "", key->name);
    if (same(name, "core.worktree"))
        return change->values.count == 0 ||
               (merge->own_tree && change->values.count == 1 &&
                same(change->values.first[0]->value ?: "", merge->own_tree));
    size_t row = 0;
    while (row < COUNT(allowed) && !same(allowed[row].key, name))
        row++;
    if (row == COUNT(allowed))
        return merge->trust == TRUST_MOSTLY_HOSTS && !may_name_a_program(change);
    /* A remote's name ends up on the command line of git's own children. */
    if (key->subsection && *key->subsection == '-')
        return false;
    for (size_t i = 0; allowed[row].condition == PLAIN_URL && i < change->values.count; i++)
        if (!is_plain_url(change->values.first[i]->value ?: "-",
                          merge->trust == TRUST_MOSTLY_HOSTS))
            return false;
    return allowed[row].condition != IN_NEW_REPOSITORY || merge->trust != TRUST_LITTLE;
}

/*
 * Adds the keys of `side` that the sandbox has changed; for the base, only those it has removed.
 * A change that the host has made too needs no writing.
 */
static void find_changes(const Parsed *side, const Parsed *base, const Parsed *theirs,
                         const Parsed *host, Changes *out)
{
    for (size_t at = 0; at < side->sorted.count;) {
        const Setting *key = side->sorted.items[at];
        Values values = values_of(theirs, key);
        bool is_changed =
            side == base ? values.count == 0 : !same_values(values, values_of(base, key));
        if (is_changed && !same_values(values, values_of(host, key)))
            vec_push(out, (Change){key, values});
        at += values_of(side, key).count;
    }
}

static int compare_changes(const void *a, const void *b)
{
    return compare_keys(((const Change *)a)->key, ((const Change *)b)->key);
}

static Change *change_of(const Changes *changes, const Setting *key, bool all)
{
    Change *found = changes->count == 0 ? NULL
                                        : bsearch(&(Change){key}, changes->items, changes->count,
                                                  sizeof(Change), compare_changes);
    return found && (all || found->passes) ? found : NULL;
}

static void end_line(Buf *out)
{
    if (out->size > 0 && out->data[out->size - 1] != '\n')
        buf_putc(out, '\n');
    /* A backslash at the end of the host's text would join what is added to its last value. */
    const char *tail = buf_text(out) + out->size - MIN(out->size, strlen("\\\r\n"));
    if (ends_with(tail, "\\\n") || ends_with(tail, "\\\r\n"))
        buf_putc(out, '\n');
}

static void write_values(Buf *out, Change *change)
{
    for (size_t i = 0; !change->is_written && i < change->values.count; i++) {
        end_line(out);
        setting_write_line(out, change->values.first[i]);
    }
    change->is_written = true;
}

/* Copies the host's text, with each changed key where it stood. A header left bare is dropped. */
static void rewrite(const char *text, const Settings *settings, const Changes *changes, bool all,
                    Buf *out)
{
    size_t copied = 0;
    for (size_t first = 0, end = 0; first < settings->count; first = end) {
        size_t header = settings->items[first].header;
        buf_add(out, text + copied, header - copied);
        copied = header;
        size_t before_header = out->size;
        bool is_bare = true;
        for (; end < settings->count && settings->items[end].header == header; end++) {
            const Setting *setting = &settings->items[end];
            Change *change = change_of(changes, setting, all);
            buf_add(out, text + copied, (change ? setting->start : setting->end) - copied);
            copied = setting->end;
            is_bare &= change && change->values.count == 0;
            if (change) {
                end_line(out);
                write_values(out, change);
            }
        }
        if (is_bare)
            buf_resize(out, MIN(before_header, out->size));
    }
    buf_puts(out, text + copied);
}

static void apply(const char *text, const Parsed *host, const Changes *changes, bool all, Buf *out)
{
    vec_each (change, changes)
        change->is_written = false;
    rewrite(text, &host->settings, changes, all, out);
    const Setting *open_section = NULL;
    vec_each (change, changes) {
        if (change->is_written || change->values.count == 0 || !(all || change->passes))
            continue;
        end_line(out);
        if (!open_section || compare_sections(open_section, change->key) != 0)
            setting_write_header(out, open_section = change->key);
        write_values(out, change);
    }
}

static bool has_format(const Parsed *parsed)
{
    return values_of(parsed, &(Setting){"core", NULL, "repositoryformatversion"}).count > 0;
}

void config_merge(Arena *arena, const ConfigMerge *merge, Buf *passed, Buf *whole,
                  Strings *held_keys)
{
    CLEANUP(parsed_free) Parsed base = parse(arena, merge->base);
    CLEANUP(parsed_free) Parsed theirs = parse(arena, merge->theirs);
    CLEANUP(parsed_free) Parsed host = parse(arena, merge->host);
    AUTO_VEC Changes changes = {0};
    find_changes(&theirs, &base, &theirs, &host, &changes);
    find_changes(&base, &base, &theirs, &host, &changes);
    vec_sort(&changes, compare_changes);

    /* A file that was emptied or damaged has not removed the user's remotes on purpose. */
    bool is_sound = theirs.is_whole && host.is_whole && (has_format(&theirs) || !has_format(&base));
    vec_each (change, &changes) {
        const Setting *key = change->key;
        change->passes = is_sound && same_values(values_of(&host, key), values_of(&base, key)) &&
                         is_allowed(arena, merge, change);
        if (!change->passes)
            vec_push(held_keys,
                     arena_printf(arena, "%s%s%s.%s", key->section, key->subsection ? "." : "",
                                  key->subsection ?: "", key->name));
    }
    apply(merge->host, &host, &changes, false, passed);
    apply(merge->host, &host, &changes, true, whole);
    arena->failed |= changes.failed || held_keys->failed || passed->failed || whole->failed;
}
