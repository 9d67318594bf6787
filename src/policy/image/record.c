#include "policy/image/record.h"

#include <fcntl.h>

#include "base/io.h"
#include "base/path.h"

enum {
    DIGEST_LENGTH = 64
};

const char *image_file_name(Arena *arena, const char *name)
{
    AUTO_BUF Buf file = {0};
    for (const char *at = name; *at; at++) {
        if (*at == '/' || *at == '%')
            buf_printf(&file, "%%%02X", *at);
        else
            buf_putc(&file, *at);
    }
    arena->failed |= file.failed;
    return arena_printf(arena, "%s.json", buf_text(&file));
}

json_t *image_load(int folder, const char *path, Error *err)
{
    AUTO_BUF Buf text = {0};
    if (read_file_at(folder, path, &text, IMAGE_MAX_RECORD) < 0) {
        fail_errno_as(err, "state", "read %s", path);
        return NULL;
    }
    return json_parse(buf_text(&text), text.size, path, "damaged", err);
}

static bool is_absent(const Error *err)
{
    return err->errnum == ENOENT || err->errnum == ENAMETOOLONG;
}

json_t *image_find(const char *state, const char *name, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *names = path_join(&arena, state, IMAGE_NAMES);
    const char *spellings[] = {name, arena_printf(&arena, "%s:latest", name)};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        const char *path = path_join(&arena, names, image_file_name(&arena, spellings[i]));
        json_t *record = arena.failed ? check_memory(NULL, err) : image_load(AT_FDCWD, path, err);
        if (record || !is_absent(err))
            return record;
    }
    fail(err, "no_image", "there is no image named %.200s", name);
    with_fix(err, "get it with `hutch image pull` or `hutch image import`; `hutch image ls` lists "
                  "those that you have");
    return NULL;
}

/* A list of strings without a NUL, with a NULL after it. NULL for anything else. */
static const char **read_texts(const json_t *list, Arena *arena)
{
    size_t count = json_array_size(list);
    const char **texts = arena_alloc(arena, (count + 1) * sizeof *texts);
    for (size_t i = 0; texts && i < count; i++) {
        if (!json_is_text(json_array_get(list, i)))
            return NULL;
        texts[i] = arena_copy(arena, json_text_at(list, i));
    }
    return texts;
}

static bool layers_are_digests(const Image *image)
{
    for (size_t i = 0; i < image->layer_count; i++) {
        const char *layer = image->layers[i];
        if (strlen(layer) != DIGEST_LENGTH || strspn(layer, "0123456789abcdef") != DIGEST_LENGTH)
            return false;
    }
    return image->layer_count <= IMAGE_MAX_LAYERS;
}

int image_read(const json_t *record, Arena *arena, Image *out, Error *err)
{
    const char *name = json_get_text(record, "name") ?: "";
    if (json_get_integer(record, "version") > IMAGE_FORMAT) {
        fail(err, "damaged", "the image %.200s was stored by a later release of hutch", name);
        return with_fix(err, "upgrade hutch");
    }
    const json_t *layers = json_object_get(record, "layers");
    const char *user = json_get_text(record, "user");
    *out = (Image){
        .name = arena_copy(arena, name),
        .id = arena_copy(arena, json_get_text(record, "id") ?: ""),
        .layers = read_texts(layers, arena),
        .layer_count = json_array_size(layers),
        .env = read_texts(json_object_get(record, "env"), arena),
        .workdir = path_clean(arena, path_join(arena, "/", json_get_text(record, "workdir") ?: "")),
        .user = user && *user ? arena_copy(arena, user) : NULL,
    };
    if (arena->failed)
        return fail_memory(err);
    if (json_is_array(layers) && out->layers && out->env && layers_are_digests(out))
        return 0;
    fail(err, "damaged", "the record of the image %.200s is damaged", name);
    return with_fix(err, "remove the image, and pull or import it again");
}
