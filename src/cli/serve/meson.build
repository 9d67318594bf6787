command_sources += files('serve.c')
programs += {'name': 'hutch-serve', 'main': files('main.c'), 'sources': serve_sources,
             'packages': ['libevent', 'libevent_pthreads', 'libmicrohttpd', 'llhttp', 'zlib']}
