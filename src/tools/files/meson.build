library_sources += files('edit.c', 'encoding.c', 'glob.c', 'grep.c', 'hits.c', 'image.c', 'inside.c',
                         'read.c', 'replace.c', 'write.c')
