/*
 * In hutch-tools: makes the reply of shell, python or job from what a command wrote. The request is
 *
 *     "head"      the text's first lines, which are hutch's own
 *     "fields"    the structured result so far
 *     "room"      how many characters of the streams it shows
 *     "is_brief"  whether a model may read the fields too: see CALL_IS_BRIEF
 *     "streams"   [{"key", "heading", "text", "total", "truncated"}]; of a long text, both ends
 *
 * and for a command that has ended also
 *
 *     "failed"    whether the reply is an error
 *     "files"     [[path, size]], relative to "workdir"; "incomplete" if there may be more
 *     "results", "exception", "is_cell"   a Shown of report.h
 *
 * The program's output comes last in the text, so nothing that it prints can pass for our lines.
 */
#pragma once

#include "base/json.h"

json_t *render_reply(void *context, const json_t *request, Error *err);
