#include "base/arena.h"

#include "base/buf.h"

enum {
    BLOCK_SIZE = 8000
};

struct ArenaBlock {
    struct ArenaBlock *next;
    size_t used;
    size_t size;
    _Alignas(max_align_t) char data[];
};

void *arena_alloc(Arena *arena, size_t size)
{
    if (size > SIZE_MAX / 4) {
        arena->failed = true;
        return NULL;
    }
    size = (size + _Alignof(max_align_t) - 1) & ~(_Alignof(max_align_t) - 1);
    struct ArenaBlock *block = arena->blocks;
    if (!block || block->size - block->used < size) {
        size_t room = MAX(size, BLOCK_SIZE);
        block = malloc(sizeof *block + room);
        if (!block) {
            arena->failed = true;
            return NULL;
        }
        *block = (struct ArenaBlock){.next = arena->blocks, .size = room};
        arena->blocks = block;
    }
    void *memory = block->data + block->used;
    block->used += size;
    return memset(memory, 0, size);
}

const char *arena_slice(Arena *arena, const char *text, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    return copy ? memcpy(copy, text, length) : "";
}

const char *arena_copy(Arena *arena, const char *text)
{
    return arena_slice(arena, text, strlen(text));
}

const char *arena_printf(Arena *arena, const char *format, ...)
{
    AUTO_BUF Buf text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    arena->failed |= text.failed;
    return arena_slice(arena, buf_text(&text), text.size);
}

void arena_free(Arena *arena)
{
    while (arena->blocks) {
        struct ArenaBlock *block = arena->blocks;
        arena->blocks = block->next;
        free(block);
    }
    arena->failed = false;
}
