command_sources += files('connection.c', 'control.c', 'denials.c', 'dial.c', 'entrance.c', 'flow.c',
                         'head.c', 'hub.c', 'main.c', 'names.c', 'opening.c', 'pump.c',
                         'request.c', 'resolver.c', 'route.c')
command_packages += ['libevent']
if is_darwin
  command_sources += files('darwin/confine.c', 'darwin/broker.c')
else
  command_sources += files('confine.c', 'syn.c', 'broker.c')
  command_packages += ['libseccomp']
endif
