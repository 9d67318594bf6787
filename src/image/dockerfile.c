#include "image/dockerfile.h"

#include <strings.h>

#include "image/store.h"

#define BLANKS " \t\r"

/* Moves past one instruction, which a backslash continues even across comments and empty lines. */
static void read_instruction(const char **text, Buf *out)
{
    for (bool goes_on = true; goes_on && **text; *text += **text == '\n') {
        const char *line = *text;
        size_t length = strcspn(line, "\n");
        *text += length;
        while (length > 0 && strchr(BLANKS, line[length - 1]))
            length--;
        if (length == 0 || line[strspn(line, BLANKS)] == '#')
            continue;
        goes_on = line[length - 1] == '\\';
        buf_add(out, line, length - goes_on);
    }
}

/* "" past the last. */
static const char *next_word(const char **text, Arena *arena)
{
    const char *word = *text + strspn(*text, BLANKS);
    *text = word + strcspn(word, BLANKS);
    return arena_slice(arena, word, (size_t)(*text - word));
}

static bool is_stage(const Strings *stages, const char *name)
{
    vec_each (stage, stages)
        if (strcasecmp(*stage, name) == 0)
            return true;
    return false;
}

static bool has_transport(const char *name)
{
    static const char *const transports[] = {
        "oci:/", "oci:.", "oci-archive:", "docker-archive:", "docker-daemon:", "docker://", "dir:"};
    for (size_t i = 0; i < COUNT(transports); i++)
        if (starts_with(name, transports[i]))
            return true;
    return false;
}

void dockerfile_bases(const char *text, Arena *arena, Strings *bases)
{
    AUTO_VEC Strings stages = {0};
    vec_push(&stages, "scratch");
    while (*text) {
        AUTO_BUF Buf instruction = {0};
        read_instruction(&text, &instruction);
        const char *at = buf_text(&instruction);
        bases->failed |= instruction.failed || stages.failed;
        if (strcasecmp(next_word(&at, arena), "FROM") != 0)
            continue;
        const char *name;
        while (starts_with(name = next_word(&at, arena), "--"))
            continue;
        /* Anything else is a line of a here-document, such as Python's "from a import b". */
        const char *keyword = next_word(&at, arena);
        if (*keyword && strcasecmp(keyword, "AS") != 0)
            continue;
        Error ignored;
        if (image_check_name(name, &ignored) == 0 && !has_transport(name) &&
            !is_stage(&stages, name) && !strings_contain(bases, name))
            vec_push(bases, name);
        if (*keyword)
            vec_push(&stages, next_word(&at, arena));
    }
}
