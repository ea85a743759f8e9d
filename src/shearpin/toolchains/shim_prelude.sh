#!/bin/sh
# Every shim starts with this text. A shim comes first on PATH, under the name of the program that it wraps.
# The loop takes the shim's folder off PATH, so that the same name then finds the real program.
shim_rest=$PATH: shim_path=
while [ -n "$shim_rest" ]; do
    [ "${shim_rest%%:*}" = "${0%/*}" ] || shim_path=$shim_path${shim_rest%%:*}:
    shim_rest=${shim_rest#*:}
done
PATH=${shim_path%:}

# Remove Shearpin's variables, so that nothing that the tests start is recorded or changed.
stop_probing() {
    case ${PYTEST_ADDOPTS-} in
    "$SHEARPIN_ADDOPTS") unset PYTEST_ADDOPTS ;;
    "$SHEARPIN_ADDOPTS "*) PYTEST_ADDOPTS=${PYTEST_ADDOPTS#"$SHEARPIN_ADDOPTS "} ;;
    esac
    unset SHEARPIN_RECORD SHEARPIN_ADDOPTS
}


# Make a folder for the reports of one run of the tool $1, and put its path in $shim_folder. The numbers start at 1000
# so that they sort as text.
make_report_folder() {
    [ -n "${SHEARPIN_RECORD-}" ] && [ -w "${SHEARPIN_REPORTS-}" ] || return
    shim_number=1000
    until shim_folder=$SHEARPIN_REPORTS/$shim_number.$1 && mkdir "$shim_folder" 2>/dev/null; do
        [ -e "$shim_folder" ] || return
        shim_number=$((shim_number + 1))
    done
    pwd -P >"$shim_folder/cwd"
}
