# Debian 12 has llhttp only as source, in the package node-llhttp.
llhttp = dependency('libllhttp', required: false)
if not llhttp.found()
  llhttp_source = '/usr/share/llhttp'
  if not import('fs').is_dir(llhttp_source)
    error('llhttp is missing: install libllhttp-dev, or on Debian 12, node-llhttp')
  endif
  llhttp_headers = ['-isystem', '/usr/share/include/llhttp', '-DLLHTTP_STRICT_MODE=1']
  llhttp = declare_dependency(
    compile_args: llhttp_headers,
    link_with: static_library('llhttp', llhttp_source / 'api.c', llhttp_source / 'http.c',
                              llhttp_source / 'llhttp.c', c_args: llhttp_headers + ['-w'], pic: true))
endif
meson.override_dependency('llhttp', llhttp, static: true)
meson.override_dependency('llhttp', llhttp, static: false)

relay_sources = files('ask.c', 'connection.c', 'control.c', 'denials.c', 'dial.c', 'entrance.c', 'flow.c',
                      'events.c', 'hub.c', 'lookups.c', 'message.c', 'names.c', 'opening.c', 'pump.c', 'relay.c',
                      'request.c', 'route.c')
relay_packages = ['libevent', 'llhttp']
if is_darwin
  relay_sources += files('darwin/confine.c', 'darwin/broker.c', 'darwin/resolver.c')
else
  relay_sources += files('confine.c', 'syn.c', 'broker.c', 'answers.c', 'dns.c', 'records.c',
                         'resolver.c')
  relay_packages += ['libseccomp', 'resolv']
  # A part of the C library, so it has no pkg-config file and is never linked statically.
  meson.override_dependency('resolv', cc.find_library('resolv'), static: true)
  meson.override_dependency('resolv', cc.find_library('resolv'), static: false)
endif
programs += {'name': 'hutch-relay', 'main': files('main.c'), 'sources': relay_sources,
             'packages': relay_packages, 'static': true}

tls_sources = files('tls/authority.c', 'tls/body.c', 'tls/handshake.c', 'tls/keys.c', 'tls/replies.c',
                    'tls/requests.c', 'tls/scrub.c', 'tls/session.c', 'tls/stream.c')
programs += {'name': 'hutch-relay-tls', 'main': files('tls/main.c'),
             'sources': relay_sources + tls_sources,
             'packages': relay_packages + ['libssl', 'libcrypto', 'zlib'], 'static': true}
