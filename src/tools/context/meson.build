library_sources += files('api.c', 'context.c', 'instructions.c', 'offload.c',
                         'skill_source.c', 'skills.c')
command_sources += files('facts.c', 'seed.c')
library_packages += ['libmd']
confined_sources += files('front_matter.c')
