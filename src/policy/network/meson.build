policy_sources += files('address.c', 'endpoint.c', 'explain.c', 'inside.c', 'network.c', 'proxy_only.c',
                        'rule.c', 'sockets.c', 'upstream.c', 'verdict.c')
