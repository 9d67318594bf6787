subdir('man')
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/hutch', strip_directory: true)

# systemd looks in lib, whatever the folder of the libraries is.
if host_machine.system() == 'linux'
  install_data('systemd/hutch.service', install_dir: 'lib/systemd/system')
  install_data('systemd/hutch.sysusers', rename: 'hutch.conf', install_dir: 'lib/sysusers.d')
endif
