/* SHA-256, by which an image names its parts. */
#pragma once

#include <openssl/evp.h>

#include "base/error.h"

enum {
    DIGEST_DIGITS = 64
};

typedef struct {
    char hex[DIGEST_DIGITS + 1];
} Digest;

/* Takes "sha256:" and 64 digits in lower case, and nothing else. `text` may be NULL. */
bool digest_parse(const char *text, Digest *out);
bool digest_parse_hex(const char *hex, Digest *out);
/* The error is "bad_digest". `what` begins its sentence. */
int digest_expect(const Digest *found, const Digest *wanted, const char *what, Error *err);

/* Start it as {0}. A failure is remembered until the end. */
typedef struct {
    const EVP_MD *algorithm; /* of 256 bits; NULL for SHA-256 */
    EVP_MD_CTX *context;
    bool failed;
} Hasher;

void hasher_add(Hasher *hasher, const void *data, size_t size);
int hasher_finish(Hasher *hasher, Digest *out, Error *err);
void hasher_free(Hasher *hasher);

#define AUTO_HASHER CLEANUP(hasher_free)

int digest_of(const void *data, size_t size, Digest *out, Error *err);
/* Leaves the file's offset as it is. */
int digest_of_file(int fd, Digest *out, Error *err);
