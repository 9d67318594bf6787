/* The secret that clients must show, and the file in which they find it. */
#pragma once

#include "base/error.h"

enum {
    TOKEN_MAX = 256,
    RANDOM_HEX_SIZE = 33,
};

typedef struct {
    char text[TOKEN_MAX + 1]; /* filled up with NULs */
    char *path;
    bool is_own;     /* made for this start, and deleted at its end */
    bool is_exposed; /* in a file outside the state folder, which a policy might show */
    bool is_public;  /* every user of the host may read the file */
} HttpToken;

/* 128 random bits, in hexadecimal. */
int random_hex(char out[RANDOM_HEX_SIZE], Error *err);

/* Reads the file. If there is none, it is made with a new token. */
int token_from_file(HttpToken *token, const char *path, Error *err);
/* Makes a new one, in the file serve/NAME.token of the state folder. */
int token_make(HttpToken *token, const char *name, Error *err);
void token_close(HttpToken *token);

bool token_matches(const HttpToken *token, const char *given, size_t size);
/* Whether the value of an Authorization header has it, as a bearer's or as a Basic password. */
bool token_is_in(const HttpToken *token, const char *authorization);
