#include "workspace/review/root_diff.h"

#include "base/path.h"
#include "changes/image_root.h"
#include "sandbox/privileged.h"
#include "workspace/link.h"
#include "workspace/review/review.h"

bool root_diff_is_meant(const OperationCall *call)
{
    AUTO_ARENA Arena arena = {0};
    Workdir workdir;
    Error ignored;
    if (!store_has_image(call->store->folder) || subids_entered() ||
        review_workdir(call->store, &arena, &workdir, &ignored) < 0)
        return false;
    const char *path = operation_word(call);
    return !workdir.source ||
           (*path == '/' && !path_within(path_clean(&arena, path), workdir.source));
}

json_t *root_diff_ask(const char *name, const OperationCall *call, Error *err)
{
    json_t *request =
        json_pack("{ss ss? so ss so sO* sb sb}", "do", "diff", "operation", name, "state",
                  json_exact(call->store->state), "workspace", call->store->name, "words",
                  link_pack_texts(&call->words), "arguments", call->arguments, "text_is_on_screen",
                  call->text_is_on_screen, "notes_are_on_screen", call->notes_are_on_screen);
    PrivilegedCall ask = {request, .write = call->write, .note = call->note,
                          .listener = call->listener};
    return privileged_ask(&ask, err);
}

static int send_text(void *listener UNUSED, const Buf *text, Error *err)
{
    if (frame_send(PRIVILEGED_FD, PRIVILEGED_TEXT, text, NULL, 0) < 0)
        return fail_errno(err, "send the patch");
    return 0;
}

static void send_note(void *listener UNUSED, const char *line)
{
    best_effort(
        frame_send(PRIVILEGED_FD, PRIVILEGED_NOTE, &(Buf){(char *)line, strlen(line)}, NULL, 0));
}

json_t *root_diff_serve(const json_t *request, OperationFunction *for_model, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf state = {0};
    AUTO_VEC Strings words = {0};
    json_add_exact(&state, json_object_get(request, "state"));
    link_unpack_texts(json_object_get(request, "words"), &arena, &words);
    AUTO_STORE Store *store =
        store_open(buf_text(&state), json_get_text(request, "workspace") ?: "", err);
    OperationCall call =
        OPERATION_CALL(.store = store, .words = words, .write = send_text, .note = send_note,
                       .arguments = json_object_get(request, "arguments"),
                       .text_is_on_screen = json_get_flag(request, "text_is_on_screen"),
                       .notes_are_on_screen = json_get_flag(request, "notes_are_on_screen"));
    const char *name = json_get_text(request, "operation");
    if (!store)
        return NULL;
    return name ? operation_run(name, &call, err) : for_model(&call, err);
}
