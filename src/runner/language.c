#include "runner/language.h"

/* Not "main", which requests like to bring among their files. */
#define STEM "hutch_job"
#define CPP "g++ -std=c++17 " STEM ".cpp -o test -pthread"
#define OPENSSL " -lcrypto -lssl"

#define GO_IMPORTS                                                                                 \
    "package main\n"                                                                               \
    "import (_ \"bufio\"; _ \"bytes\"; _ \"container/heap\"; _ \"container/list\"; _ \"fmt\"\n"    \
    "    _ \"math\"; _ \"math/big\"; _ \"math/rand\"; _ \"os\"; _ \"regexp\"; _ \"sort\"\n"        \
    "    _ \"strconv\"; _ \"strings\"; _ \"time\")\n"

/* clang-format off */
const Language languages[] = {
    {"python python_gpu", STEM ".py", .run = "python3 " STEM ".py"},
    {"python2", STEM ".py", .run = "python2 " STEM ".py"},
    {"pytest", STEM ".py", .run = "python3 -m pytest " STEM ".py",
        .check = "python3 -m pytest --version"},
    {"pytest", STEM ".py", .run = "pytest " STEM ".py", .check = "pytest --version"},
    {"bash", STEM ".sh", .run = "bash " STEM ".sh"},
    {"cpp", STEM ".cpp", CPP OPENSSL, "./test", .check = "g++ -shared -o check" OPENSSL},
    {"cpp", STEM ".cpp", CPP, "./test", .check = "g++ --version"},
    {"nodejs js", STEM ".js", .run = "node " STEM ".js"},
    {"typescript ts", STEM ".ts", .run = "tsx " STEM ".ts", .check = "tsx --version"},
    {"typescript ts", STEM ".ts",
        .run = "node --experimental-transform-types --no-warnings " STEM ".ts",
        .check = "node --experimental-transform-types -e 0"},
    /* -p bounds the compilers at work, whose threads count against --processes. */
    {"go", STEM ".go", "go build -p 2 -o out " STEM ".go", "./out", .check = "go version",
        .cache_variable = "GOCACHE", .warmup = GO_IMPORTS "func main() {}\n"},
    {"go_test", STEM "_test.go", .run = "go test -p 2 " STEM "_test.go", .check = "go version",
        .cache_variable = "GOCACHE",
        .warmup = GO_IMPORTS "import \"testing\"\nfunc TestNothing(*testing.T) {}\n"},
    {"java", "Main.java", "javac -J-XX:+UseSerialGC -J-XX:TieredStopAtLevel=1 Main.java",
        "java -XX:+UseSerialGC -ea Main", .check = "javac -version", .has_class_path = true},
    {"rust", STEM ".rs", "rustc " STEM ".rs -o test", "./test", .check = "rustc --version"},
    {"php", STEM ".php", .run = "php -f " STEM ".php", .opening = "<?php"},
    {"perl", STEM ".pl", .run = "perl " STEM ".pl"},
    {"ruby", STEM ".rb", .run = "ruby " STEM ".rb"},
    {"lua", STEM ".lua", .run = "lua " STEM ".lua"},
    {"R", STEM ".R", .run = "Rscript " STEM ".R"},
    {"julia", STEM ".jl", .run = "julia " STEM ".jl"},
    {"racket", STEM ".rkt", .run = "racket " STEM ".rkt"},
    {"kotlin_script", STEM ".kts", .run = "kotlin " STEM ".kts"},
    {"swift", STEM ".swift", "swiftc " STEM ".swift -o test.out", "./test.out"},
    {"D_ut", STEM ".d", "dmd " STEM ".d -unittest -of=test", "./test"},
    {"verilog", STEM ".sv",
        "iverilog -Wall -Winfloop -Wno-timescale -g2012 -s tb -o test.vvp " STEM ".sv",
        "vvp -n test.vvp"},
};
/* clang-format on */

const size_t language_count = COUNT(languages);

static bool has_word(const char *words, const char *word)
{
    for (const char *at = words; *at; at += *at == ' ') {
        size_t length = strcspn(at, " ");
        if (strlen(word) == length && strncmp(at, word, length) == 0)
            return true;
        at += length;
    }
    return false;
}

const Language *language_find(const char *name)
{
    for (size_t i = 0; i < language_count; i++)
        if (has_word(languages[i].names, name))
            return &languages[i];
    return NULL;
}

const Language *language_fallback(const Language *language)
{
    const Language *next = language + 1;
    return next < languages + language_count && same(next->names, language->names) ? next : NULL;
}

void language_list(Buf *out)
{
    const char *gap = "";
    for (size_t i = 0; i < language_count; i++) {
        if (language_fallback(&languages[i]))
            continue;
        buf_puts(out, gap);
        gap = ", ";
        for (const char *at = languages[i].names; *at; at++)
            *at == ' ' ? buf_puts(out, gap) : buf_putc(out, *at);
    }
}
