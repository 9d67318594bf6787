policy_sources += files('kind.c', 'python.c', 'search.c', 'show.c', 'store.c', 'toolchain.c',
                        'trust.c', 'variables.c')
policy_sources += files('../inspect.c')
