policy_sources += files('address.c', 'endpoint.c', 'explain.c', 'inside.c', 'network.c', 'proxy_only.c',
                        'request_rule.c', 'request_verdict.c', 'rule.c', 'secret.c', 'sockets.c',
                        'trust.c', 'upstream.c', 'verdict.c')
