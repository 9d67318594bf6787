command_sources += files('image.c')
if not is_darwin
  programs += {'name': 'hutch-image', 'main': files('main.c'), 'sources': image_sources + files('commit.c'),
               'packages': ['libarchive', 'libcrypto', 'libseccomp']}
endif
