[ "${1-}" = test ] && [ -n "${SHEARPIN_RECORD-}" ] && [ -w "${SHEARPIN_REPORTS-}" ] || exec go "$@"
enter
shim_mode=brief
for shim_word; do
    case ${shim_word%%=*} in
    -args) break ;;
    -json | --json | -c | -C | -n | -h | -help | --help | -list | -bench | -fuzz) exec go "$@" ;;
    -v | --v | -test.v) shim_mode=verbose ;;
    esac
done
shim_number=1000
while [ -e "$SHEARPIN_REPORTS/$shim_number-claimed" ]; do shim_number=$((shim_number + 1)); done
: >"$SHEARPIN_REPORTS/$shim_number-claimed"
shim_file=$SHEARPIN_REPORTS/$shim_number-$$.go
printf '%s %s\n' $shim_mode "$PWD" >"$shim_file"
shift
# The cache of results does not know of files that a test's child process reads. A later -count wins.
exec go test -json -count=1 "$@" >>"$shim_file"
