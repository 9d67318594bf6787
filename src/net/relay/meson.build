command_sources += files('confine.c', 'connection.c', 'control.c', 'denials.c', 'dial.c',
                         'entrance.c', 'flow.c', 'head.c', 'knock.c', 'main.c', 'names.c',
                         'opening.c', 'porter.c', 'pump.c', 'request.c', 'resolver.c', 'route.c')
command_packages += ['libevent', 'libseccomp']
