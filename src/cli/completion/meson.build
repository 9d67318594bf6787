command_sources += files('candidates.c', 'complete.c', 'script.c')

# Each shell's script, and the name under which it looks for it.
completions = {'hutch.bash': 'bash-completion/completions/hutch',
               'hutch.zsh': 'zsh/site-functions/_hutch',
               'hutch.fish': 'fish/vendor_completions.d/hutch.fish'}
foreach script, installed : completions
  command_sources += custom_target(script + '.h', input: script, output: script + '.h', capture: true,
                                   command: ['sh', files('../../tools/python/embed.sh'), '@INPUT@'])
  install_data(script, rename: installed, install_dir: get_option('datadir'))
endforeach
