/* The one table of languages, under SandboxFusion's names. */
#pragma once

#include "base/buf.h"

/* Commands are words with spaces between them, and no shell reads them. */
typedef struct {
    const char *names;   /* with spaces between them. Rows with the same are tried in order */
    const char *file;    /* where the code goes */
    const char *compile; /* or NULL */
    const char *run;
    const char *check; /* succeeds where it is installed; NULL if finding the program says enough */

    const char *opening; /* goes before code that lacks it */
    bool has_class_path; /* the request's jars go on CLASSPATH */

    /* For a compiler that is slow until it has built its library. See warmup.h. */
    const char *cache_variable;
    const char *warmup; /* code that needs what most programs need */
} Language;

extern const Language languages[];
extern const size_t language_count;

/* The first row of that name, or NULL. */
const Language *language_find(const char *name);
/* The row to try if this one's check fails, or NULL. */
const Language *language_fallback(const Language *language);
/* Every name, with commas between them. */
void language_list(Buf *out);
