programs += {'name': 'hutch-remote', 'main': files('main.c'), 'packages': ['libcurl'],
             'sources': files('bridge.c', 'exchange.c', 'mirror.c', 'replies.c', 'sse.c', 'transfer.c')}
