/* Getting a secret's value from its variable, file or command. No message quotes it. */
#pragma once

#include "base/buf.h"
#include "policy/network/secret.h"

/* `cancel_fd`, or -1, ends a command early. Free the value with secret_wipe. */
int source_read(const Secrets *secrets, const SecretSource *secret, int cancel_fd, Buf *value,
                Error *err);
/* Takes a file's bytes as an editor saved them, and gives the one line that they hold. */
int source_clean(const char *name, const Buf *bytes, Buf *value, Error *err);

void secret_wipe(Buf *value);

#define AUTO_WIPE CLEANUP(secret_wipe)
