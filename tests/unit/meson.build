# Every test_*.c here is a cmocka program. Meson lists them when it configures, and the folder's
# time changes when one is added, which the Makefile watches.
cmocka_dep = dependency('cmocka')
listing = run_command('sh', '-c', 'cd "$0" && find . -name "test_*.c" | sort',
                      meson.current_source_dir(), check: true)

foreach source : listing.stdout().split()
  name = source.split('/')[-1].split('.')[0]
  test(name, executable(name, source, dependencies: [internal_dep, cmocka_dep],
                        link_with: name.startswith('test_init_') ? [inside] : []), timeout: 120)
endforeach
