library_sources += files('cell.c', 'checkpoint.c', 'drain.c', 'notebook.c', 'notebooks.c', 'python.c', 'results.c', 'template.c')
foreach script : ['cells.py', 'cells_ipython.py', 'checkpoint.py', 'displays.py', 'fresh.py', 'notebook.py', 'template.py']
  library_sources += custom_target(script + '.h', input: script, output: script + '.h',
                                   command: ['sh', files('embed.sh'), '@INPUT@'], capture: true)
endforeach
