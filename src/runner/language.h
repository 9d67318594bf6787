/*
 * The languages of a runner: those of languages.json, under SandboxFusion's names, and those of the
 * operator's file, which has the same format. docs/languages.md describes it.
 */
#pragma once

#include "base/arena.h"
#include "base/json.h"

enum {
    LANGUAGES_MAX_SIZE = MIB
};

/* One way to run a language. No shell reads a command, and one that is not given has no words. */
typedef struct {
    const char *name;
    bool has_fallback; /* the next row is tried if this one's check fails */

    const char *file; /* where the code goes */
    Strings compile;
    Strings run;
    Strings check; /* succeeds where it is installed */
    Strings env;   /* NAME=VALUE */
    json_t *files; /* that a job gets unless it brings its own; or NULL */

    /* Each of these may be NULL. */
    const char *opening;     /* goes before code that lacks it */
    const char *class_after; /* the name that follows these words in the code is {class} */
    const char *class_path;  /* the start of CLASSPATH, before the request's jars */

    /* For a compiler that is slow until it has built its library. See warmup.h. */
    const char *cache_variable;
    const char *warmup; /* code that needs what most programs need */
    Strings precompile; /* makes header.gch of `file` */
} Language;

typedef struct {
    VEC(Language) rows;
    json_t *json; /* these two hold the strings */
    Arena arena;
} Languages;

/* `document` is the operator's file, or NULL. Free them in any case. */
int languages_load(Languages *languages, const Buf *document, const char *name, Error *err);
void languages_free(Languages *languages);

/* The first row of that name, or NULL. */
const Language *language_find(const Languages *languages, const char *name);
/* Every name, with commas between them. */
void language_list(const Languages *languages, Buf *out);
