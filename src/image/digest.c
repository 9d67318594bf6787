#include "image/digest.h"

#include <stdio.h>

bool digest_parse_hex(const char *hex, Digest *out)
{
    if (!hex || strspn(hex, "0123456789abcdef") != DIGEST_DIGITS || hex[DIGEST_DIGITS])
        return false;
    memcpy(out->hex, hex, sizeof out->hex);
    return true;
}

bool digest_parse(const char *text, Digest *out)
{
    return text && starts_with(text, "sha256:") && digest_parse_hex(text + strlen("sha256:"), out);
}

int digest_expect(const Digest *found, const Digest *wanted, const char *what, Error *err)
{
    if (same(found->hex, wanted->hex))
        return 0;
    fail(err, "bad_digest", "%s has the digest sha256:%s, and should have sha256:%s", what,
         found->hex, wanted->hex);
    return with_fix(err, "the image is damaged or has been altered: get it again");
}

void hasher_add(Hasher *hasher, const void *data, size_t size)
{
    if (!hasher->context && !hasher->failed) {
        hasher->context = EVP_MD_CTX_new();
        hasher->failed =
            !hasher->context ||
            !EVP_DigestInit_ex(hasher->context, hasher->algorithm ?: EVP_sha256(), NULL);
    }
    hasher->failed = hasher->failed || !EVP_DigestUpdate(hasher->context, data, size);
}

int hasher_finish(Hasher *hasher, Digest *out, Error *err)
{
    unsigned char bytes[EVP_MAX_MD_SIZE];
    hasher_add(hasher, "", 0);
    if (hasher->failed || !EVP_DigestFinal_ex(hasher->context, bytes, NULL))
        return fail(err, "system", "OpenSSL cannot compute a digest");
    for (size_t i = 0; i < DIGEST_DIGITS / 2; i++)
        snprintf(out->hex + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

void hasher_free(Hasher *hasher)
{
    EVP_MD_CTX_free(TAKE(hasher->context));
}

int digest_of(const void *data, size_t size, Digest *out, Error *err)
{
    AUTO_HASHER Hasher hasher = {0};
    hasher_add(&hasher, data, size);
    return hasher_finish(&hasher, out, err);
}

int digest_of_file(int fd, Digest *out, Error *err)
{
    AUTO_HASHER Hasher hasher = {0};
    char piece[64 * KIB];
    ssize_t count;
    for (off_t at = 0; (count = pread(fd, piece, sizeof piece, at)) > 0; at += count)
        hasher_add(&hasher, piece, (size_t)count);
    return count < 0 ? fail_errno(err, "read a layer") : hasher_finish(&hasher, out, err);
}
