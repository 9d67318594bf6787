library_sources += files('channel.c', 'confined.c')
confined_sources += files(system / 'confine.c')
