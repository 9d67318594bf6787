policy_sources = files()
subdir('network')
library_sources += policy_sources
