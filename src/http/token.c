#include "http/token.h"

#include <fcntl.h>
#include <stdio.h>
#include <strings.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "policy/plan.h"

int random_hex(char out[RANDOM_HEX_SIZE], Error *err)
{
    unsigned char bytes[RANDOM_HEX_SIZE / 2];
    if (getentropy(bytes, sizeof bytes) < 0)
        return fail_errno(err, "get random bytes");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(out + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

static int write_new(HttpToken *token, Error *err)
{
    if (random_hex(token->text, err) < 0)
        return -1;
    AUTO_CLOSE int file = open(token->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || dprintf(file, "%s\n", token->text) < 0)
        return fail_errno_as(err, "token", "write a token to %s", token->path);
    return 0;
}

/* No message quotes the content. */
static int take_content(HttpToken *token, const Buf *content, Error *err)
{
    const char *text = buf_text(content);
    size_t size = content->size;
    while (size > 0 && text[size - 1] && strchr(" \t\r\n", text[size - 1]))
        size--;
    bool is_plain = size > 0 && size <= TOKEN_MAX;
    for (size_t i = 0; i < size; i++)
        is_plain = is_plain && text[i] > ' ' && text[i] <= '~';
    if (!is_plain) {
        fail(err, "token", "%s must hold one word of 1 to %d printable ASCII characters",
             token->path, TOKEN_MAX);
        return with_fix(err, "name a file that does not exist, and hutch puts a new token in it");
    }
    memcpy(token->text, text, size);
    return 0;
}

int token_from_file(HttpToken *token, const char *path, Error *err)
{
    *token = (HttpToken){.path = strdup(path), .is_exposed = true};
    if (!token->path)
        return fail_memory(err);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file < 0 && errno == ENOENT)
        return write_new(token, err);
    struct stat info;
    AUTO_BUF Buf content = {0};
    if (file < 0 || fstat(file, &info) < 0 || read_all(file, &content, 4 * KIB) < 0)
        return fail_errno_as(err, "token", "read the token from %s", path);
    token->is_exposed = S_ISREG(info.st_mode); /* what came through a pipe is there no more */
    token->is_public = token->is_exposed && (info.st_mode & S_IROTH);
    return take_content(token, &content, err);
}

int token_make(HttpToken *token, const char *name, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *state = state_folder(&arena, (const char *const *)environ);
    const char *folder = path_join(&arena, state, "serve");
    *token = (HttpToken){.path = strdup(arena_printf(&arena, "%s/%s.token", folder, name))};
    if (!token->path || arena.failed)
        return fail_memory(err);
    if (tree_make(AT_FDCWD, folder, 0700) < 0) {
        fail_errno_as(err, "token", "make the folder %s", folder);
        return with_fix(err, "set HUTCH_STATE_DIR, or name a file with --token-file");
    }
    unlink(token->path);
    token->is_own = true;
    return write_new(token, err);
}

void token_close(HttpToken *token)
{
    if (token->is_own)
        unlink(token->path);
    free(token->path);
    *token = (HttpToken){0};
}

/* The time that this takes says nothing about the token, not even its length. */
bool token_matches(const HttpToken *token, const char *given, size_t size)
{
    volatile unsigned char difference = size > TOKEN_MAX || memchr(given, '\0', size);
    for (size_t i = 0; i < TOKEN_MAX; i++)
        difference |= (unsigned char)(token->text[i] ^ (i < size ? given[i] : '\0'));
    return difference == 0;
}

static const char *after_scheme(const char *authorization, const char *scheme)
{
    size_t length = strlen(scheme);
    if (strncasecmp(authorization, scheme, length) != 0 || authorization[length] != ' ')
        return NULL;
    return authorization + length + strspn(authorization + length, " ");
}

bool token_is_in(const HttpToken *token, const char *authorization)
{
    if (!authorization || !token->text[0])
        return false;
    const char *bearer = after_scheme(authorization, "Bearer");
    if (bearer)
        return token_matches(token, bearer, strlen(bearer));
    const char *basic = after_scheme(authorization, "Basic");
    AUTO_BUF Buf pair = {0};
    if (!basic || !base64_add_decoded(&pair, basic) || pair.failed)
        return false;
    const char *colon = memchr(buf_text(&pair), ':', pair.size);
    return colon && token_matches(token, colon + 1, pair.size - (size_t)(colon + 1 - pair.data));
}
