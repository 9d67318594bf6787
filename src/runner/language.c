#include "runner/language.h"

#define FLAGS "{flags}"

static const char built_in[] = {
#include "runner/languages.json.h"
};

typedef enum {
    FIELD_TEXT,
    FIELD_COMMAND,
    FIELD_VARIABLES,
    FIELD_FILES,
    FIELD_FLAGS,
} FieldKind;

typedef struct {
    const char *key;
    FieldKind kind;
    size_t offset;
} Field;

static const Field fields[] = {
    {"file", FIELD_TEXT, offsetof(Language, file)},
    {"compile", FIELD_COMMAND, offsetof(Language, compile)},
    {"run", FIELD_COMMAND, offsetof(Language, run)},
    {"flags", FIELD_FLAGS},
    {"check", FIELD_COMMAND, offsetof(Language, check)},
    {"env", FIELD_VARIABLES, offsetof(Language, env)},
    {"files", FIELD_FILES, offsetof(Language, files)},
    {"opening", FIELD_TEXT, offsetof(Language, opening)},
    {"class_after", FIELD_TEXT, offsetof(Language, class_after)},
    {"class_path", FIELD_TEXT, offsetof(Language, class_path)},
    {"cache_variable", FIELD_TEXT, offsetof(Language, cache_variable)},
    {"warmup", FIELD_TEXT, offsetof(Language, warmup)},
    {"precompile", FIELD_COMMAND, offsetof(Language, precompile)},
};

static int read_words(Arena *arena, const json_t *value, Strings *words, Error *err)
{
    bool is_valid = json_is_text(value) || json_is_array(value);
    for (const char *at = json_is_text(value) ? json_string_value(value) : "";
         *(at += strspn(at, " ")); at += strcspn(at, " "))
        vec_push(words, arena_slice(arena, at, strcspn(at, " ")));
    for (size_t i = 0; is_valid && i < json_array_size(value); i++)
        if ((is_valid = json_is_text(json_array_get(value, i))))
            vec_push(words, json_text_at(value, i));
    if (!is_valid)
        return fail(err, "usage", "must be words with spaces between them, or a list of words");
    return words->failed ? fail_memory(err) : 0;
}

static int check_texts(json_t *object, const char *forbidden, Error *err)
{
    if (!json_is_object(object))
        return fail(err, "usage", "must be an object of names and strings");
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        if (!*name || strpbrk(name, forbidden) || !json_is_text(json_object_iter_value(at)))
            return fail(err, "usage", "\"%.60s\" must be a name, with a string for its value",
                        name);
    }
    return 0;
}

static int read_variables(Arena *arena, json_t *object, Strings *env, Error *err)
{
    if (check_texts(object, "=", err) < 0)
        return -1;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        vec_push(env, arena_printf(arena, "%s=%s", json_object_iter_key(at),
                                   json_string_value(json_object_iter_value(at))));
    return env->failed ? fail_memory(err) : 0;
}

static int read_field(Arena *arena, const Field *field, json_t *value, void *into, Error *err)
{
    switch (field->kind) {
    case FIELD_TEXT:
        *(const char **)into = json_string_value(value);
        return json_is_text(value) && json_string_length(value) > 0
                   ? 0
                   : fail(err, "usage", "must be a string that is not empty");
    case FIELD_VARIABLES:
        return read_variables(arena, value, into, err);
    case FIELD_FILES:
        *(json_t **)into = value;
        return check_texts(value, "", err);
    default:
        return read_words(arena, value, into, err);
    }
}

static const Field *find_field(const char *key, Error *err)
{
    AUTO_BUF Buf known = {0};
    for (size_t i = 0; i < COUNT(fields); i++) {
        if (same(fields[i].key, key))
            return &fields[i];
        buf_printf(&known, "%s%s", i ? ", " : "", fields[i].key);
    }
    fail(err, "usage", "there is no key \"%.60s\"", key);
    error_set_fix(err, "use one of %s", buf_text(&known));
    return NULL;
}

/* Puts them at {flags}, or else at the end if `may_append`. Says whether they have a place. */
static bool place_flags(Strings *command, const Strings *flags, bool may_append)
{
    AUTO_VEC Strings old = *command;
    bool has_place =
        strings_contain(&old, FLAGS) || (may_append && old.count && vec_push(&old, FLAGS));
    *command = (Strings){.failed = old.failed};
    vec_each (word, &old) {
        if (!same(*word, FLAGS))
            vec_push(command, *word);
        else
            vec_each (flag, flags)
                vec_push(command, *flag);
    }
    return has_place;
}

static int finish_row(Language *row, const Strings *flags, Error *err)
{
    place_flags(&row->precompile, flags, true);
    bool has_place = place_flags(&row->compile, flags, true);
    has_place |= place_flags(&row->run, flags, false);
    if (row->precompile.failed || row->compile.failed || row->run.failed)
        return fail_memory(err);
    if (!row->file || row->run.count == 0)
        return fail(err, "usage", "a language needs \"file\" and \"run\"");
    if (flags->count && !has_place) {
        fail(err, "usage", "\"flags\" are for the compiler, and this language has none");
        return with_fix(err, "give \"run\" instead");
    }
    if (!row->warmup != !row->cache_variable || (row->warmup && row->precompile.count))
        return fail(err, "usage",
                    "\"warmup\" and \"cache_variable\" go together, and without \"precompile\"");
    return 0;
}

static int read_row(Languages *languages, Language start, json_t *object, Error *err)
{
    if (!json_is_object(object))
        return fail(err, "usage", "must be an object, a list of them, or another language's name");
    if (!vec_push(&languages->rows, start))
        return fail_memory(err);
    Language *row = &languages->rows.items[languages->rows.count - 1];
    AUTO_VEC Strings flags = {0};
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        const Field *field = find_field(json_object_iter_key(at), err);
        if (!field)
            return -1;
        json_t *value = json_object_iter_value(at);
        void *into = field->kind == FIELD_FLAGS ? (void *)&flags : (char *)row + field->offset;
        if (!json_is_null(value) && read_field(&languages->arena, field, value, into, err) < 0)
            return with_context(err, "\"%s\"", field->key);
    }
    return finish_row(row, &flags, err);
}

/* Follows names of other languages. A circle of them ends in a string, which no row can be. */
static json_t *resolve(const json_t *all, json_t *entry)
{
    for (size_t left = json_object_size(all); left > 0 && json_is_text(entry); left--)
        entry = json_object_get(all, json_string_value(entry));
    return entry;
}

static int read_language(Languages *languages, const char *name, json_t *entry, Error *err)
{
    entry = resolve(languages->json, entry);
    if (json_array_size(entry) == 0)
        return read_row(languages, (Language){name}, entry, err);
    for (size_t i = 0; i < json_array_size(entry); i++)
        if (read_row(languages, (Language){name, .has_fallback = i + 1 < json_array_size(entry)},
                     json_array_get(entry, i), err) < 0)
            return -1;
    return 0;
}

/* An object changes some keys of a language that exists. With "file" and "run" it is a new one. */
static json_t *amend(const json_t *old, json_t *change)
{
    if (!old || !json_is_object(change))
        return json_incref(change);
    if (json_object_get(change, "run") && json_object_get(change, "file"))
        return json_incref(change);
    json_t *rows = json_is_array(old) ? json_deep_copy(old) : json_pack("[o]", json_deep_copy(old));
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_update(json_array_get(rows, i), change);
    return rows;
}

static int merge(json_t *all, const Buf *document, const char *name, Error *err)
{
    AUTO_JSON json_t *own = json_parse(buf_text(document), document->size, name, "usage", err);
    if (!own)
        return -1;
    if (!json_is_object(own))
        return fail(err, "usage", "%s must hold an object with a key for each language", name);
    for (void *at = json_object_iter(own); at; at = json_object_iter_next(own, at)) {
        const char *key = json_object_iter_key(at);
        json_t *old = resolve(all, json_object_get(all, key));
        if (json_object_set_new(all, key, amend(old, json_object_iter_value(at))) < 0)
            return fail_memory(err);
    }
    return 0;
}

int languages_load(Languages *languages, const Buf *document, const char *name, Error *err)
{
    json_t *all = json_parse(built_in, sizeof built_in, "languages.json", "system", err);
    *languages = (Languages){.json = all};
    if (!all || (document && merge(all, document, name, err) < 0))
        return -1;
    for (void *at = json_object_iter(all); at; at = json_object_iter_next(all, at)) {
        const char *key = json_object_iter_key(at);
        json_t *entry = json_object_iter_value(at);
        if (!json_is_null(entry) && read_language(languages, key, entry, err) < 0)
            return with_context(err, "%s: \"%.60s\"", name ?: "languages.json", key);
    }
    return languages->arena.failed ? fail_memory(err) : 0;
}

void languages_free(Languages *languages)
{
    vec_each (row, &languages->rows) {
        vec_free(&row->compile);
        vec_free(&row->run);
        vec_free(&row->check);
        vec_free(&row->env);
        vec_free(&row->precompile);
    }
    vec_free(&languages->rows);
    json_decref(TAKE(languages->json));
    arena_free(&languages->arena);
}

const Language *language_find(const Languages *languages, const char *name)
{
    vec_each (row, &languages->rows)
        if (same(row->name, name))
            return row;
    return NULL;
}

void language_list(const Languages *languages, Buf *out)
{
    size_t start = out->size;
    vec_each (row, &languages->rows)
        if (!row->has_fallback)
            buf_printf(out, "%s%s", out->size > start ? ", " : "", row->name);
}
