# This shim keeps Bazel from taking test results from a cache that the user's own builds fill.
# The flag for that must come after the name of the subcommand.
shim_seen=
for shim_word; do
    shift
    set -- "$@" "$shim_word"
    case $shim_seen:$shim_word in
    :test | :coverage) shim_seen=yes && set -- "$@" --nocache_test_results ;;
    :build | :run | :query | :help) shim_seen=yes ;;
    esac
done
exec "${0##*/}" "$@"
