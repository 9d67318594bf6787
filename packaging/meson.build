subdir('man')
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/hutch', strip_directory: true)
