library_sources += files(
  'backend.c',
  'cgroup/cgroup.c',
  'cgroup/home.c',
  'describe.c',
  'diagnose.c',
  'in_place.c',
  'ladder.c',
  'none.c',
  'seatbelt/seatbelt.c',
  'stage.c',
)

if is_darwin
  library_sources += files('darwin/bwrap.c', 'darwin/probe.c')
  subdir_done()
endif

library_sources += files('bwrap/binary.c', 'bwrap/bwrap.c', 'bwrap/options.c', 'bwrap/overlay.c',
                         'landlock.c', 'native.c', 'probe.c')
