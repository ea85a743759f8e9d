# This shim makes `cargo test` go on after a failure, and name its tests. Any other command runs unchanged.
shim_toolchain=
# Set aside a first argument such as `+nightly`.
case ${1-} in +*) shim_toolchain=$1 && shift ;; esac
case ${SHEARPIN_RECORD:+on}:${1-} in
on:test | on:t) shift ;;
*) exec cargo $shim_toolchain "$@" ;;
esac
# SHEARPIN_RECORD lists the tools whose output may be changed.
case " $SHEARPIN_RECORD " in *" cargo "*) shim_drop_quiet=yes ;; *) shim_drop_quiet= ;; esac
stop_probing
# Leave an empty file, which tells the reader of rustc's errors that tests were meant to run.
[ ! -w "${SHEARPIN_REPORTS-}" ] || : >"$SHEARPIN_REPORTS/cargo-test"

# Drop the user's --no-fail-fast, because cargo refuses a flag that is given twice. If the output may be changed,
# also drop -q, because a quiet cargo names neither targets nor tests.
shim_before_dashes=yes
for shim_word; do
    shift
    case $shim_before_dashes:$shim_drop_quiet:$shim_word in
    yes:*:--no-fail-fast | *:yes:-q | *:yes:--quiet) continue ;;
    yes:*:--) shim_before_dashes= ;;
    esac
    set -- "$@" "$shim_word"
done
exec cargo $shim_toolchain test --no-fail-fast "$@"
