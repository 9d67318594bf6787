serve_sources += files('envelope.c', 'state.c', 'talk.c')
