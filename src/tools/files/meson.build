library_sources += files('edit.c', 'encoding.c', 'glob.c', 'grep.c', 'hits.c', 'image.c', 'inside.c',
                         'near.c', 'read.c', 'replace.c', 'write.c')
confined_sources += files('shrink.c')
