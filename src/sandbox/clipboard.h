/*
 * Keeping the terminal's clipboard out of a command's reach. The filters work on a stream that is
 * cut at any places, in constant memory. Start one as {0}.
 */
#pragma once

#include "base/buf.h"

typedef enum {
    SCAN_TEXT,
    SCAN_LEAD,   /* after 0xC2, with which UTF-8 starts a C1 control */
    SCAN_ESCAPE, /* after ESC */
    SCAN_HEAD,   /* in the first bytes of a control string, which say what it is */
    SCAN_DROP,   /* in a control string that is left out */
    SCAN_DROP_ESCAPE,
} ScanState;

typedef struct {
    ScanState state;
    char kind;     /* of the control string, as it follows ESC: ']' OSC, 'P' DCS or '_' APC */
    char held[48]; /* what may yet turn out to start a clipboard sequence */
    size_t held_size;
    size_t head;        /* where the string's content starts in `held` */
    size_t passed;      /* input: how much of `held` has been passed on all the same */
    unsigned char last; /* the byte before this one */
    int continuations;  /* how many bytes of a UTF-8 character are yet to come */
    bool is_in_dcs;     /* the terminal is in a DCS that was passed on */
    bool is_lookalike;  /* see follow_lookalike */
    uint16_t lookalike_number;
    bool has_dropped; /* a sequence was left out */
} ClipboardFilter;

/*
 * Adds a command's output to `out`, without the sequences that write or read the clipboard. The
 * start of a sequence is held back until its kind is known, and is lost if the stream ends there.
 * So neither another stream nor the next command can complete one.
 */
void clipboard_filter_output(ClipboardFilter *filter, const char *data, size_t size, Buf *out);
/*
 * Adds a terminal's input to `out`, without its reports of the clipboard. Nothing is held back,
 * since the Escape key must not wait. Of a report that arrives in pieces, the bytes before its
 * first ";" may pass.
 */
void clipboard_filter_input(ClipboardFilter *filter, const char *data, size_t size, Buf *out);
