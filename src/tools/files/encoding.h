/*
 * The encoding of a text file is what its byte-order mark says, or else what the call's `encoding`
 * says, or else UTF-8. Nothing is guessed.
 */
#pragma once

#include "base/bom.h"
#include "tools/tool.h"

enum {
    MOST_DECODED = 32 * MIB /* of a file that is loaded whole */
};

#define ENCODING_PARAMETER                                                                         \
    {                                                                                              \
        "encoding", PARAMETER_NAME, false,                                                         \
            "Only for a file that is not UTF-8, by iconv's name: CP1252, CP932, GB18030, ..."      \
    }

typedef struct {
    const char *name;
    const ByteOrderMark *mark; /* NULL if the file has none */
    bool is_assumed;           /* neither the file nor the call has said that it is UTF-8 */
} Encoding;

/* Of a file that starts with these bytes. */
Encoding encoding_of_file(const ToolCall *call, const Buf *content);
/* For new content of that file. Here the call outranks the mark, so a file can be converted. */
Encoding encoding_to_write(const ToolCall *call, const Buf *content);
bool encoding_is_utf8(const Encoding *encoding);

/* To UTF-8 without the mark. A file that is to be UTF-8 already is not checked. */
int encoding_decode(const Encoding *encoding, const Buf *content, Buf *text, Error *err);
/* The reverse. It fails unless decoding the result gives the text back. */
int encoding_encode(const Encoding *encoding, const Buf *text, Buf *content, Error *err);

/* Gives the Error of a file that is not UTF-8 its way out. Returns -1. */
int encoding_advise(Error *err);
