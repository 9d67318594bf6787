/* Jobs: their requests, the file of languages, and what comes back from inside. */
#include "fuzz.h"

#include <limits.h>

#include "runner/jupyter.h"
#include "wire/bundle.h"

static Policy no_policy;
static const JobConfig config = {&no_policy};

static void check_bundle(const Buf *bundle, size_t most)
{
    Unpacker in = unpack_start(bundle);
    for (BundleFile file; bundle_next(&in, &file);)
        INSIST(strlen(file.path) < most && file.size < most);
}

/* The code chooses a class's name, and must not be able to make a path or an option of it. */
static void check_recipe(const Language *language, const JobRequest *request)
{
    Error err;
    AUTO_RECIPE Recipe recipe;
    INSIST(recipe_make(&recipe, &config, language, request->code, &request->files, &err) == 0);
    INSIST(recipe.run.count == language->run.count);
    for (size_t i = 0; i < recipe.run.count; i++)
        INSIST(same(recipe.run.items[i], language->run.items[i]) ||
               !strpbrk(recipe.run.items[i], "/-. "));
}

static void check_request(const Buf *input, RequestKind kind, const Languages *languages)
{
    Error err;
    CLEANUP(job_request_free) JobRequest request;
    if (job_request_parse(&request, kind, languages, (Span){input->data, input->size}, &err) < 0) {
        check_error(&err);
        INSIST(same(err.code, "request"));
        return;
    }
    INSIST(request.language && request.code.data && request.input.data);
    INSIST(request.run_timeout_us > 0 && request.run_timeout_us < INT64_MAX / 2);
    INSIST(request.compile_timeout_us > 0 && request.memory < INT64_MAX / 2);
    vec_each (path, &request.fetch)
        INSIST(**path && strlen(*path) < PATH_MAX);
    check_bundle(&request.files, input->size);
    check_recipe(request.language, &request);
    INSIST(kind != REQUEST_JUPYTER || jupyter_adapt(&request, &err) == 0);
}

TARGET(run_code)
{
    static Languages languages;
    Error err;
    INSIST(languages.json || languages_load(&languages, NULL, NULL, &err) == 0);
    /* Fetched files come back from inside in this form, and a notebook's cells in the next. */
    check_bundle(input, input->size);
    AUTO_JSON json_t *cells = jupyter_read_cells((Span){buf_text(input), input->size});
    INSIST(!cells || json_is_array(cells));
    for (RequestKind kind = REQUEST_CODE; kind <= REQUEST_JUPYTER; kind++)
        check_request(input, kind, &languages);
}

TARGET(languages)
{
    Error err;
    CLEANUP(languages_free) Languages languages;
    if (languages_load(&languages, input, "file", &err) < 0) {
        check_error(&err);
        return;
    }
    vec_each (row, &languages.rows) {
        INSIST(row->file && row->run.count > 0);
        INSIST(!row->has_fallback || same(row[1].name, row->name));
    }
}
