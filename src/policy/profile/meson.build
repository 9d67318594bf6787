policy_sources += files('guard.c', 'home.c', 'login.c', 'profile.c', 'settings.c')
foreach name : ['claude', 'codex', 'gemini', 'opencode']
  policy_sources += custom_target(name + '.json.h', input: 'built_in' / name + '.json',
                                  output: name + '.json.h', capture: true,
                                  command: ['sh', files('../../tools/python/embed.sh'), '@INPUT@'])
endforeach
