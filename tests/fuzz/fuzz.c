#include "fuzz.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/text.h"
#include "base/tree.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const FuzzTarget *targets;
static const FuzzTarget *chosen;
static int scratch = -1;

void target_register(FuzzTarget *target)
{
    target->next = targets;
    targets = target;
}

void give_up(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, what);
    abort();
}

void check_error(const Error *err)
{
    INSIST(*err->code && *err->message);
    for (const char *text = err->message; text; text = text == err->fix ? NULL : err->fix) {
        INSIST(utf8_is_valid(text, strlen(text)));
        INSIST(!strpbrk(text, "\033\r\b\x7f"));
    }
}

void check_sendable(const json_t *value)
{
    AUTO_BUF Buf text = {0};
    INSIST(value);
    json_add(&text, value, false);
    INSIST(!text.failed && !strpbrk(buf_text(&text), "\n\033\x7f"));
    json_error_t problem;
    AUTO_JSON json_t *again =
        json_loadb(text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    /* A value that was read at jansson's greatest depth may since have been put into another. */
    INSIST(again ? json_equal(value, again)
                 : json_error_code(&problem) == json_error_stack_overflow);
}

Strings input_lines(const Buf *input, Arena *arena)
{
    Strings lines = {0};
    for (const char *at = buf_text(input); *at; at += *at == '\n') {
        vec_push(&lines, arena_slice(arena, at, strcspn(at, "\n")));
        at += strcspn(at, "\n");
    }
    vec_push(&lines, NULL);
    lines.count--;
    return lines;
}

Buf input_part(Buf *rest)
{
    static const char mark[] = "\n--\n";
    const char *end = memmem(rest->data, rest->size, mark, strlen(mark));
    size_t size = end ? (size_t)(end - rest->data) : rest->size;
    size_t taken = end ? size + strlen(mark) : size;
    Buf part = {0};
    buf_add(&part, rest->data, size);
    *rest = (Buf){.data = rest->data + taken, .size = rest->size - taken};
    return part;
}

json_t *input_json(const Buf *input)
{
    return json_loadb(buf_text(input), input->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

int input_socket(const Buf *input, int *peer)
{
    int ends[2];
    INSIST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) == 0);
    INSIST(write_all(ends[1], input->data, input->size) == 0 && shutdown(ends[1], SHUT_WR) == 0);
    *peer = ends[1];
    return ends[0];
}

void drain_socket(int socket, Buf *out)
{
    char bytes[4096];
    for (ssize_t count; (count = recv(socket, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        buf_add(out, bytes, (size_t)count);
}

bool buf_equal(const Buf *a, const Buf *b)
{
    return a->size == b->size && memcmp(buf_text(a), buf_text(b), a->size) == 0;
}

int scratch_reset(void)
{
    INSIST(scratch >= 0);
    AUTO_DIR DIR *listing = open_listing(scratch, ".");
    for (const struct dirent *entry; (entry = next_entry(listing));)
        INSIST(tree_remove(scratch, entry->d_name) == 0);
    return scratch;
}

void scratch_write(int folder, const char *name, const Buf *content)
{
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    INSIST(fd >= 0 && write_all(fd, content->data, content->size) == 0);
}

/* libFuzzer passes over flags that start with two dashes. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    char folder[4096] = "";
    for (char **word = *argv; word < *argv + *argc; word++) {
        if (starts_with(*word, "--scratch="))
            snprintf(folder, sizeof folder, "%s/XXXXXX", strchr(*word, '=') + 1);
        for (const FuzzTarget *target = targets; target; target = target->next)
            if (starts_with(*word, "--target=") && same(strchr(*word, '=') + 1, target->name))
                chosen = target;
    }
    if (!chosen) {
        fputs("usage: fuzz --target=NAME --scratch=FOLDER [libFuzzer's arguments]\n", stderr);
        for (const FuzzTarget *target = targets; target; target = target->next)
            puts(target->name);
        exit(2);
    }
    /* A folder of its own, since it is emptied again and again. */
    if (*folder && mkdtemp(folder))
        scratch = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* So that a run can be repeated. */
    json_object_seed(1);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *copy = calloc(size + 1, 1);
    chosen->run(&(Buf){.data = memcpy(copy, data, size), .size = size});
    return 0;
}
