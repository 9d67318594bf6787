#include "runner/recipe.h"

#include "wire/bundle.h"

#define CLASS "{class}"
#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

enum {
    LONGEST_CLASS = 200
};

/* Only at the start of a line, which keeps most comments and inner classes out of it. */
static const char *find_declared(Arena *arena, const char *code, const char *words, bool any_depth)
{
    for (const char *line = code; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        const char *at = line + (any_depth ? strspn(line, " \t") : 0);
        if (!starts_with(at, words) || at[strlen(words)] != ' ')
            continue;
        at += strlen(words);
        at += strspn(at, " ");
        size_t length = strspn(at, NAME_BYTES);
        if (length > 0 && length <= LONGEST_CLASS)
            return arena_slice(arena, at, length);
    }
    return NULL;
}

static const char *class_of(Arena *arena, const Language *language, const char *code)
{
    if (!language->class_after)
        return "Main";
    return find_declared(arena, code, language->class_after, false)
               ?: find_declared(arena, code, language->class_after, true)
                      ?: "Main";
}

static const char *with_class(Arena *arena, const char *word, const char *class)
{
    const char *at = strstr(word, CLASS);
    return at ? arena_printf(arena, "%.*s%s%s", (int)(at - word), word, class, at + strlen(CLASS))
              : word;
}

/* The files with this ending, as words that no program takes for an option. */
static void list_files(Recipe *recipe, const char *ending, Strings *out)
{
    Unpacker files = unpack_start(&recipe->files);
    for (BundleFile file; bundle_next(&files, &file);)
        if (ends_with(file.path, ending))
            vec_push(out, strchr("-@", *file.path) ? arena_printf(&recipe->arena, "./%s", file.path)
                                                   : file.path);
    recipe->arena.failed |= out->failed;
}

static void expand(Recipe *recipe, const Strings *command, const char *class, Strings *out)
{
    vec_each (word, command) {
        if (starts_with(*word, "*."))
            list_files(recipe, *word + 1, out);
        else
            vec_push(out, with_class(&recipe->arena, *word, class));
    }
    recipe->arena.failed |= out->failed;
}

static void add_files(Recipe *recipe, Span code, const Buf *files, const char *class)
{
    const Language *language = recipe->language;
    json_t *own = language->files;
    for (void *at = json_object_iter(own); at; at = json_object_iter_next(own, at)) {
        const json_t *content = json_object_iter_value(at);
        bundle_add(&recipe->files, json_object_iter_key(at), json_string_value(content),
                   json_string_length(content));
    }
    if (files && files->size)
        buf_add(&recipe->files, files->data, files->size);
    AUTO_BUF Buf opened = {0};
    if (language->opening && !strstr(code.data, language->opening)) {
        buf_printf(&opened, "%s ", language->opening);
        buf_add(&opened, code.data, code.size);
        code = (Span){buf_text(&opened), opened.size};
    }
    bundle_add(&recipe->files, with_class(&recipe->arena, language->file, class), code.data,
               code.size);
    recipe->files.failed |= opened.failed;
}

static const char *class_path(Recipe *recipe, const Policy *policy)
{
    AUTO_BUF Buf variable = {0};
    AUTO_VEC Strings jars = {0};
    buf_printf(&variable, "CLASSPATH=%s", recipe->language->class_path);
    list_files(recipe, ".jar", &jars);
    vec_each (jar, &jars)
        buf_printf(&variable, ":%s", *jar);
    policy_each (value, policy, OPT_ENV)
        if (starts_with(value->text, "CLASSPATH="))
            buf_printf(&variable, ":%s", strchr(value->text, '=') + 1);
    recipe->arena.failed |= variable.failed;
    return arena_copy(&recipe->arena, buf_text(&variable));
}

int recipe_make(Recipe *recipe, const JobConfig *config, const Language *language, Span code,
                const Buf *files, Error *err)
{
    *recipe = (Recipe){.language = language};
    const char *class = class_of(&recipe->arena, language, code.data);
    add_files(recipe, code, files, class);
    expand(recipe, &language->compile, class, &recipe->compile);
    expand(recipe, &language->run, class, &recipe->run);
    if (language->class_path)
        vec_push(&recipe->env, class_path(recipe, config->policy));
    vec_each (variable, &language->env)
        vec_push(&recipe->env, *variable);
    return recipe->arena.failed || recipe->files.failed || recipe->env.failed ? fail_memory(err)
                                                                              : 0;
}

void recipe_free(Recipe *recipe)
{
    buf_free(&recipe->files);
    vec_free(&recipe->compile);
    vec_free(&recipe->run);
    vec_free(&recipe->env);
    arena_free(&recipe->arena);
}
