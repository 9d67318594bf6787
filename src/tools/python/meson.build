library_sources += files('notebook.c', 'python.c', 'template.c')
foreach script : ['fresh.py', 'notebook.py', 'template.py']
  library_sources += custom_target(script + '.h', input: script, output: script + '.h',
                                   command: ['sh', files('embed.sh'), '@INPUT@'], capture: true)
endforeach
