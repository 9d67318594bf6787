policy_sources += files('signing.c', 'wrapper.c')
foreach script : ['gpg.sh', 'wrapper.sh']
  policy_sources += custom_target(script + '.h', input: script, output: script + '.h', capture: true,
                                  command: ['sh', files('../../../tools/python/embed.sh'), '@INPUT@'])
endforeach
