#!/bin/sh
# Stands first on PATH in a program's place. It takes itself off PATH, and so finds the real one.
shim_rest=$PATH: shim_path=
while [ -n "$shim_rest" ]; do
    [ "${shim_rest%%:*}" = "${0%/*}" ] || shim_path=$shim_path${shim_rest%%:*}:
    shim_rest=${shim_rest#*:}
done
PATH=${shim_path%:}

# Nothing that the tests start is recorded or changed.
enter() {
    case ${PYTEST_ADDOPTS-} in
    "$SHEARPIN_ADDOPTS") unset PYTEST_ADDOPTS ;;
    "$SHEARPIN_ADDOPTS "*) PYTEST_ADDOPTS=${PYTEST_ADDOPTS#"$SHEARPIN_ADDOPTS "} ;;
    esac
    unset SHEARPIN_RECORD SHEARPIN_ADDOPTS
}

