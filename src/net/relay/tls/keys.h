/*
 * The secrets that the relay knows. It asks its owner for a value when a request first needs it,
 * and again when that has expired. So none is here before the relay has confined itself.
 */
#pragma once

#include "base/pack.h"
#include "net/relay/hub.h"
#include "net/relay/tls/scrub.h"

/* One bit for each secret. */
typedef uint64_t SecretSet;

/* Reads what vault_pack gave. `answered` is called whenever the owner has. */
int keys_start(Hub *hub, Unpacker *in, int vault, void (*answered)(Hub *hub));
SecretSet keys_select(const Rules *rules, const Endpoint *target);
/* Asks for those that are not. */
bool keys_is_ready(SecretSet secrets);

/* The rest take secrets that are ready. */

/* Teaches it their values, also the last few that have expired. */
void keys_prepare_scrubber(SecretSet secrets, Scrubber *scrubber);
/*
 * Adds a header's value with their values in place of their placeholders, also inside Basic
 * authentication, which the scrubber then learns to undo. Returns those that it put in.
 */
SecretSet keys_substitute(SecretSet secrets, const char *text, Buf *out, Scrubber *scrubber);
/* Why the value of one of them is out of date, or NULL. */
const char *keys_problem(SecretSet secrets);
/* For the log: they are on their way to this host. */
void keys_note_sent(SecretSet secrets, const Endpoint *host);
/* A server has answered 401 to them, so they may have expired early. */
void keys_note_refused(SecretSet secrets);
