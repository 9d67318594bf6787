# Makes the files that the examples name, in the current folder and the home.
program() {
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

mkdir -p bin data fixtures src skills/pdf-forms ~/datasets ~/models ~/.ssh
touch .env chart.png data.csv report.csv ~/.ssh/config ~/notes.txt src/a src/b
printf 'all test data:\n\t@echo made\n' >Makefile
echo 'print(input())' >server.py
echo '{"path": "notes", "content": "text"}' >arguments.json
printf -- '---\nname: pdf-forms\ndescription: Fills in forms.\n---\n' >skills/pdf-forms/SKILL.md
program refactor.sh 'echo new >>src/a; echo new >>src/b; echo new >src/c$$'
for name in agent fetch generated.py migrate; do program $name 'echo done >output'; done

# Stand-ins for programs that are slow, or need a service. The examples are about hutch's part.
for name in npm psql pytest; do program bin/$name "echo $name >$name.log"; done
program bin/claude 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'
program bin/curl 'case $* in *example.com*) ;; *) exec /usr/bin/curl "$@" ;; esac'
program bin/git 'case $1 in fetch) ;; *) exec /usr/bin/git "$@" ;; esac'
