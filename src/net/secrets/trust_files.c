#include "net/secrets/trust_files.h"

#include <fcntl.h>
#include <sha1.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/pack.h"
#include "base/text.h"

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"
#define JKS_START "\xfe\xed\xfe\xed\0\0\0\2"

enum {
    MAX_FILE = 4 * MIB,
    PEM_LINE_BYTES = 48,
    JKS_COUNT_AT = sizeof JKS_START - 1,
    JKS_HEAD_SIZE = JKS_COUNT_AT + 4,
    JKS_TRUSTED_CERTIFICATE = 2,
};

/* A key store in the format JKS, which every Java reads, but for its last entry and its digest. */
struct JavaStore {
    JavaStore *next;
    Mount *mount;
    Buf bytes;
    SHA1_CTX digest;
};

/* PEM */

/* Moves past the next certificate, and says where it was. Anything else, such as a key, is skipped.
 */
static const char *next_certificate(const char **text, size_t *size)
{
    const char *begin = strstr(*text, PEM_BEGIN);
    const char *end = begin ? strstr(begin + strlen(PEM_BEGIN), "-----") : NULL;
    if (!end)
        return NULL;
    *text = end;
    *size = end - begin;
    return begin;
}

static int add_file(Buf *bundle, int folder, const char *path)
{
    AUTO_BUF Buf content = {0};
    if (read_file_at(folder, path, &content, MAX_FILE) < 0)
        return -1;
    size_t size;
    const char *rest = buf_text(&content);
    for (const char *found; (found = next_certificate(&rest, &size));) {
        buf_add(bundle, found, size);
        buf_puts(bundle, PEM_END "\n");
    }
    return 0;
}

/* As OpenSSL, it takes from a folder only the names like 4042bcee.0. */
static int add_place(Buf *bundle, const char *path)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, path);
    if (!listing)
        return add_file(bundle, AT_FDCWD, path);
    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (strspn(entry->d_name, "0123456789abcdef") == 8 && entry->d_name[8] == '.')
            best_effort(add_file(bundle, dirfd(listing), entry->d_name));
    return 0;
}

static void add_as_pem(Buf *out, const Buf *der)
{
    buf_puts(out, PEM_BEGIN "\n");
    for (size_t at = 0; at < der->size; at += PEM_LINE_BYTES) {
        base64_add(out, der->data + at, MIN(PEM_LINE_BYTES, der->size - at));
        buf_putc(out, '\n');
    }
    buf_puts(out, PEM_END "\n");
}

/* Java */

static void add_big_endian(Buf *out, uint64_t number, size_t width)
{
    while (width-- > 0)
        buf_putc(out, (char)(number >> 8 * width));
}

static void add_java_text(Buf *out, const char *text)
{
    add_big_endian(out, strlen(text), 2);
    buf_puts(out, text);
}

static void add_java_entry(Buf *store, const Buf *der)
{
    AUTO_BUF Buf alias = {0};
    buf_printf(&alias, "hutch-%zu", store->size);
    add_big_endian(store, JKS_TRUSTED_CERTIFICATE, 4);
    add_java_text(store, buf_text(&alias));
    add_big_endian(store, 0, 8); /* when it was added */
    add_java_text(store, "X.509");
    add_big_endian(store, der->size, 4);
    buf_add(store, der->data, der->size);
}

static uint32_t add_java_entries(Buf *store, const char *pem)
{
    uint32_t count = 0;
    size_t size;
    for (const char *found; (found = next_certificate(&pem, &size));) {
        AUTO_FREE char *text = strndup(found + strlen(PEM_BEGIN), size - strlen(PEM_BEGIN));
        AUTO_BUF Buf der = {0};
        if (!text || !base64_add_decoded(&der, text))
            continue;
        add_java_entry(store, &der);
        count++;
    }
    return count;
}

/* A JKS file keeps its entries. One in another format gives way to the system's certificates. */
static void begin_java_store(JavaStore *store, const TrustFiles *files)
{
    Buf *bytes = &store->bytes;
    bool is_kept = read_file_at(AT_FDCWD, store->mount->target, bytes, MAX_FILE) == 0 &&
                   bytes->size >= JKS_HEAD_SIZE + SHA1_DIGEST_LENGTH &&
                   memcmp(bytes->data, JKS_START, JKS_COUNT_AT) == 0;
    buf_resize(bytes, is_kept ? bytes->size - SHA1_DIGEST_LENGTH : 0);
    if (!is_kept)
        buf_add(bytes, JKS_START "\0\0\0\0", JKS_HEAD_SIZE);
    uint32_t added = add_java_entries(bytes, is_kept ? "" : buf_text(&files->bundle));
    if (bytes->failed)
        return;
    uint32_t count;
    memcpy(&count, bytes->data + JKS_COUNT_AT, sizeof count);
    count = htonl(ntohl(count) + added + 1);
    memcpy(bytes->data + JKS_COUNT_AT, &count, sizeof count);

    /* The format's digest starts with the password in UTF-16, here the usual one, and a phrase. */
    static const uint8_t start[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    SHA1Init(&store->digest);
    SHA1Update(&store->digest, start, sizeof start - 1);
    SHA1Update(&store->digest, (const uint8_t *)bytes->data, bytes->size);
}

static void finish_java_store(JavaStore *store, const Buf *authority)
{
    uint8_t digest[SHA1_DIGEST_LENGTH];
    size_t start = store->bytes.size;
    add_java_entry(&store->bytes, authority);
    if (store->bytes.failed)
        return;
    SHA1Update(&store->digest, (const uint8_t *)store->bytes.data + start,
               store->bytes.size - start);
    SHA1Final(digest, &store->digest);
    buf_add(&store->bytes, digest, sizeof digest);
    store->mount->source = store->bytes.data;
    store->mount->binary_size = store->bytes.size;
}

/* The Plan's files */

static bool is_for(const Mount *mount, const char *reason)
{
    return mount->kind == MOUNT_FILE && same(mount->reason ?: "", reason);
}

int trust_files_read(TrustFiles *files, Plan *plan, Error *err)
{
    const Trust *trust = &plan->network->tls->trust;
    if (trust->system_bundle &&
        read_file_at(AT_FDCWD, trust->system_bundle, &files->bundle, MAX_FILE) < 0)
        return fail_errno(err, "read the certificates in %s", trust->system_bundle);
    buf_putc(&files->bundle, '\n');
    files->callers = files->bundle.size;
    for (size_t at = 0; at < trust->place_count; at++)
        if (add_place(&files->bundle, trust->places[at]) < 0)
            return fail_errno(err, "read the certificates in %s", trust->places[at]);

    vec_each (mount, &plan->mounts) {
        if (!is_for(mount, TRUST_JAVA_REASON))
            continue;
        JavaStore *store = malloc(sizeof *store);
        if (!store)
            return fail_memory(err);
        *store = (JavaStore){files->java, mount};
        files->java = store;
        begin_java_store(store, files);
    }
    return files->bundle.failed ? fail_memory(err) : 0;
}

/* OpenSSL needs some 50 ms to parse a whole bundle, but takes from a folder only what it needs. */
void trust_files_pack(const TrustFiles *files, const Trust *trust, Buf *out)
{
    pack_text(out, trust->system_folder);
    pack_text(out, files->bundle.data + (trust->system_folder ? files->callers : 0));
}

/* Each copy of the bundle costs a launch 0.4 ms, so ours is a link to the system's, if that is
 * covered. */
static void fill_bundles(Plan *plan, const char *content, bool has_mounts)
{
    Mount *ours = NULL;
    const Mount *systems = NULL;
    vec_each (mount, &plan->mounts) {
        if (!same(mount->reason ?: "", TRUST_BUNDLE_REASON))
            continue;
        if (same(mount->target, TRUST_BUNDLE)) {
            ours = mount;
        } else if (mount->kind == MOUNT_FILE && has_mounts) {
            systems = mount;
            mount->source = content;
        }
    }
    if (!ours)
        return;
    bool is_link = systems && !(ours->flags & MOUNT_ON_HOST);
    ours->kind = is_link ? MOUNT_LINK : MOUNT_FILE;
    ours->source = is_link ? systems->target : content;
}

int trust_files_fill(TrustFiles *files, const Buf *authority, Plan *plan, bool has_mounts,
                     Error *err)
{
    add_as_pem(&files->bundle, authority);
    const char *bundle = files->bundle.data;
    bool failed = files->bundle.failed;
    for (JavaStore *store = files->java; store; store = store->next) {
        finish_java_store(store, authority);
        failed |= store->bytes.failed;
    }
    if (failed)
        return fail_memory(err);
    fill_bundles(plan, bundle, has_mounts);
    vec_each (mount, &plan->mounts)
        if (is_for(mount, TRUST_AUTHORITY_REASON))
            mount->source = bundle + files->callers;
    trust_set_variables(&plan->env, &plan->arena);
    return 0;
}

void trust_files_free(TrustFiles *files)
{
    buf_free(&files->bundle);
    for (JavaStore *store; (store = files->java);) {
        files->java = store->next;
        buf_free(&store->bytes);
        free(store);
    }
}
