/* Recognising credentials, to keep them out of sandboxes and out of messages. */
#pragma once

#include <stdbool.h>

/* Whether a variable of this name usually holds a credential or leads to one. */
bool name_is_secret(const char *name);
/* Whether the text holds a token of a known form, a private key or a URL with a password. */
bool value_is_secret(const char *value);
/* Replaces each such credential, and the value in SECRET_NAME=value, by stars. */
void redact(char *text);
