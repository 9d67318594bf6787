/* The secret that clients must show, and the file in which they find it. */
#pragma once

#include "base/error.h"

enum {
    TOKEN_MAX = 256,
    RANDOM_TEXT_SIZE = 33,
};

typedef struct {
    char text[TOKEN_MAX + 1]; /* filled up with NULs */
    char *path;
    bool is_own;     /* made for this start, and deleted at its end */
    bool is_exposed; /* in a file outside the state folder, which a policy might show */
    bool is_public;  /* every user of the host may read the file */
} Token;

/* 128 random bits, in hexadecimal. */
int random_text(char out[RANDOM_TEXT_SIZE], Error *err);

/* Reads the file. If there is none, it is made with a new token. */
int token_from_file(Token *token, const char *path, Error *err);
/* Makes a new one, in the file serve/NAME.token of the state folder. */
int token_make(Token *token, const char *name, Error *err);
void token_close(Token *token);

/* Whether the value of an Authorization header has it, as a bearer's or as a Basic password. */
bool token_is_in(const Token *token, const char *authorization);
