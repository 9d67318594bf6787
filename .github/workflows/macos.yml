name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  seatbelt:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-14, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install the dependencies
        run: |
          brew install meson ninja pkgconf jansson libevent jpeg-turbo libmd libmicrohttpd libpng libyaml llhttp openssl webp
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install pytest==8.3.4
      - name: Build
        run: make
      - name: Check the host
        run: |
          build/hutch explain --format seatbelt
          build/hutch doctor
      - name: Test the walls
        run: |
          "$RUNNER_TEMP/venv/bin/python" -m pytest --confcutdir tests/macos tests/macos
      - name: Show what Seatbelt denied
        if: failure()
        run: /usr/bin/log show --last 15m --style compact --predicate 'sender == "Sandbox"' | tail -n 300
