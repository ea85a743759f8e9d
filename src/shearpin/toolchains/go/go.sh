# This shim makes `go test` write JSON events to a side file. Any other command of go runs unchanged.
[ "${1-}" = test ] && [ -n "${SHEARPIN_RECORD-}" ] && [ -w "${SHEARPIN_REPORTS-}" ] || exec go "$@"
# SHEARPIN_RECORD lists the tools whose output may be changed. The mode is "untouched" if go's output must stay as it
# is. Otherwise it is "brief", or "verbose" if the user gave -v.
case " $SHEARPIN_RECORD " in *" go "*) shim_mode=brief ;; *) shim_mode=untouched ;; esac
stop_probing
for shim_word; do
    case ${shim_word%%=*} in
    -args) break ;;
    -c | -C | -n | -h | -help | --help | -list | -bench | -fuzz) exec go "$@" ;;
    -json | --json) shim_mode=untouched ;;
    -v | --v | -test.v) [ $shim_mode = untouched ] || shim_mode=verbose ;;
    esac
done
shift
# -count=1 turns off go's cache of results, which does not know of files that a test's child process reads.
# If the user gives a -count too, that comes later and wins.
[ $shim_mode != untouched ] || exec go test -count=1 "$@"
# Number the side files in the order of the runs. The numbers start at 1000 so that they sort as text.
shim_number=1000
while [ -e "$SHEARPIN_REPORTS/$shim_number-claimed" ]; do shim_number=$((shim_number + 1)); done
: >"$SHEARPIN_REPORTS/$shim_number-claimed"
shim_file=$SHEARPIN_REPORTS/$shim_number-$$.go
# The file's first line holds the mode and the folder, and the JSON events follow.
printf '%s %s\n' $shim_mode "$PWD" >"$shim_file"
exec go test -json -count=1 "$@" >>"$shim_file"
