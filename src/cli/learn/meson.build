command_sources += files('learn.c')
if not is_darwin
  programs += {'name': 'hutch-learn', 'main': files('main.c'),
               'sources': files('calls.c', 'dials.c', 'needs.c', 'propose.c', 'rules.c', 'trace.c',
                                'variables.c'),
               'packages': ['libseccomp', 'resolv'], 'static': true}
endif
