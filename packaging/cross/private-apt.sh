# private_apt FOLDER ARCHITECTURE: from then on, apt_get keeps its lists and downloads in that folder,
# so that it needs no root and adds no architecture to the host.
private_apt() {
    mkdir -p "$1/lists/partial" "$1/archives/partial"
    : >"$1/status"
    cat >"$1/settings" <<END
Dir::State "$1";
Dir::State::status "$1/status";
Dir::Cache "$1";
APT::Architecture "$2";
#clear APT::Architectures;
#clear APT::Update;
#clear Acquire::IndexTargets::deb::DEP-11;
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
END
    apt_settings=$1/settings
}

apt_get() {
    apt-get -qq -c "$apt_settings" "$@"
}
