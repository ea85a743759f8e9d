# This shim makes ctest write a JUnit report, and list each test's command. If the command does not simply run
# tests, or already asks for a JUnit report, ctest runs unchanged and its printed output is read.
for shim_word; do
    case $shim_word in
    -N | --show-only* | --print-labels | --list-presets | --help* | -h | --version) exec ctest "$@" ;;
    -S* | -D | -M | -T | --script* | --dashboard | --test-model | --test-action | --build-and-test) exec ctest "$@" ;;
    --output-junit*) exec ctest "$@" ;;
    --preset*) ! grep -qs outputJUnitFile CMakePresets.json CMakeUserPresets.json || exec ctest "$@" ;;
    esac
done
make_report_folder ctest || exec ctest "$@"
stop_probing
ctest --show-only=json-v1 "$@" >"$shim_folder/tests.json" 2>/dev/null </dev/null
exec ctest --output-junit "$shim_folder/report.xml" "$@"
