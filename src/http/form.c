#include "http/form.h"

#include <microhttpd.h>
#include <strings.h>

#include "http/exchange.h"

#define TYPE_FORM "multipart/form-data"

enum {
    /* A part's headers must fit, with a path of 4 KiB in them. */
    PARSER_MEMORY = 32 * KIB,
};

bool call_has_form(const HttpCall *call)
{
    return call->api == API_E2B_ENVD && call->route->streams_body &&
           strncasecmp(call_header(call, "Content-Type") ?: "", TYPE_FORM, strlen(TYPE_FORM)) == 0;
}

bool form_next(Unpacker *in, FormPiece *piece)
{
    if (in->at == in->end)
        return false;
    piece->file_name = unpack_text(in);
    piece->data = unpack_span(in, &piece->size);
    return !in->failed;
}

static enum MHD_Result on_piece(void *context, enum MHD_ValueKind kind UNUSED, const char *field,
                                const char *file_name, const char *type UNUSED,
                                const char *coding UNUSED, const char *data, uint64_t offset,
                                size_t size)
{
    HttpCall *call = context;
    if (field && same(field, "file")) {
        pack_text(&call->in, offset > 0 ? NULL : file_name ?: "");
        pack_bytes(&call->in, data, size);
    }
    return MHD_YES;
}

int form_begin(HttpCall *call, struct MHD_Connection *connection, Error *err)
{
    if (!call_has_form(call))
        return 0;
    call->form = MHD_create_post_processor(connection, PARSER_MEMORY, on_piece, call);
    return call->form ? 0 : fail(err, "bad_request", "the Content-Type names no boundary");
}

void form_take(HttpCall *call, const char *data, size_t size)
{
    if (!call->has_bad_form)
        call->has_bad_form = MHD_post_process(call->form, data, size) != MHD_YES;
}

void form_end(HttpCall *call)
{
    if (call->form && MHD_destroy_post_processor(TAKE(call->form)) != MHD_YES)
        call->has_bad_form = true;
}
