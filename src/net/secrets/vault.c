#include "net/secrets/vault.h"

#include <fcntl.h>
#include <sys/random.h>

#include "base/io.h"
#include "base/pack.h"
#include "base/replace.h"
#include "net/messages.h"
#include "net/secrets/placeholder.h"
#include "net/secrets/source.h"
#include "os/thread.h"
#include "os/wakeup.h"
#include "policy/variable.h"

#define SEED_FILE "placeholders"

enum {
    SEED_SIZE = 32,
    /* However a sandbox or a server behaves, a source is not asked again sooner than this. */
    REST_US = 1000 * 1000,
};

typedef struct {
    const SecretSource *secret;
    Buf placeholder;
    Buf first_value; /* which is what the caller's variables may hold */
    /* The thread's, once there is one. */
    Buf value;
    uint64_t read_us;
    bool was_refused;
    bool has_failed;
    Error failure;
} Entry;

struct Vault {
    const TlsPlan *plan;
    int ends[2]; /* ours and the relay's */
    Wakeup stop;
    pthread_t thread;
    bool has_thread;
    size_t count;
    Entry *entries;
};

static int read_again(const Vault *vault, Entry *entry)
{
    AUTO_WIPE Buf value = {0};
    entry->has_failed = source_read(&vault->plan->secrets, entry->secret, vault->stop.fd, &value,
                                    &entry->failure) < 0;
    entry->read_us = now_us();
    entry->was_refused = false;
    if (entry->has_failed)
        return -1;
    Buf old = entry->value;
    entry->value = value;
    value = old;
    return 0;
}

/* 0 if it never expires. */
static uint64_t expiry_us(const Entry *entry)
{
    uint64_t lifetime_us = entry->secret->lifetime_us;
    if (!lifetime_us)
        return 0;
    return entry->read_us +
           (entry->has_failed || entry->was_refused ? REST_US : MAX(lifetime_us, REST_US));
}

static void answer(Vault *vault, SecretQuestion question)
{
    Entry *entry = &vault->entries[question.index];
    entry->was_refused |= question.was_refused;
    if (expiry_us(entry) && expiry_us(entry) <= now_us())
        read_again(vault, entry);

    AUTO_WIPE Buf out = {0};
    buf_room(&out, SECRET_MAX_ANSWER);
    pack_number(&out, question.index);
    pack_number(&out, expiry_us(entry));
    pack_text(&out, buf_text(&entry->value));
    pack_text(&out, entry->has_failed ? entry->failure.message : NULL);
    while (send(vault->ends[0], out.data, out.size, MSG_DONTWAIT) < 0 &&
           (errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM) &&
           !wait_readable(vault->stop.fd, -1, 1))
        continue;
}

static void *serve(void *context)
{
    Vault *vault = context;
    SecretQuestion question;
    while (wait_readable(vault->ends[0], vault->stop.fd, -1) == WAIT_READY)
        if (recv(vault->ends[0], &question, sizeof question, MSG_DONTWAIT) == sizeof question &&
            question.index < vault->count)
            answer(vault, question);
    return NULL;
}

/* Darwin's own limit for a datagram is 2 KiB. */
static int make_sockets(int ends[2])
{
    int size = 8 * SECRET_MAX_ANSWER;
    if (socket_pair(SOCK_DGRAM, ends) < 0)
        return -1;
    best_effort(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &size, sizeof size));
    best_effort(setsockopt(ends[1], SOL_SOCKET, SO_RCVBUF, &size, sizeof size));
    return 0;
}

Vault *vault_new(Error *err)
{
    Vault *vault = malloc(sizeof *vault);
    if (!vault) {
        fail_memory(err);
        return NULL;
    }
    *vault = (Vault){.ends = {-1, -1}};
    if (wakeup_open(&vault->stop) == 0 && make_sockets(vault->ends) == 0)
        return vault;
    fail_errno(err, "make the relay's sockets");
    vault_close(vault);
    return NULL;
}

int vault_relay_end(const Vault *vault)
{
    return vault->ends[1];
}

/* A workspace's files may hold a placeholder, as a git remote's URL does, so its seed is kept. */
static int make_seed(const TlsPlan *plan, Buf *seed, Error *err)
{
    AUTO_CLOSE int store = plan->store ? open(plan->store, O_FOLDER | O_CLOEXEC) : -1;
    if (store >= 0 && read_file_at(store, SEED_FILE, seed, SEED_SIZE) == 0 &&
        seed->size == SEED_SIZE)
        return 0;
    char bytes[SEED_SIZE];
    if (getentropy(bytes, sizeof bytes) < 0)
        return fail_errno(err, "get random bytes");
    buf_free(seed);
    buf_add(seed, bytes, sizeof bytes);
    if (seed->failed)
        return fail_memory(err);
    if (store >= 0)
        best_effort(replace_at(store, SEED_FILE, seed, (Replacement){SEED_FILE ".new", 0600}));
    return 0;
}

int vault_open(Vault *vault, const TlsPlan *plan, Error *err)
{
    AUTO_BUF Buf seed = {0};
    if (!(vault->entries = calloc(plan->secrets.count + 1, sizeof(Entry))))
        return fail_memory(err);
    vault->plan = plan;
    vault->count = plan->secrets.count;
    if (vault->count == 0)
        return 0;
    if (make_seed(vault->plan, &seed, err) < 0)
        return -1;
    for (size_t at = 0; at < vault->count; at++) {
        Entry *entry = &vault->entries[at];
        entry->secret = &vault->plan->secrets.items[at];
        if (read_again(vault, entry) < 0) {
            *err = entry->failure;
            return -1;
        }
        buf_puts(&entry->first_value, entry->value.data);
        placeholder_add(&entry->placeholder, entry->value.data, entry->secret->name, &seed);
        if (entry->first_value.failed || entry->placeholder.failed)
            return fail_memory(err);
    }
    if (thread_start(&vault->thread, serve, vault) < 0)
        return fail_errno(err, "start a thread for the secrets");
    vault->has_thread = true;
    return 0;
}

static const char *without_value(const Entry *entry, const char *variable, Arena *arena)
{
    const char *rest = variable + strcspn(variable, "=");
    for (const char *found; (found = strstr(rest, entry->first_value.data));) {
        size_t before = found - variable;
        variable = arena_printf(arena, "%.*s%s%s", (int)before, variable, entry->placeholder.data,
                                found + entry->first_value.size);
        rest = variable + MIN(before + entry->placeholder.size, strlen(variable));
    }
    return variable;
}

void vault_set_variables(const Vault *vault, Strings *env, Arena *arena)
{
    const Entry *end = vault->entries + vault->count;
    for (const Entry *entry = vault->entries; entry < end; entry++)
        vec_each (variable, env)
            *variable = without_value(entry, *variable, arena);
    for (const Entry *entry = vault->entries; entry < end; entry++)
        variable_put(env,
                     arena_printf(arena, "%s=%s", entry->secret->name, entry->placeholder.data));
}

void vault_pack(const Vault *vault, Buf *out)
{
    pack_number(out, vault->count);
    for (size_t at = 0; at < vault->count; at++) {
        pack_text(out, vault->entries[at].secret->name);
        pack_text(out, vault->entries[at].placeholder.data);
    }
}

void vault_close(Vault *vault)
{
    if (!vault)
        return;
    if (vault->has_thread) {
        wakeup_send(&vault->stop);
        pthread_join(vault->thread, NULL);
    }
    for (size_t at = 0; at < vault->count; at++) {
        Entry *entry = &vault->entries[at];
        buf_free(&entry->placeholder);
        secret_wipe(&entry->first_value);
        secret_wipe(&entry->value);
    }
    close_fd(&vault->ends[0]);
    close_fd(&vault->ends[1]);
    wakeup_close(&vault->stop);
    free(vault->entries);
    free(vault);
}
