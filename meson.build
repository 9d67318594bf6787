project('hutch', 'c', version: '0.1.0', license: 'MIT', meson_version: '>=0.61',
        default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized', 'b_pie=true'])

cc = meson.get_compiler('c')
sanitized = get_option('b_sanitize') != 'none'
includes = include_directories('include', 'src')

add_project_arguments(
  '-D_GNU_SOURCE', '-D_FILE_OFFSET_BITS=64', '-DHUTCH_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2', '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
    '-Wno-missing-field-initializers', '-Wno-format-truncation', '-Werror=implicit-function-declaration',
    '-fstack-protector-strong', '-fstack-clash-protection', '-fno-semantic-interposition',
    '-ffunction-sections', '-fdata-sections'),
  language: 'c')
# The programs find each other by these, relative to wherever the prefix turns out to be.
foreach place : ['bindir', 'libdir', 'libexecdir']
  add_project_arguments('-DHUTCH_@0@="@1@"'.format(place.to_upper(), get_option(place)), language: 'c')
endforeach
if sanitized
  add_project_arguments('-DHUTCH_SANITIZED', language: 'c')
endif
if get_option('optimization') != '0' and not sanitized
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
if host_machine.system() == 'darwin'
  add_project_arguments('-include', meson.current_source_dir() / 'src/os/darwin/libc.h', language: 'c')
else
  add_project_link_arguments(
    cc.get_supported_link_arguments('-Wl,-z,relro,-z,now', '-Wl,--gc-sections'), language: 'c')
endif

# Each folder adds its files and libraries to these lists.
common_sources = []  # in everything; they use libc alone
init_sources = []    # hutch-init, which is libc alone too
library_sources = [] # libhutch and the command
command_sources = [] # the command alone
library_packages = ['jansson'] # by their pkg-config names
command_packages = []
# What needs a large library is a program of its own under libexec, so that no launch pays for it.
# Each entry has a name, its main file, its other sources and its packages. With 'static': true
# the packages are linked as the command's are.
programs = []

foreach folder : ['base', 'os', 'wire', 'policy', 'helper', 'backend', 'net', 'sandbox', 'changes',
                  'image', 'workspace', 'monitor', 'tools', 'mcp', 'keeper', 'runner', 'http', 'cli']
  subdir('src' / folder)
endforeach

# The distribution's static archives cannot go into a shared library, so only the command has them.
link_statically = get_option('static_deps') and not is_darwin
threads = dependency('threads')
dl = is_darwin or cc.has_function('dladdr') ? [] : cc.find_library('dl') # part of glibc since 2.34
library_deps = [threads, dl]
command_deps = [threads, dl]
library_headers = [threads]
foreach name : library_packages
  library_deps += dependency(name, static: false)
  library_headers += library_deps[-1].partial_dependency(compile_args: true, includes: true)
endforeach
foreach name : library_packages + command_packages
  command_deps += dependency(name, static: link_statically)
endforeach

common = static_library('common', common_sources, include_directories: includes, pic: true)
inside = static_library('inside', init_sources, include_directories: includes, pic: true)
# It embeds a library that is made of those two.
subdir('src/runner/warm')
core = static_library('core', library_sources, include_directories: includes, pic: true,
                      dependencies: library_headers)
front = static_library('front', command_sources, include_directories: includes, pic: true,
                       dependencies: command_deps)
command_dep = declare_dependency(link_with: [front, core, common], include_directories: includes,
                                 dependencies: command_deps)
internal_dep = [] # all of the code, for the tests
foreach program : programs
  deps = [command_dep]
  foreach name : program['packages']
    deps += dependency(name, static: program.get('static', false) and link_statically)
  endforeach
  code = static_library(program['name'], program['sources'], dependencies: deps, pic: true)
  internal_dep += declare_dependency(link_with: code, dependencies: deps)
  executable(program['name'], program['main'], dependencies: internal_dep[-1],
             install: true, install_dir: get_option('libexecdir') / 'hutch')
endforeach

# The sanitizers' run-time libraries cannot be linked statically, and nor can macOS's libc. The
# linker warns of what would still need the shared libc, such as getaddrinfo.
static_libc = sanitized or is_darwin ? [] : ['-static-pie', '-Wl,--fatal-warnings']
# It must run where no file of the host is in view.
executable('hutch-init', init_main, include_directories: includes, link_whole: inside,
           link_with: common, dependencies: threads, pie: true,
           link_args: static_libc,
           install: true, install_dir: get_option('libexecdir') / 'hutch')
# `hutch run` clones its own init. Taking all of it makes a clash of names an error.
executable('hutch', command_main, link_whole: inside, dependencies: command_dep,
           link_args: link_statically ? static_libc : [], install: true)

version_script = meson.current_source_dir() / 'src/libhutch.map'
exports = is_darwin ? '-Wl,-exported_symbol,_hutch_*' : '-Wl,--version-script=' + version_script
# Programs keep working with every later release, so the SONAME does not follow the version.
libhutch = shared_library('hutch', link_whole: core, link_with: common, dependencies: library_deps,
                          link_args: exports, link_depends: version_script,
                          version: meson.project_version(), soversion: '0', install: true)
install_subdir('include', install_dir: get_option('includedir'), strip_directory: true)
import('pkgconfig').generate(name: 'hutch', libraries: ['-L${libdir}', '-lhutch'],
                             description: 'A sandbox for the code that an LLM agent writes')

subdir('packaging')

if get_option('tests')
  subdir('tests/unit')
  subdir('tests/fuzz')
endif
