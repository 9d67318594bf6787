/*
 * Terminals disagree on malformed sequences: some skip control characters within a number, and
 * some take "052" or "+52" for 52. So an OSC passes only if it starts in the plain form, and is
 * none of those below. Where a dropped string ends does not matter to safety, since what follows
 * it is filtered again.
 */
#include "sandbox/clipboard.h"

#include <strings.h>

enum {
    BEL = 0x07,
    CAN = 0x18,
    SUB = 0x1A,
    ESC = 0x1B,
    DEL = 0x7F,
    C1_DCS = 0x90,
    C1_ST = 0x9C,
    C1_OSC = 0x9D,
    C1_APC = 0x9F,
    C1_OFFSET = 0x40, /* from the byte that follows ESC to the C1 control of that meaning */
    C1_LEAD = 0xC2,
};

enum {
    OSC_OLD_ITERM = 50,
    OSC_CLIPBOARD = 52,
    OSC_ITERM = 1337,
    OSC_KITTY_CLIPBOARD = 5522,
    OSC_MAX_DIGITS = 5,
};

/* iTerm2's CopyToClipboard, Copy and EndCopy. */
static const char *const iterm_keys[] = {"copy", "endcopy", NULL};
/* tmux's passthrough and control mode, and kitty's remote control, which can run its kittens. */
static const char *const dcs_heads[] = {"tmux;", "1000p", "@kitty-", NULL};
/* The far2l extensions, which PuTTY's forks have too. */
static const char *const apc_heads[] = {"far2l", NULL};

static const char *const reports[] = {
    "\033]52;", "\033]5522;", "\23552;", "\2355522;", "\302\23552;", "\302\2355522;", NULL,
};

typedef enum {
    UNDECIDED,
    PASS,
    SKIP, /* malformed: what is held is left out, and the rest is text */
    DROP,
} Verdict;

static bool is_control(unsigned char byte)
{
    return byte < ' ' || byte == DEL;
}

static bool is_digit(unsigned char byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_letter(unsigned char byte)
{
    return (byte | ' ') >= 'a' && (byte | ' ') <= 'z';
}

/* ESC starts a terminator, or else a sequence that ends this one. */
static bool ends_osc(unsigned char byte)
{
    return byte == BEL || byte == ESC || byte == CAN || byte == SUB;
}

static Verdict match(const char *const *denied, const char *head, size_t size)
{
    Verdict verdict = PASS;
    for (; *denied; denied++) {
        if (strncasecmp(*denied, head, MIN(size, strlen(*denied))) != 0)
            continue;
        if (size >= strlen(*denied))
            return DROP;
        verdict = UNDECIDED;
    }
    return verdict;
}

/* A terminal might skip the last byte, and so see a head that does not match here. */
static Verdict judge_word(const char *const *denied, const char *head, size_t size)
{
    unsigned char last = size ? (unsigned char)head[size - 1] : ' ';
    return is_control(last) || last >= 0x80 ? SKIP : match(denied, head, size);
}

static Verdict judge_osc(const char *head, size_t size)
{
    size_t digits = 0;
    unsigned number = 0;
    for (; digits < size && is_digit((unsigned char)head[digits]); digits++)
        number = number * 10 + (unsigned)(head[digits] - '0');
    /* The Linux console's and Sun's have a letter. */
    if (digits == 0)
        return is_letter((unsigned char)*head) ? PASS : SKIP;
    if (digits > OSC_MAX_DIGITS || number > UINT16_MAX)
        return SKIP;
    if (digits == size)
        return UNDECIDED;
    if (number == OSC_CLIPBOARD || number == OSC_KITTY_CLIPBOARD)
        return DROP;
    if (digits > 1 && *head == '0')
        return SKIP;
    /* The terminator must go out with the number, or later output could add to that. */
    if (head[digits] == ESC)
        return digits + 1 == size ? UNDECIDED : head[digits + 1] == '\\' ? PASS : SKIP;
    if (head[digits] != ';')
        return ends_osc((unsigned char)head[digits]) ? PASS : SKIP;
    if (number != OSC_ITERM && number != OSC_OLD_ITERM)
        return PASS;
    return judge_word(iterm_keys, head + digits + 1, size - digits - 1);
}

static Verdict judge(const ClipboardFilter *filter)
{
    const char *head = filter->held + filter->head;
    size_t size = filter->held_size - filter->head;
    /* In Shift-JIS and GBK, the bytes of C1 controls start characters. */
    if (filter->head == 1 && size == 1 && (unsigned char)*head >= 0x80)
        return PASS;
    if (filter->kind == ']')
        return judge_osc(head, size);
    return judge_word(filter->kind == 'P' ? dcs_heads : apc_heads, head, size);
}

static void hold(ClipboardFilter *filter, unsigned char byte, ScanState state)
{
    filter->held[filter->held_size++] = (char)byte;
    filter->state = state;
}

static void forget(ClipboardFilter *filter, ScanState state)
{
    filter->held_size = filter->passed = 0;
    filter->state = state;
}

/*
 * A byte 0x9D within a UTF-8 character, as in the closing quotation mark, is an OSC to a terminal
 * that is not in UTF-8. Such text cannot be held back, so a CAN goes before the ";" of a number
 * that matters. That ends the OSC there, and shows as nothing elsewhere.
 */
static void follow_lookalike(ClipboardFilter *filter, unsigned char byte, Buf *out)
{
    unsigned number = filter->lookalike_number;
    if (byte == ';' && (number == OSC_CLIPBOARD || number == OSC_KITTY_CLIPBOARD))
        buf_putc(out, CAN);
    if (is_digit(byte))
        filter->lookalike_number = (uint16_t)(number * 10 + byte - '0');
    else if (!is_control(byte) || ends_osc(byte))
        filter->is_lookalike = false;
}

static void emit(ClipboardFilter *filter, unsigned char byte, Buf *out)
{
    if (filter->is_lookalike)
        follow_lookalike(filter, byte, out);
    buf_putc(out, (char)byte);
    if (byte == C1_OSC) {
        filter->is_lookalike = true;
        filter->lookalike_number = 0;
    }
}

static void release(ClipboardFilter *filter, Buf *out)
{
    for (size_t at = 0; at < filter->held_size; at++)
        emit(filter, (unsigned char)filter->held[at], out);
    forget(filter, SCAN_TEXT);
}

/* GNU screen hands the content of a DCS to its own terminal, so no sequence may start in one. */
static void close_dcs(ClipboardFilter *filter, Buf *out)
{
    if (filter->is_in_dcs)
        buf_puts(out, "\033\\");
    filter->is_in_dcs = false;
}

static bool is_introducer(unsigned char byte)
{
    return byte == C1_OSC || byte == C1_DCS || byte == C1_APC;
}

static void begin_string(ClipboardFilter *filter, unsigned char byte, Buf *out)
{
    close_dcs(filter, out);
    hold(filter, byte, SCAN_HEAD);
    filter->kind = (char)(byte >= 0x80 ? byte - C1_OFFSET : byte);
    filter->head = filter->held_size;
}

static void scan_text(ClipboardFilter *filter, unsigned char byte, Buf *out)
{
    bool continues = filter->continuations > 0 && (byte & 0xC0) == 0x80;
    filter->continuations = continues        ? filter->continuations - 1
                            : byte >= 0xF0   ? 3
                            : byte >= 0xE0   ? 2
                            : byte > C1_LEAD ? 1
                                             : 0;
    if (byte == ESC)
        hold(filter, byte, SCAN_ESCAPE);
    else if (byte == C1_LEAD)
        hold(filter, byte, SCAN_LEAD);
    else if (is_introducer(byte) && !continues)
        begin_string(filter, byte, out);
    else
        emit(filter, byte, out);
}

/* Like the steps below, it returns false if the byte is to be looked at again in the new state. */
static bool scan_escape(ClipboardFilter *filter, unsigned char byte, Buf *out)
{
    /* These cancel the ESC, or some terminals would skip them and others not. */
    if (byte == ESC || byte == CAN || byte == SUB || byte >= DEL) {
        forget(filter, SCAN_TEXT);
        return false;
    }
    /* A terminal acts on any other control, and goes on with the sequence. */
    if (is_control(byte)) {
        emit(filter, byte, out);
        return true;
    }
    filter->is_in_dcs &= byte != '\\';
    close_dcs(filter, out);
    if (is_introducer(byte + C1_OFFSET)) {
        begin_string(filter, byte, out);
        return true;
    }
    release(filter, out);
    return false;
}

static bool scan_head(ClipboardFilter *filter, unsigned char byte, Buf *out)
{
    hold(filter, byte, SCAN_HEAD);
    Verdict verdict = judge(filter);
    if (verdict == UNDECIDED)
        return true;
    filter->held_size--;
    if (verdict != PASS) {
        filter->has_dropped |= verdict == DROP;
        forget(filter, verdict == DROP ? SCAN_DROP : SCAN_TEXT);
        return false;
    }
    /* screen knows only the form with ESC. */
    filter->is_in_dcs |= filter->kind == 'P' && filter->held[0] == ESC;
    release(filter, out);
    return false;
}

static bool scan_dropped(ClipboardFilter *filter, unsigned char byte)
{
    if (filter->state == SCAN_DROP) {
        bool ends = byte == CAN || byte == SUB || (byte == BEL && filter->kind != 'P') ||
                    (byte == C1_ST && (filter->last < 0x80 || filter->last == C1_LEAD));
        filter->state = ends ? SCAN_TEXT : byte == ESC ? SCAN_DROP_ESCAPE : SCAN_DROP;
        return true;
    }
    /* tmux's passthrough holds whole sequences, with each ESC doubled. */
    if (byte == '\\' || (filter->kind == 'P' && byte == ESC)) {
        filter->state = byte == '\\' ? SCAN_TEXT : SCAN_DROP;
        return true;
    }
    hold(filter, ESC, SCAN_ESCAPE);
    return false;
}

static bool scan(ClipboardFilter *filter, unsigned char byte, Buf *out)
{
    switch (filter->state) {
    case SCAN_TEXT:
        scan_text(filter, byte, out);
        return true;
    case SCAN_LEAD:
        if (is_introducer(byte))
            begin_string(filter, byte, out);
        else
            release(filter, out);
        return is_introducer(byte);
    case SCAN_ESCAPE:
        return scan_escape(filter, byte, out);
    case SCAN_HEAD:
        return scan_head(filter, byte, out);
    default:
        return scan_dropped(filter, byte);
    }
}

/* How much at the start is ASCII that can be copied as it is. */
static size_t plain_length(const ClipboardFilter *filter, const char *data, size_t size)
{
    size_t length = 0;
    if (filter->state == SCAN_TEXT && !filter->is_lookalike && !filter->continuations)
        while (length < size && (unsigned char)data[length] < 0x80 && data[length] != ESC)
            length++;
    return length;
}

void clipboard_filter_output(ClipboardFilter *filter, const char *data, size_t size, Buf *out)
{
    for (size_t at = 0; at < size;) {
        size_t plain = plain_length(filter, data + at, size - at);
        if (plain > 0)
            buf_add(out, data + at, plain);
        else if (!scan(filter, (unsigned char)data[at], out))
            continue;
        at += MAX(plain, 1);
        filter->last = (unsigned char)data[at - 1];
    }
}

static void pass_held(ClipboardFilter *filter, Buf *out)
{
    buf_add(out, filter->held + filter->passed, filter->held_size - filter->passed);
    filter->passed = filter->held_size;
}

static bool scan_input(ClipboardFilter *filter, unsigned char byte, Buf *out)
{
    enum {
        CTRL_C = 0x03
    };
    /* Ctrl-C gives the keyboard back if a report never ends. */
    if (filter->state == SCAN_DROP && byte == CTRL_C)
        filter->state = SCAN_TEXT;
    if (filter->state == SCAN_DROP || filter->state == SCAN_DROP_ESCAPE)
        return scan_dropped(filter, byte);
    bool is_in_character = filter->held_size == 0 && byte == C1_OSC && filter->last >= 0x80;
    hold(filter, byte, SCAN_HEAD);
    Verdict verdict = is_in_character ? PASS : match(reports, filter->held, filter->held_size);
    if (verdict == UNDECIDED)
        return true;
    if (verdict == DROP) {
        filter->has_dropped = true;
        forget(filter, SCAN_DROP);
        return true;
    }
    /* The byte that broke a match may start the next. */
    bool is_alone = filter->held_size == 1;
    filter->held_size -= !is_alone;
    pass_held(filter, out);
    forget(filter, SCAN_TEXT);
    return is_alone;
}

void clipboard_filter_input(ClipboardFilter *filter, const char *data, size_t size, Buf *out)
{
    for (size_t at = 0; at < size; at++) {
        while (!scan_input(filter, (unsigned char)data[at], out))
            continue;
        filter->last = (unsigned char)data[at];
    }
    pass_held(filter, out);
}
