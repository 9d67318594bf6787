library_sources += files('gateway/address.c', 'gateway/api.c', 'gateway/client.c',
                         'gateway/config.c', 'gateway/expand.c', 'gateway/keys.c')
command_sources += files(
  'elicit.c', 'lines.c', 'methods.c', 'outbox.c', 'revision.c', 'rpc.c', 'session.c', 'stdio.c',
  'gateway/catalog.c', 'gateway/env_file.c', 'gateway/gateway.c', 'gateway/launch.c',
  'gateway/peer.c', 'gateway/remote.c', 'gateway/upstream.c')
programs += {'name': 'hutch-tools', 'main': files('tools_main.c'), 'sources': confined_sources,
             'packages': ['libpng', 'libturbojpeg', 'libwebp', 'yaml-0.1'] + (is_darwin ? [] : ['libseccomp']),
             'static': true}
subdir('remote')
