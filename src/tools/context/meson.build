library_sources += files('api.c', 'context.c', 'front_matter.c', 'instructions.c', 'offload.c',
                         'skill_source.c', 'skills.c')
command_sources += files('facts.c', 'seed.c')
library_packages += ['libmd', 'yaml-0.1']
