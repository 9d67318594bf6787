# The pages come from the command's own tables, so writing them runs a program of this build.
man = get_option('man').require(not meson.is_cross_build(),
                                error_message: 'a cross-build cannot write the man pages')
scdoc = find_program('scdoc', required: man, native: true)
if scdoc.found()
  manual = executable('manual', 'manual.c', dependencies: internal_dep)
  custom_target('man pages', output: ['man1', 'man3', 'man5'],
                input: ['hutch.1.scd', 'libhutch.3.scd', 'hutch-policy.5.scd'],
                command: [find_program('make-pages'), manual, scdoc, meson.project_version(),
                          '@OUTDIR@', '@INPUT@'],
                install: true, install_dir: get_option('mandir'))
endif
