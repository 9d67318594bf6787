/* A language's row, filled in for one piece of code: the files, the commands and the variables. */
#pragma once

#include "runner/config.h"
#include "runner/request.h"

typedef struct {
    Arena arena;
    const Language *language;
    Buf files; /* a bundle: the language's own, the request's, and last the code */
    Strings compile;
    Strings run;
    Strings env;
} Recipe;

/* `files` is the request's bundle, or NULL. Free the Recipe in any case. */
int recipe_make(Recipe *recipe, const JobConfig *config, const Language *language, Span code,
                const Buf *files, Error *err);
void recipe_free(Recipe *recipe);

#define AUTO_RECIPE CLEANUP(recipe_free)
