command_main = files('main.c')
foreach area : ['policy', 'workspace', 'changes', 'network', 'agent', 'serve']
  subdir(area)
endforeach
