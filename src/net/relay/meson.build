relay_sources = files('connection.c', 'control.c', 'denials.c', 'dial.c', 'entrance.c', 'flow.c',
                      'head.c', 'hub.c', 'names.c', 'opening.c', 'pump.c', 'request.c',
                      'resolver.c', 'route.c')
relay_packages = ['libevent']
if is_darwin
  relay_sources += files('darwin/confine.c', 'darwin/broker.c')
else
  relay_sources += files('confine.c', 'syn.c', 'broker.c')
  relay_packages += ['libseccomp']
endif
programs += {'name': 'hutch-relay', 'main': files('main.c'), 'sources': relay_sources,
             'packages': relay_packages, 'static': true}
