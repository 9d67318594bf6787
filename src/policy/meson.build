policy_sources = files('file.c', 'options.c', 'policy.c', 'quantity.c', 'resolve.c', 'schema.c')
subdir('network')
library_sources += policy_sources
