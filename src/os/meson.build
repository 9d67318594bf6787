is_darwin = host_machine.system() == 'darwin'
system = is_darwin ? 'darwin' : 'linux'

common_sources += files(system / 'machine.c')
common_sources += files('place.c', 'process.c', 'rights.c', system / 'file.c', system / 'nofollow.c',
                        system / 'process.c', system / 'resident.c', system / 'socket.c')
library_sources += files('spawn.c', 'stream.c', 'thread.c', system / 'cgroup.c', system / 'locate.c',
                         system / 'pipe.c', system / 'waitset.c')
library_sources += files(system / 'accounts.c', system / 'listener.c', system / 'subids.c')
spawn_can_close = is_darwin or cc.has_function('posix_spawn_file_actions_addclosefrom_np')
library_sources += files(spawn_can_close ? 'start.c' : 'linux/start_vfork.c')
init_sources += files(system / 'schedule.c', system / 'tree.c')
if not is_darwin
  init_sources += files('linux/memory.c', 'linux/proc.c')
  if not cc.has_function('arc4random')
    command_sources += files('linux/arc4random.c')
  endif
endif
