library_sources += files('admit.c', 'warm.c')
if is_darwin
  library_sources += files('unsupported.c')
  subdir_done()
endif

# The init's code once more, as a library for the launcher's Python, where no sanitizer can follow.
plain = ['b_sanitize=none']
parts = [inside, common]
if sanitized
  parts = static_library('plain', init_sources, common_sources, include_directories: includes,
                         pic: true, override_options: plain)
endif
script = meson.project_source_root() / 'src/helper/warm/exports.map'
library = shared_library('hutch-warm', warm_sources, include_directories: includes, link_with: parts,
                         link_args: ['-s', '-Wl,--version-script=' + script], link_depends: script,
                         override_options: plain)

embed = files('../../tools/python/embed.sh')
foreach name, input : {'library.h': library, 'launcher.py.h': 'launcher.py'}
  library_sources += custom_target('warm ' + name, input: input, output: name,
                                   command: ['sh', embed, '@INPUT@'], capture: true)
endforeach
library_sources += files('linux/interpreter.c', 'linux/launcher.c')
