common_sources += files('place.c', 'socket.c', 'linux/process.c')
library_sources += files('lock.c', 'spawn.c', 'stream.c', 'linux/locate.c', 'linux/waitset.c')
init_sources += files('linux/memory.c', 'linux/proc.c', 'linux/tree.c')
common_sources += files('linux/resident.c')
