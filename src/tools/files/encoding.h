/* Text files as people save them. Decoding and encoding again gives back every byte. */
#pragma once

#include "base/buf.h"

typedef enum {
    ENCODING_UTF8, /* a byte-order mark and stray bytes pass through as they are */
    ENCODING_UTF16_LITTLE,
    ENCODING_UTF16_BIG,
    ENCODING_WINDOWS_1252, /* covers Latin-1 */
} Encoding;

/* UTF-16 needs its byte-order mark. Windows-1252 is the guess when no byte above 127 is UTF-8. */
Encoding encoding_detect(const char *data, size_t size);
const char *encoding_name(Encoding encoding);

/* To UTF-8. Returns false for damaged UTF-16. */
bool encoding_decode(Buf *out, Encoding encoding, const char *data, size_t size);
/* From UTF-8. Returns false if the encoding lacks a character. */
bool encoding_encode(Buf *out, Encoding encoding, const char *text, size_t size);
