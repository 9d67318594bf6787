library_sources += files('encoding.c', 'glob.c', 'grep.c', 'hits.c', 'image.c', 'inside.c', 'read.c',
                         'replace.c', 'write.c')
