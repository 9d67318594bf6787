/* What the fuzz targets share. They are all in one program, and --target=NAME picks one. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

typedef struct FuzzTarget {
    const char *name;
    void (*run)(const Buf *input);
    const struct FuzzTarget *next;
} FuzzTarget;

void target_register(FuzzTarget *target);

/* Its seeds are in seeds/NAME.txt. The input is followed by a NUL, and then by nothing. */
#define TARGET(name)                                                                               \
    static void fuzz_##name(const Buf *input);                                                     \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        static FuzzTarget target = {#name, fuzz_##name};                                           \
        target_register(&target);                                                                  \
    }                                                                                              \
    static void fuzz_##name(const Buf *input)

/* Stands in for a function of hutch's or libc's. meson.build finds these, and tells the linker. */
#define STAND_IN(type, name, ...)                                                                  \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

#define INSIST(condition) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, #condition))

_Noreturn void give_up(const char *file, int line, const char *what);

/* An Error must have a code and a cause, and be safe to print. */
void check_error(const Error *err);
/* A value must be fit to send: one line, which reads back as the same value. */
void check_sendable(const json_t *value);

/* The input's lines, and then a NULL that `count` leaves out. */
Strings input_lines(const Buf *input, Arena *arena);
/* Moves past the next piece, of which each but the last ends with "\n--\n". */
Buf input_part(Buf *rest);
/* NULL unless it is JSON. */
json_t *input_json(const Buf *input);
/* A socket from which the input, and then its end, can be read. `peer` gets the other end. */
int input_socket(const Buf *input, int *peer);
/* Adds all that waits in a socket. */
void drain_socket(int socket, Buf *out);

bool buf_equal(const Buf *a, const Buf *b);

/* The run's own folder, emptied. It stays open. */
int scratch_reset(void);
void scratch_write(int folder, const char *name, const Buf *content);
