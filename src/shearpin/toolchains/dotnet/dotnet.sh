# This shim makes `dotnet test` write a TRX report for each project, beside any logger of the user's.
[ "${1-}" = test ] || exec dotnet "$@"
for shim_word; do
    case $shim_word in -t | --list-tests | -h | --help | '-?') exec dotnet "$@" ;; esac
done
# If the nearest global.json chooses Microsoft.Testing.Platform, `dotnet test` refuses the option for a logger.
shim_parent=$PWD
while [ -n "$shim_parent" ] && [ ! -f "$shim_parent/global.json" ]; do shim_parent=${shim_parent%/*}; done
! grep -qsi '"runner" *: *"Microsoft.Testing.Platform"' "$shim_parent/global.json" || exec dotnet "$@"
make_report_folder dotnet || exec dotnet "$@"
stop_probing
shift
# A build server that the user's own builds have started would be outside the sandbox.
export MSBUILDDISABLENODEREUSE=1 DOTNET_CLI_USE_MSBUILD_SERVER=0
# Put the logger last, but before any `--`. Some versions take the project only as the first argument.
shim_logger="trx;LogFilePrefix=shearpin-$$" shim_previous= shim_results=.
for shim_word; do
    shift
    if [ "$shim_word" = -- ] && [ -n "$shim_logger" ]; then
        set -- "$@" --logger "$shim_logger"
        shim_logger=
    fi
    [ "$shim_previous" != --results-directory ] || shim_results=$shim_word
    shim_previous=$shim_word
    set -- "$@" "$shim_word"
done
dotnet test "$@" ${shim_logger:+--logger "$shim_logger"}
shim_status=$?
# Collect the reports from each project's results folder. The shim does not point dotnet at another folder,
# because that would also move the user's coverage reports.
shim_number=1000
find "$(git rev-parse --show-toplevel 2>/dev/null || pwd)" "$shim_results" \( -name .git -o -name node_modules \) -prune \
    -o -name "shearpin-$$_*.trx" -print 2>/dev/null | sort | while IFS= read -r shim_report; do
    mv "$shim_report" "$shim_folder/$((shim_number += 1)).trx" 2>/dev/null
done
exit $shim_status
